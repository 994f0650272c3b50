"""Choose what of a stream's chat and events enters the graph. The rest is dropped, so it never falls behind."""

import re
import secrets
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import cycle
from typing import Literal

from reactivex.subject import Subject

from operators.events import Ended, Event, Landed, Triggered
from operators.messages import Author, Channel, Deleted, Hush, Input, Message
from operators.turn.address import is_named
from operators.twitch.events import Chat, Happening, Removed, StreamEvent
from operators.twitch.happenings import SUPPORT, describe, several
from operators.twitch.safety import is_blocked, is_blocked_name
from operators.twitch.settings import TwitchSettings

TWITCH = Channel("twitch")
NARRATOR = "Twitch event"  # no viewer's name has a space, so none can pose as it
MAX_WAITING = {"support": 1000, "follow": 1000, "news": 10, "address": 30, "chatter": 1}
THANKED_A_LINE = 10
FOLLOW_UPS = 3  # of one viewer's lines, in one turn
SEND_ATTEMPTS = 6
WAVE = timedelta(seconds=3)
STALE = timedelta(seconds=30)
RESEND_AFTER = timedelta(seconds=6)
SAMPLE_EVERY, SAMPLE_ON_AIR = timedelta(seconds=2), timedelta(seconds=10)
IN_FLIGHT = timedelta(
    seconds=2
)  # support that was stopped waits so long, in case its thanks were just leaving
ABANDONED = timedelta(seconds=15)  # with no turn for so long, what is owed was dropped elsewhere
OVERDUE = timedelta(seconds=7)
CLEARED = timedelta(hours=1)


@dataclass(eq=False, slots=True)
class _Item:
    lane: Literal["support", "follow", "news", "address", "chatter"]
    id: str
    event: Chat | Happening
    time: datetime  # it is not picked before this
    attempts: int = 0


