"""What one channel remembers between turns. It lives outside the switch, so cancelling loses none of it."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Literal

from reactivex.subject import BehaviorSubject, Subject

from operators.messages import Deleted, Edited, Hush, Input, Interrupt, Message, Reposted, Typing
from operators.room.attention import Attention

MAX_IMAGES = 4  # of the pending messages, only the last few keep theirs
MAX_PENDING = 100  # history keeps the rest


@dataclass(eq=False)
class ChannelState:
    pending: list[Message] = field(default_factory=list)  # neither answered nor declined yet
    answering: Collection[Message] = ()  # what the reply being delivered has settled
    phase: Literal["waiting", "deciding", "composing", "delivering"] = "waiting"
    restarts: int = 0
    bystander_restarts: int = 0
    declines: int = 0  # since the familiar last spoke
    cut_short: bool = False
    history_start: int = 0  # the position at which prompts begin their history
    attention: Attention = field(default_factory=Attention)
    typing_until: dict[str, float] = field(default_factory=dict)  # by author, on the scheduler's clock
    max_typing_wait_s: float = 0.0
    waits_until: float | None = None  # for someone who is typing, from the first wait until the next answer
    sending: BehaviorSubject[bool] = field(default_factory=lambda: BehaviorSubject(False))
    settled: Subject[None] = field(default_factory=Subject)

    @property
    def busy(self) -> bool:
        return bool(self.pending) or self.phase != "waiting" or self.sending.value

    @property
    def has_shown(self) -> bool:
        """Whether any of the live turn's reply has left."""
        return self.phase == "delivering" or self.sending.value

    def take(self, change: Input) -> list[Message]:
        """Apply an input to the pending messages, and return those that it added, changed or removed."""
        match change:
            case Message(answerable=False) | Typing():
                return []
            case Reposted(original_id, reposted):
                if not any(old.id == original_id for old in self.pending):
                    return []
                self.pending = [
                    replace(reposted, follows_up=old.follows_up) if old.id == original_id else old
                    for old in self.pending
                ]
                return [reposted]
            case Message():
                if any(old.id == change.id for old in self.pending):
                    self.pending = [change if old.id == change.id else old for old in self.pending]
                else:
                    self.pending.append(change)
                for old in [message for message in self.pending if message.images][:-MAX_IMAGES]:
                    self.pending[self.pending.index(old)] = replace(old, images=())
                if len(self.pending) > MAX_PENDING:
                    self.pending.remove(min(self.pending[:-1], key=lambda message: message.addressed))
                return [change]
            case Edited(edited):
                if not any(old.id == edited.id and old.text != edited.text for old in self.pending):
                    return []
                self.pending = [edited if old.id == edited.id else old for old in self.pending]
                return [edited]
            case Deleted(ids=ids):
                answered = self.answering if self.phase == "delivering" else ()
                return self._remove(ids) or [message for message in answered if message.id in ids]
            case Hush():
                return self._remove({message.id for message in self.pending})
            case Interrupt():
                self.cut_short |= self.phase in ("composing", "delivering")
                return []

    def land(self, seen: Collection[Message]) -> None:
        """A chunk has landed, perhaps after its turn was cancelled."""
        self.declines = 0
        if self.phase == "composing":
            self.phase, self.cut_short, self.answering = "delivering", False, seen
        self._settle(seen)

    def finish(self, seen: Collection[Message]) -> None:
        """The live turn ran to its end, whatever came of it."""
        self.phase, self.cut_short = "waiting", False
        self._settle(seen)

    def _settle(self, seen: Collection[Message]) -> None:
        self.pending = [message for message in self.pending if message not in seen]  # an edit is still unseen
        self.restarts = self.bystander_restarts = 0
        self.waits_until = None
        self.settled.on_next(None)

    def _remove(self, ids: Collection[str]) -> list[Message]:
        removed = [message for message in self.pending if message.id in ids]
        self.pending = [message for message in self.pending if message.id not in ids]
        return removed
