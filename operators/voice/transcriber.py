"""The ports for turning speech into words."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol


@dataclass(frozen=True, slots=True)
class Reading:
    text: str
    closure: float = 1  # how likely the transcriber found it that a sentence ends here, if it can tell


class Dictation(Protocol):
    """One burst on its way to a transcriber."""

    def add(self, pcm: bytes) -> None: ...

    async def read(self) -> Reading:
        """All that was added so far. It fails with ModelError, and may be cancelled and called again."""

    def close(self) -> None: ...


class Transcriber(Protocol):
    def dictation(self, names: Sequence[str]) -> Dictation:
        """`names` are likely to be said, and hard to spell."""

    async def aclose(self) -> None: ...
