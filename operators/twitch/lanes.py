"""What of a stream is waiting for the familiar, and which of it goes next."""

from collections import deque
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import chain
from typing import Literal, TypeAlias

from operators.twitch.events import Chat, Happening

Lane: TypeAlias = Literal["support", "follow", "news", "address", "chatter"]

MAX_WAITING: dict[Lane, int] = {"support": 1000, "follow": 1000, "news": 10, "address": 30, "chatter": 1}
THANKED_A_LINE = 10
FOLLOW_UPS = 3  # of one viewer's lines, in one turn
STALE = timedelta(seconds=30)


@dataclass(eq=False, slots=True)
class Item:
    lane: Lane
    id: str
    event: Chat | Happening
    time: datetime  # it is not picked before this
    attempts: int = 0

    @property
    def author_id(self) -> str:
        return self.event.author.id if self.event.author else "twitch:"

    @property
    def is_from_moderator(self) -> bool:
        return isinstance(self.event, Chat) and self.event.is_moderator


class Lanes:
    """Support goes first, then other events, then an address, then a sample of chatter."""

    def __init__(self) -> None:
        self._waiting = {lane: deque[Item](maxlen=bound) for lane, bound in MAX_WAITING.items()}
        self._rests_until: dict[str, datetime] = {}  # by viewer
        self._sampled_at: datetime | None = None

    def __iter__(self) -> Iterator[Item]:
        return chain.from_iterable(self._waiting.values())

    def add(self, item: Item) -> None:
        self._waiting[item.lane].append(item)

    def put_back(self, item: Item, until: datetime) -> None:
        item.time = until
        self._waiting[item.lane].appendleft(item)

    def discard(self, item: Item) -> None:
        if item in self._waiting[item.lane]:
            self._waiting[item.lane].remove(item)

    def rest(self, viewer_id: str, now: datetime, cooldown: timedelta) -> None:
        self._rests_until = {each: time for each, time in self._rests_until.items() if time > now}
        self._rests_until[viewer_id] = now + cooldown

    def take_due(self, now: datetime, owed: Collection[Item]) -> list[Item]:
        """Events and addresses. While answers are owed, only support or the same viewer's lines may cut in."""
        items = self._due(now, owed)
        for item in items:
            self.discard(item)
        return items

    def take_sample(self, now: datetime, every: timedelta) -> list[Item]:
        items = self._fresh("chatter", now)
        if not items or (self._sampled_at and now - self._sampled_at < every):
            return []
        self._sampled_at = now
        self._waiting["chatter"].clear()
        return items

    def _due(self, now: datetime, owed: Collection[Item]) -> list[Item]:
        if (support := self._ripe("support", now)) and all(item.lane != "support" for item in owed):
            return support[:THANKED_A_LINE]
        asks = self._fresh("address", now)
        if owed:
            more = [
                item
                for item in asks
                if all(each.lane == "address" and each.author_id == item.author_id for each in owed)
            ]
            return more[: max(0, FOLLOW_UPS - len(owed))]
        if self._ripe("follow", now):
            return list(self._waiting["follow"])
        if news := self._fresh("news", now):
            return news
        if rested := [item for item in asks if self._rests_until.get(item.author_id, now) <= now]:
            chosen = max(reversed(rested), key=lambda item: item.is_from_moderator)
            return [item for item in rested if item.author_id == chosen.author_id][-FOLLOW_UPS:]
        return []

    def _ripe(self, lane: Lane, now: datetime) -> list[Item]:
        return [item for item in self._waiting[lane] if item.time <= now]

    def _fresh(self, lane: Lane, now: datetime) -> list[Item]:
        return [item for item in self._ripe(lane, now) if now - item.time < STALE]
