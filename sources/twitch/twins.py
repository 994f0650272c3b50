"""Twitch tells some happenings twice, in either order and with no id in common. Join the two halves."""

from collections import deque
from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

from reactivex import abc

from operators.bridge import seconds
from operators.twitch.events import Chat, Happening

REMEMBERED_HALVES = 1000
REMEMBERED_S = 600.0


@dataclass(slots=True, eq=False)
class _Half:
    key: Hashable
    event: Chat | Happening
    came_s: float
    is_held: bool = True


class Twins:
    def __init__(self, emit: Callable[[Chat | Happening], None], scheduler: abc.SchedulerBase) -> None:
        self._emit, self._scheduler = emit, scheduler
        self._halves: deque[_Half] = deque(maxlen=REMEMBERED_HALVES)

    def offer(self, key: Hashable, event: Chat | Happening, wait_s: float) -> None:
        """Emit the event joined to its twin, or alone after the wait. A Happening's late twin is dropped."""
        half = _Half(key, event, seconds(self._scheduler))
        if twin := next((other for other in self._halves if _are_twins(other, half)), None):
            self._halves.remove(twin)
            if twin.is_held or isinstance(twin.event, Chat):
                twin.is_held = False
                self._emit(_joined(twin.event, event))
        else:
            self._halves.append(half)
            self._scheduler.schedule_relative(wait_s, lambda *_: self._release(half))

    def hurry(self, author_id: str | None) -> None:
        """Emit what is held of one author, or of all, so that a removal cannot overtake it."""
        for half in list(self._halves):
            if author_id is None or (half.event.author and half.event.author.id == author_id):
                self._release(half)

    def _release(self, half: _Half) -> None:
        if half.is_held:
            half.is_held = False
            self._emit(half.event)


def _are_twins(earlier: _Half, later: _Half) -> bool:
    in_time = later.came_s - earlier.came_s < REMEMBERED_S
    return earlier.key == later.key and in_time and _kind(earlier.event) != _kind(later.event)


def _kind(event: Chat | Happening) -> str:
    return "chat" if isinstance(event, Chat) else event.kind


def _joined(one: Chat | Happening, other: Chat | Happening) -> Chat | Happening:
    match one, other:
        case (Chat() as chat, Happening() as happening) | (Happening() as happening, Chat() as chat):
            return replace(happening, message_id=chat.id)
    return one if _kind(one) == "resub" else other
