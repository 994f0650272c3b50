"""What an ear tells of the people in a call. Audio itself stays out of the graph."""

from dataclasses import dataclass
from typing import TypeAlias

from operators.messages import Author

HEARING_RATE = 16_000  # ears take mono 16-bit PCM


@dataclass(frozen=True, slots=True)
class Voiced:
    """Someone is speaking: at a burst's onset, and then for about every 100 ms of speech."""

    speaker: Author
    speech_s: float  # so far in this burst, pauses not counted


@dataclass(frozen=True, slots=True)
class Transcribed:
    """All that the burst has said so far. It comes at each short pause, and a later one replaces it."""

    speaker: Author
    text: str  # empty if it holds no words


@dataclass(frozen=True, slots=True)
class Finished:
    """The burst is really over, and its last Transcribed has been emitted. Every burst ends with this."""

    speaker: Author


Heard: TypeAlias = Voiced | Transcribed | Finished