class Picker:
    """Lets one thing in at a time: support first, then other events, then an address, then a sample of chatter."""

    def __init__(
        self,
        settings: Callable[[], TwitchSettings],
        names: Callable[[], tuple[str, ...]],
        channel: Callable[[], Channel],
        now: Callable[[], datetime],
    ) -> None:
        self.inputs: Subject[Input] = Subject()
        self.banned: Subject[str] = Subject()  # authors whose stored words must go
        self.overdue: Subject[list[str]] = Subject()  # supporters whom a busy call has kept waiting
        self.muted = False
        self._settings, self._names, self._channel, self._now = settings, names, channel, now
        self._waiting = {lane: deque[_Item](maxlen=bound) for lane, bound in MAX_WAITING.items()}
        self._owed: dict[str, _Item] = {}  # in the graph, and awaiting an answer
        self._picked: deque[tuple[_Item, Message]] = deque(maxlen=2000)
        self._turns: deque[Triggered] = deque(maxlen=8)  # a cancelled one may still land
        self._live: Triggered | None = None
        self._has_landed = False
        self._rests_until: dict[str, datetime] = {}
        self._sampled_at = now() - SAMPLE_ON_AIR
        self._place, self._active_at = channel(), now()

    def thanked_in(self, messages: Iterable[Message]) -> list[str]:
        items = (self._owed.get(message.id) for message in messages)
        return [self._name(item.event.author) for item in items if item and item.lane == "support"]

    def take(self, event: StreamEvent) -> None:
        match event:
            case Chat():
                self._read(event)
            case Happening() if getattr(self._settings().events, event.kind):
                self._queue(event)
            case Removed():
                self._remove(event)

    def notice(self, event: Event) -> None:
        """Follow the graph's turns."""
        if isinstance(event, Triggered) and event.channel_id == self._place.id:
            self._turns.append(event)
            self._live, self._has_landed = event, False
        elif turn := next((each for each in self._turns if each.turn_id == event.turn_id), None):
            if isinstance(event, Landed):
                self._has_landed |= turn is self._live
                self._settle(turn, refused=False)
            elif isinstance(event, Ended):
                self._live = None if turn is self._live else self._live
                if event.outcome not in ("cancelled", "interrupted"):
                    self._settle(turn, refused=event.error is not None)

    def skip(self) -> None:
        """Drop the reply under way. Support goes back in line."""
        for item in reversed(list(self._owed.values())):
            self._take_back(item)
        self.inputs.on_next(Hush(self._place))

    def pick(self) -> None:
        """Let in whatever is due. Call it several times a second."""
        if self._channel() != self._place:
            self.skip()
            self._place, self._live = self._channel(), None
        if self._live or not self._owed:
            self._active_at = self._now()
        elif self._now() - self._active_at > ABANDONED:
            self.skip()
        if not self.muted and self._place != TWITCH:
            self._hurry()
        if self.muted or not (items := self._due()):
            return
        messages = [self._message(item) for item in items]
        if items[0].lane == "follow":
            names = [self._name(item.event.author) for item in items]
            messages = [
                replace(messages[0], text=describe(Happening(kind="follow"), several(names, len(names))))
            ]
        for item, message in zip(items, cycle(messages)):
            self._waiting[item.lane].remove(item)
            self._picked.append((item, message))
        for item, message in zip(items, messages, strict=False):
            if message.addressed:
                self._owed[item.id] = item
            self.inputs.on_next(message)

    def _take_back(self, item: _Item) -> None:
        del self._owed[item.id]
        if item.lane == "support":
            item.time = self._now() + IN_FLIGHT
            self._waiting["support"].appendleft(item)

    def _hurry(self) -> None:
        """On air the streamer comes first, so support that has waited too long is thanked outside the graph."""
        support = (
            *(item for item in self._owed.values() if item.lane == "support"),
            *self._waiting["support"],
        )
        if late := [item for item in support if self._now() - item.time > OVERDUE][:THANKED_A_LINE]:
            for item in late:
                if not self._owed.pop(item.id, None):
                    self._waiting["support"].remove(item)
            self.inputs.on_next(Deleted(self._place.id, frozenset(item.id for item in late)))
            self.overdue.on_next([self._name(item.event.author) for item in late])

    def _due(self) -> list[_Item]:
        now, owed = self._now(), list(self._owed.values())
        waiting = {
            lane: [item for item in items if item.time <= now] for lane, items in self._waiting.items()
        }
        if self._live and (self._has_landed or not all(map(is_from_twitch, self._live.messages))):
            return []  # it is speaking, or answering the streamer
        if waiting["support"] and all(item.lane != "support" for item in owed):
            return waiting["support"][:THANKED_A_LINE]
        asks = [item for item in waiting["address"] if now - item.time < STALE]
        if owed:
            more = [item for item in asks if all(each.lane == "address" and _by(each, item) for each in owed)]
            return more[: max(0, FOLLOW_UPS - len(owed))]
        if waiting["follow"]:
            return list(self._waiting["follow"])
        if news := [item for item in waiting["news"] if now - item.time < STALE]:
            return news
        if rested := [item for item in asks if self._rests_until.get(_author_id(item), now) <= now]:
            chosen = max(
                reversed(rested), key=lambda item: isinstance(item.event, Chat) and item.event.is_moderator
            )
            return [item for item in rested if _by(item, chosen)][-FOLLOW_UPS:]
        if waiting["chatter"] and not self._live:
            every = SAMPLE_EVERY if self._place == TWITCH else SAMPLE_ON_AIR
            if now - self._sampled_at >= every and now - waiting["chatter"][0].time < STALE:
                self._sampled_at = now
                return waiting["chatter"]
        return []

    def _read(self, chat: Chat) -> None:
        settings = self._settings()
        if chat.text.lstrip().startswith("!"):
            self._obey(chat)
        elif settings.events.chat and chat.login.lower() not in settings.ignore and not self.muted:
            terms = settings.blocked_terms
            if not (
                is_blocked(chat.text, terms)
                or self._is_unspeakable(chat.author)
                or is_blocked_name(chat.login, terms)
            ):
                lane: Literal["address", "chatter"] = (
                    "address" if chat.addressed or is_named(chat.text, self._names()) else "chatter"
                )
                self._waiting[lane].append(_Item(lane, f"twitch:{chat.id}", chat, self._now()))

    def _obey(self, chat: Chat) -> None:
        whom, _, order = " ".join(re.findall(r"[\w'-]+", chat.text.casefold())).rpartition(" ")
        if chat.is_moderator and whom in ("familiar", *map(str.casefold, self._names())):
            if order in ("mute", "unmute"):
                self.muted = order == "mute"
            if order in ("mute", "skip"):
                self.skip()

    def _queue(self, happening: Happening) -> None:
        if is_blocked(happening.text, self._settings().blocked_terms):
            happening = replace(happening, text="")
        item = _Item("news", f"twitch:{secrets.token_hex(8)}", happening, self._now())
        if happening.kind == "follow":
            item.lane, item.time = "follow", item.time + WAVE
        elif happening.kind in SUPPORT:
            item.lane = "support"
        self._waiting[item.lane].append(item)

    def _remove(self, removed: Removed) -> None:
        def is_gone(item: _Item) -> bool:
            if removed.message_id:
                carrier = item.event.id if isinstance(item.event, Chat) else item.event.message_id
                return carrier == removed.message_id
            if removed.author_id:
                return _author_id(item) == removed.author_id
            return self._now() - item.time < CLEARED and bool(item.event.text)

        gone = [
            item
            for items in (*self._waiting.values(), self._owed.values())
            for item in items
            if is_gone(item)
        ]
        deleted = {(message.channel_id, message.id) for item, message in self._picked if is_gone(item)}
        if removed.message_id:  # it may date from before a restart
            deleted |= {
                (each, f"twitch:{removed.message_id}")
                for each in (TWITCH.id, self._settings().on_air)
                if each
            }
        for _, message_id in deleted:
            if message_id in self._owed:
                self._take_back(self._owed[message_id])
        for item in gone:
            if item.lane == "support" and isinstance(item.event, Happening) and not removed.author_id:
                item.event = replace(item.event, text="", message_id="")  # the words go, and the thanks stay
            elif item in self._waiting[item.lane]:
                self._waiting[item.lane].remove(item)
        for channel_id in {channel_id for channel_id, _ in deleted}:
            self.inputs.on_next(
                Deleted(channel_id, frozenset(id_ for each, id_ in deleted if each == channel_id))
            )
        if removed.author_id and not removed.message_id:
            self.banned.on_next(removed.author_id)

    def _settle(self, turn: Triggered, *, refused: bool) -> None:
        now, seen = self._now(), {message.id for message in turn.messages}
        self._rests_until = {author: time for author, time in self._rests_until.items() if time > now}
        for item in [item for item in self._waiting["support"] if item.id in seen and not refused]:
            self._waiting["support"].remove(item)  # skipped, but it landed all the same
        for item in filter(None, (self._owed.pop(each, None) for each in seen)):
            item.attempts += 1
            if item.lane == "support" and refused and item.attempts < SEND_ATTEMPTS:
                item.time = now + RESEND_AFTER
                self._waiting["support"].appendleft(item)
            elif isinstance(item.event, Chat) and not item.event.is_moderator:
                self._rests_until[item.event.author.id] = now + timedelta(
                    seconds=self._settings().viewer_cooldown_s
                )

    def _message(self, item: _Item) -> Message:
        event = item.event
        if isinstance(event, Chat):
            author, text = event.author, event.text
        else:
            author, text = Author(_author_id(item), NARRATOR), describe(event, self._name(event.author))
        addressed = item.lane != "chatter"
        return Message(
            channel=self._place, id=item.id, author=author, text=text, time=self._now(), addressed=addressed
        )

    def _name(self, author: Author | None) -> str:
        return "someone" if author is None or self._is_unspeakable(author) else author.name

    def _is_unspeakable(self, author: Author) -> bool:
        return is_blocked_name(author.name, self._settings().blocked_terms)


def is_from_twitch(message: Message) -> bool:
    return message.id.startswith("twitch:")


def _author_id(item: _Item) -> str:
    return item.event.author.id if item.event.author else "twitch:"


def _by(item: _Item, other: _Item) -> bool:
    return _author_id(item) == _author_id(other)
