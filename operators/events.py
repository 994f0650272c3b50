"""What the stages report. Logs and traces only subscribe to these."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Literal, TypeAlias

from operators.cost.amounts import Account, Amount
from operators.errors import LimitError
from operators.messages import Channel, Input, Line, Message
from operators.model import Request

Reason: TypeAlias = Literal["address", "follow_up", "lull", "count", "cut_short"]
# New input ends a turn as cancelled, or as interrupted once a chunk has landed.
Outcome: TypeAlias = Literal["answered", "declined", "silent", "cancelled", "interrupted", "failed"]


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
    status: Literal["ok", "error", "cancelled", "refused"]  # the last by a limit, so nothing was sent
    duration_s: float
    first_token_s: float | None = None
    prompt_tokens: int | None = None
    cached_tokens: int | None = None
    completion_tokens: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Spent(Event):
    """A model or speech call ended, in whatever way, and was metered."""

    day: date
    account: Account
    amount: Amount
    estimated: bool


@dataclass(frozen=True, slots=True, kw_only=True)
class CapReached(Event):
    cap: str  # its key and value


@dataclass(frozen=True, slots=True, kw_only=True)
class Refused(Event):
    """A limit left someone who spoke to the familiar without an answer."""

    channel: Channel
    error: LimitError


@dataclass(frozen=True, slots=True, kw_only=True)
class FellBack(Event):
    slot: str
    error: Exception


@dataclass(frozen=True, slots=True, kw_only=True)
class Triggered(Event):
    reason: Reason
    messages: tuple[Message, ...]


@dataclass(frozen=True, slots=True, kw_only=True)
class Decided(Event):
    speak: bool
    error: Exception | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Provided(Event):
    provider: str
    status: Literal["ok", "timeout", "error"]
    duration_s: float
    error: Exception | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Skipped(Event):
    """A pre- or post-processor failed, and the turn went on without it."""

    processor: str
    error: Exception


@dataclass(frozen=True, slots=True, kw_only=True)
class Prompted(Event):
    request: Request
    cut: tuple[str, ...]  # the sections that the budget shortened or dropped
    history: tuple[Line, ...]
    crowded: bool  # history nearly fills its room, or some was left out


@dataclass(frozen=True, slots=True, kw_only=True)
class Summarised(Event):
    lines: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Learned(Event):
    lines: int
    facts: int


@dataclass(frozen=True, slots=True, kw_only=True)
class Retrying(Event):
    error: Exception
    wait_s: float


@dataclass(frozen=True, slots=True, kw_only=True)
class Landed(Event):
    message_id: str
    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Ended(Event):
    outcome: Outcome
    duration_s: float
    error: Exception | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Trouble(Event):
    """Something failed that no turn was waiting for."""

    doing: str
    error: Exception


@dataclass(frozen=True, slots=True, kw_only=True)
class Received(Event):
    """Input has entered a channel's stream."""

    change: Input


@dataclass(frozen=True, slots=True, kw_only=True)
class Writing(Event):
    """The reply's model has given its first token."""


@dataclass(frozen=True, slots=True, kw_only=True)
class Speaking(Event):
    """A clause has begun to sound."""

    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class AwaitingApproval(Event):
    """Until its turn ends, or the desk decides."""

    text: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Forgotten(Event):
    """A person's words were erased. Whatever keeps text or their id must drop it now."""

    person_id: str


@dataclass(frozen=True, slots=True, kw_only=True)
class Revised(Event):
    """A stored message was edited or deleted. Most edits and deletions on a server touch none."""
