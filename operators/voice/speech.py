"""The ports for speaking."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol, TypeAlias

SPEECH_RATE = 48_000  # speech is mono 16-bit PCM
FRAME_S = 0.02
FRAME_BYTES = int(SPEECH_RATE * FRAME_S) * 2


@dataclass(frozen=True, slots=True)
class Speech:
    pcm: bytes
    word_ends_s: tuple[float, ...]  # when each of `text.split()` ends, in order


class Synthesiser(Protocol):
    async def synthesise(self, text: str) -> Speech:
        """Speak one clause, off the event loop. It fails with ModelError, and may be cancelled."""


# Gives the next frame, or None when there is nothing to play for now. It never blocks, and any thread may call it.
ReadFrame: TypeAlias = Callable[[], bytes | None]

# Makes sure that frames are being read and played, one every FRAME_S from now until the next None.
Play: TypeAlias = Callable[[ReadFrame], None]
