"""What a search of memory finds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol


@dataclass(frozen=True, slots=True, kw_only=True)
class Hit:
    kind: Literal["turn", "fact", "note"]
    id: str  # a turn's own id, `fact:<number>`, or `note:<path>#<part>`
    text: str
    score: float  # higher is better, within one search
    channel_id: str | None = None  # None for a note, which is known everywhere
    author: str | None = None  # who said a turn, or whom a fact is about
    time: datetime | None = None


class Index(Protocol):
    async def search(self, audience: frozenset[str], query: str, limit: int) -> list[Hit]:
        """The best of the notes, and of the turns and facts from the audience's channels, best first."""


@dataclass(frozen=True, slots=True)
class Memories:
    """Candidates for a prompt, which takes the first that fit in `tokens` and that it does not hold already."""

    hits: tuple[Hit, ...]
    tokens: int
    share: float = 1.0  # of the tokens to use; all are set aside, so that history's room stays the same
