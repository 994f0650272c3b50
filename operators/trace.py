"""One turn's story, assembled from its events. Only its prompt holds anybody's words."""

from collections.abc import Iterator
from dataclasses import dataclass, field, fields, replace
from datetime import datetime

from operators.errors import DeliveryError, LimitError, ModelError, StoreError, UnconfirmedError
from operators.events import (
    AwaitingApproval,
    Decided,
    Ended,
    Event,
    Landed,
    ModelCalled,
    Outcome,
    Prompted,
    Provided,
    Reason,
    Skipped,
    Speaking,
    Spent,
    Triggered,
    Writing,
)
from operators.messages import Deleted, Edited, Hush, Input, Interrupt, Message, Reposted
from operators.model import ChatMessage

MAX_SPANS = 200

_REASONS: dict[Reason, str] = {
    "address": "It was addressed",
    "follow_up": "Someone followed up on what it had said",
    "lull": "The conversation paused",
    "count": "Enough messages had gone by",
    "cut_short": "Its last reply had been cut short",
}
_OUTCOMES: dict[Outcome, str] = {
    "answered": "so it answered",
    "declined": "but the decision was to stay silent",
    "silent": "but it had no message to send",
    "cancelled": "but {} cancelled the turn before anything was sent",
    "interrupted": "so it began to answer, until {} cut it short",
    "failed": "but a stage failed",
}
# An error's own text may quote what someone said, so only its kind is told.
_FAULTS: dict[type[Exception], str] = {
    LimitError: "a limit in [cost] was reached",
    ModelError: "the model call failed",
    DeliveryError: "the platform refused the message",
    UnconfirmedError: "the platform did not confirm the message",
    StoreError: "the database failed",
}


@dataclass(frozen=True, slots=True)
class Span:
    name: str  # `decision`, or a kind and which one: `provider history`, `model reply`, `chunk 2`
    start_s: float  # since the turn began
    duration_s: float
    status: str


@dataclass(slots=True, kw_only=True)
class Trace:
    turn_id: str
    channel_id: str
    time: datetime
    reason: Reason
    outcome: Outcome = "cancelled"
    why: str = ""
    duration_s: float = 0
    spans: list[Span] = field(default_factory=list)
    first_token_s: float | None = None  # since the turn began, as is the next
    first_message_s: float | None = None
    prompt_tokens: int = 0  # over all of its model calls, as far as the servers told
    cached_tokens: int = 0
    completion_tokens: int = 0
    usd: float = 0
    cut: tuple[str, ...] = ()
    prompt: tuple[ChatMessage, ...] | None = None

    def plain(self) -> dict[str, object]:
        """The fields that JSON can hold as they are. None has anybody's words."""
        return {name: getattr(self, name) for name in _PLAIN}

    def stages(self) -> Iterator[tuple[str, float]]:
        """The durations worth a percentile. A cancelled stage would only say when new input came."""
        for span in self.spans:
            if span.status not in ("cancelled", "refused", "skipped") and not span.name.startswith("chunk "):
                yield span.name, span.duration_s
        if self.first_token_s is not None:
            yield "first token", self.first_token_s
        if self.first_message_s is not None:
            yield "first message", self.first_message_s
        if self.outcome == "answered":
            yield "whole reply", self.duration_s

    def figures(self) -> str:
        """The times, tokens and cost, as a phrase."""
        times = {"first token": self.first_token_s, "first message": self.first_message_s}
        parts = [f"{name} {seconds:.2f} s" for name, seconds in times.items() if seconds is not None]
        if self.prompt_tokens or self.completion_tokens:
            parts += [f"{self.prompt_tokens} tokens in ({self.cached_tokens} cached)"]
            parts += [f"{self.completion_tokens} out"]
        return ", ".join([*parts, f"${self.usd:.4f}"])


_PLAIN = tuple(each.name for each in fields(Trace) if each.name not in ("time", "spans", "prompt"))


