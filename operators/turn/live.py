"""Deliver a reply as it streams, by editing the messages that show it."""

import re

import reactivex as rx
from reactivex import Notification, Observable, abc
from reactivex.notification import OnError, OnNext

from operators.bridge import Operator, at_once, seconds
from operators.events import Landed
from operators.model import Piece
from operators.ports import EditingOutbox
from operators.room.manners import after_typing
from operators.stream import defer
from operators.text.chunk import WholeSentences, split
from operators.text.incremental import Processor, incrementally
from operators.turn.pace import INDICATOR_REFRESH_S, buried_address
from operators.turn.turn import Turn

OPENING_CHARS = 40
WRITE_EVERY_S = 1.2  # Discord allows a channel about five writes in five seconds

_UNFINISHED = (re.compile(r"\s\S{0,30}\Z"), re.compile(r"[*_`]*\[[^\[\]]{0,50}\Z"))  # a word; a marker
_UNFINISHED_CHARS = 60


def drafts() -> Operator[Piece, Piece]:
    """Emit the whole reply so far each time it grows, once there is a little of it, and at its end.

    The last draft of a reply that broke off leaves out its unfinished sentence.
    """
    return incrementally(lambda: WholeSentences(_Draft()))


def live(turn: Turn, outbox: EditingOutbox) -> Operator[Piece, Landed]:
    """Keep the channel in step with the latest draft, one write at a time, and emit each write's receipt.

    An error or the end waits until the last draft shows. A Retract takes back what was shown; disposal leaves it.
    """

    def apply(pieces: Observable[Piece], scheduler: abc.SchedulerBase) -> Observable[Landed]:
        mirror = _Mirror(turn, outbox, scheduler)
        writes: Observable[Landed] = pieces.materialize().filter(mirror.note).concat_map(mirror.catch_up)
        return rx.using(mirror.start_indicator, lambda _: writes)

    return lambda pieces: defer(lambda scheduler: apply(pieces, scheduler))


class _Draft(Processor):
    def __init__(self) -> None:
        self._text = ""

    def feed(self, text: str) -> list[str]:
        settled = self._text = self._text + text
        for pattern in _UNFINISHED:
            if unfinished := pattern.search(settled, max(0, len(settled) - _UNFINISHED_CHARS)):
                settled = settled[: unfinished.start()]
        return [settled] if len(settled) >= OPENING_CHARS else []

    def finish(self) -> list[str]:
        return [self._text]


class _Mirror:
    def __init__(self, turn: Turn, outbox: EditingOutbox, scheduler: abc.SchedulerBase) -> None:
        self._turn, self._outbox, self._scheduler = turn, outbox, scheduler
        self._wanted: list[str] = []
        self._shown: list[Landed] = []
        self._written_at: float | None = None
        self._is_queued = False

    def start_indicator(self) -> abc.DisposableBase:
        beats = at_once(0, then=rx.interval(INDICATOR_REFRESH_S)).filter(
            lambda _: not self._turn.state.has_shown
        )
        return beats.subscribe(lambda _: self._outbox.show_typing(self._turn), scheduler=self._scheduler)

    def note(self, item: Notification[Piece]) -> bool:
        """Take an item in as it arrives, and say whether it needs a place in the queue: drafts share one."""
        if not isinstance(item, OnNext):
            return True
        self._wanted = split(item.value, None) if isinstance(item.value, str) else []
        was_queued, self._is_queued = self._is_queued, True
        return not was_queued

    def catch_up(self, item: Notification[Piece]) -> Observable[Landed]:
        def writes(_: object) -> Observable[Landed]:
            self._is_queued = False
            steps = [defer(self._step)] * max(len(self._wanted), len(self._shown))
            return rx.concat(*steps, rx.throw(item.exception) if isinstance(item, OnError) else rx.empty())

        return defer(writes)

    def _step(self, _: object) -> Observable[Landed]:
        if self._wanted == [message.text for message in self._shown]:
            return rx.empty()
        if self._written_at is None:
            return after_typing(self._turn.state).flat_map(self._write)
        wait_s = self._written_at + WRITE_EVERY_S - seconds(self._scheduler)
        return rx.timer(max(0.0, wait_s)).flat_map(self._write)

    def _write(self, _: object) -> Observable[Landed]:
        """Mend the first difference between what is shown and what is wanted by now."""
        if len(self._shown) > len(self._wanted):
            return self._keep(len(self._shown) - 1, self._outbox.remove(self._turn, self._shown[-1]))
        for index, text in enumerate(self._wanted):
            if index == len(self._shown):
                reply_to = buried_address(self._turn) if self._written_at is None else None
                return self._keep(index, self._outbox.send(self._turn, text, reply_to))
            if text != self._shown[index].text:
                edit = self._outbox.edit(self._turn, self._shown[index], text)
                return self._keep(index, edit.do_action(self._turn.report))
        return rx.empty()

    def _keep(self, index: int, write: Observable[Landed]) -> Observable[Landed]:
        def note(receipt: Landed) -> None:
            self._written_at = seconds(self._scheduler)
            self._shown[index : index + 1] = [receipt] if receipt.text else []

        return write.do_action(note)
