"""What the stages report. Logs and traces only subscribe to these."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True, slots=True, kw_only=True)
class Event:
    channel_id: str = ""
    turn_id: str = ""


Report: TypeAlias = Callable[[Event], None]


@dataclass(frozen=True, slots=True, kw_only=True)
class ModelCalled(Event):
    """One attempt at a model call ended. Token counts are the server's, where it gave them."""

    slot: str
    model: str
    status: Literal["ok", "error", "cancelled"]
    duration_s: float
    first_token_s: float | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None
