"""The port to a language model."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from reactivex import Observable

from operators.messages import Image


@dataclass(frozen=True, slots=True)
class ChatMessage:
    role: Literal["system", "user", "assistant"]
    content: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class Request:
    slot: str  # names an `[llm.<slot>]` table
    messages: tuple[ChatMessage, ...]
    channel_id: str = ""
    turn_id: str = ""
    max_tokens: int = 1024  # the slot's own settings win over these two
    temperature: float | None = None
    person_id: str = ""  # who is being answered


@dataclass(frozen=True, slots=True)
class Retract:
    """The text so far turned out to be reasoning: drop whatever of it has not been shown."""


@dataclass(frozen=True, slots=True)
class Truncated:
    """The model ran out of tokens here, probably in mid-sentence."""


Piece: TypeAlias = str | Retract | Truncated

# Subscribing makes one attempt and disposing closes it. It fails with ModelError.
Model: TypeAlias = Callable[[Request], Observable[Piece]]


def estimate_tokens(text: str) -> int:
    """A little high for English; counting bytes keeps it near the mark in other scripts."""
    return len(text.encode(errors="replace")) * 2 // 7 + 1


def whole(pieces: Observable[Piece]) -> Observable[str]:
    """Emit the complete text once the stream ends."""

    def join(text: str, piece: Piece) -> str:
        return text + piece if isinstance(piece, str) else "" if isinstance(piece, Retract) else text

    return pieces.reduce(join, "")