class Tracer:
    """Fills in one trace. Each `now` is a reading of the same monotonic clock, in seconds."""

    def __init__(self, triggered: Triggered, time: datetime, now: float) -> None:
        self.trace = Trace(
            turn_id=triggered.turn_id, channel_id=triggered.channel_id, time=time, reason=triggered.reason
        )
        self._began = now
        self._decided: Decided | None = None
        self._message_ids = {message.id for message in triggered.messages}
        self._canceller = "a shutdown"  # unless input comes
        self._was_held = False
        self._may_keep_prompt = True
        self._chunks: dict[str, int] = {}  # where each message's span is
        self._landed_s = 0.0

    def drop_prompt(self) -> None:
        """For good: a prompt that is still to come may be made of what was read before now."""
        self.trace.prompt, self._may_keep_prompt = None, False

    def hear(self, change: Input) -> None:
        """If the turn is cancelled, the last input that could have done so is named as the cause."""
        match change:
            case Message(answerable=True):
                self._message_ids.add(change.id)
                self._canceller = "a new message"
            case Edited(message) if message.id in self._message_ids:
                self._canceller = "an edit"
            case Reposted(original_id) if original_id in self._message_ids:
                self._canceller = "a proxy's repost"
            case Deleted(ids=ids) if ids & self._message_ids:
                self._canceller = "a deletion"
            case Hush():
                self._canceller = "a command or the end of a call"
            case Interrupt():
                self._canceller = "someone's voice or an undo"

    def note(self, event: Event, now: float) -> None:
        trace, at_s = self.trace, now - self._began
        match event:
            case Provided():
                self._span(f"provider {event.provider}", at_s - event.duration_s, at_s, event.status)
            case ModelCalled():
                self._model_called(event, at_s)
            case Spent():
                trace.usd += event.amount.usd
            case Landed():
                self._landed(event.message_id, at_s)
            case Prompted():
                trace.cut = event.cut
                words = tuple(replace(each, images=()) for each in event.request.messages)
                trace.prompt = words if self._may_keep_prompt else None
            case Writing() if trace.first_token_s is None:
                trace.first_token_s = at_s
            case Speaking() if trace.first_message_s is None:
                trace.first_message_s = at_s
            case Decided():
                self._decided = event
                self._span("decision", 0, at_s, "error" if event.error else "yes" if event.speak else "no")
            case AwaitingApproval():
                self._was_held = True
            case Skipped():
                self._span(f"processor {event.processor}", at_s, at_s, "skipped")
            case Ended():
                trace.outcome, trace.duration_s, trace.why = event.outcome, event.duration_s, self._why(event)

    def _model_called(self, call: ModelCalled, at_s: float) -> None:
        trace, start_s = self.trace, max(0.0, at_s - call.duration_s)
        self._span(f"model {call.slot}", start_s, at_s, call.status)
        trace.prompt_tokens += call.prompt_tokens or 0
        trace.cached_tokens += call.cached_tokens or 0
        trace.completion_tokens += call.completion_tokens or 0
        if trace.first_token_s is None and call.slot.startswith("reply") and call.first_token_s is not None:
            trace.first_token_s = start_s + call.first_token_s

    def _landed(self, message_id: str, at_s: float) -> None:
        """A chunk's span runs from the landing before it, or the first token, to its last edit."""
        trace = self.trace
        if trace.first_message_s is None:
            trace.first_message_s = at_s
        if (index := self._chunks.get(message_id)) is not None:
            trace.spans[index] = replace(trace.spans[index], duration_s=at_s - trace.spans[index].start_s)
        elif len(trace.spans) < MAX_SPANS:
            self._chunks[message_id] = len(trace.spans)
            start_s = self._landed_s or trace.first_token_s or at_s
            self._span(f"chunk {len(self._chunks)}", start_s, at_s, "ok")
        self._landed_s = at_s

    def _span(self, name: str, start_s: float, end_s: float, status: str) -> None:
        if len(self.trace.spans) < MAX_SPANS:
            start_s = max(0.0, start_s)
            self.trace.spans.append(Span(name, start_s, end_s - start_s, status))

    def _why(self, ended: Ended) -> str:
        cause, result = _REASONS[self.trace.reason], _OUTCOMES[ended.outcome].format(self._canceller)
        if self._decided and self._decided.speak:
            cause += " and the decision was to speak"
        if ended.error:
            result = f"but {_fault(ended.error)}"
        elif self._was_held and ended.outcome == "silent":
            result = "but its reply was not approved"
        elif self._decided and self._decided.error:
            result = f"but it stayed silent without a decision, since {_fault(self._decided.error)}"
        return f"{cause}, {result}."


def _fault(error: Exception) -> str:
    known = (text for kind, text in _FAULTS.items() if isinstance(error, kind))
    return next(known, f"a stage raised {type(error).__name__}")
