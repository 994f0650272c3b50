"""Deliver chunks at the pace of someone typing them."""

import reactivex as rx
from pydantic import Field
from reactivex import Notification, Observable, abc
from reactivex.disposable import Disposable, SerialDisposable
from reactivex.notification import OnError, OnNext
from reactivex.subject import BehaviorSubject

from operators.bridge import Operator, merge_map, seconds
from operators.events import Landed
from operators.model import Piece
from operators.ports import Outbox
from operators.room.manners import after_typing
from operators.settings import Settings
from operators.stream import defer
from operators.turn.turn import Turn

INDICATOR_REFRESH_S = 8.0  # Discord shows it for ten


class TypingSimulation(Settings):
    enabled: bool = True
    chars_per_second: float = 40
    min_delay_s: float = Field(0.8, ge=0, le=600)
    max_delay_s: float = Field(6, ge=0, le=600)
    inter_line_pause_s: float = Field(0.7, ge=0, le=600)
    sentence_split_threshold: int = Field(400, ge=0)

    def delay_s(self, chunk: str) -> float:
        if not self.enabled:
            return 0.0
        if self.chars_per_second <= 0:
            return self.max_delay_s
        return min(self.max_delay_s, max(self.min_delay_s, len(chunk) / self.chars_per_second))

    @property
    def pause_s(self) -> float:
        return self.inter_line_pause_s if self.enabled else 0.0

    @property
    def split_threshold(self) -> int | None:
        return self.sentence_split_threshold if self.enabled else None


def pace(turn: Turn, outbox: Outbox, typing: TypingSimulation) -> Operator[Piece, Landed]:
    """Show "typing…" from subscription on, and send each chunk after its delay; the first one's is under way.

    An error waits behind the chunks before it. A Retract, or disposal, drops the unsent ones.
    """

    def apply(chunks: Observable[Piece], scheduler: abc.SchedulerBase) -> Observable[Landed]:
        typist = _Typist(turn, outbox, typing, scheduler)
        landings: Observable[Landed] = chunks.materialize().concat_map(typist.enqueue)
        return rx.using(typist.start_indicator, lambda _: landings)

    return lambda chunks: defer(lambda scheduler: apply(chunks, scheduler))


def buried_address(turn: Turn) -> str | None:
    """The id of the message being answered, if others have followed it. A reply's first post points to it."""
    address = turn.address
    return address.id if address and address.id != turn.state.pending[-1].id else None


class _Typist:
    def __init__(
        self, turn: Turn, outbox: Outbox, typing: TypingSimulation, scheduler: abc.SchedulerBase
    ) -> None:
        self._turn, self._outbox, self._typing, self._scheduler = turn, outbox, typing, scheduler
        self._began_at = seconds(scheduler)
        self._landed_at: float | None = None
        self._indicator = SerialDisposable()
        self._draft = BehaviorSubject(0)  # counts retractions

    def start_indicator(self) -> abc.DisposableBase:
        def beat(*_: object) -> None:
            self._indicator.disposable = self._scheduler.schedule_relative(INDICATOR_REFRESH_S, beat)
            self._outbox.show_typing(self._turn)

        beat()
        return self._indicator

    def enqueue(self, item: Notification[Piece]) -> Observable[Landed]:
        """Called as each item arrives; what it returns is subscribed to when the item's turn comes."""
        if isinstance(item, OnError):
            return rx.throw(item.exception)
        if isinstance(item, OnNext) and isinstance(chunk := item.value, str):
            draft = self._draft.value
            return defer(lambda _: self._deliver(chunk, draft))
        if isinstance(item, OnNext):
            self._draft.on_next(self._draft.value + 1)
        return rx.empty()

    def _deliver(self, chunk: str, draft: int) -> Observable[Landed]:
        delay_s = self._typing.delay_s(chunk)

        def type_on(_: object) -> Observable[object]:
            if self._landed_at is None:
                return after_typing(self._turn.state)
            if delay_s:
                self.start_indicator()
            return rx.timer(delay_s)

        due_s = (
            self._began_at + delay_s if self._landed_at is None else self._landed_at + self._typing.pause_s
        )
        retracted = self._draft.filter(lambda current: current != draft)
        typed = self._until(due_s).pipe(merge_map(type_on)).take_until(retracted)
        return merge_map(lambda _: self._send(chunk))(typed)

    def _send(self, chunk: str) -> Observable[Landed]:
        def note_time(_: Landed) -> None:
            self._landed_at = seconds(self._scheduler)

        self._indicator.disposable = Disposable()
        reply_to = buried_address(self._turn) if self._landed_at is None else None
        return self._outbox.send(self._turn, chunk, reply_to).do_action(note_time)

    def _until(self, time_s: float) -> Observable[int]:
        return rx.timer(max(0.0, time_s - seconds(self._scheduler)))
