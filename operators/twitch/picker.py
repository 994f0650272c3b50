"""Choose what of a stream's chat and events enters the graph. The rest is dropped, so it never falls behind."""

import secrets
from collections import defaultdict, deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import cycle

from reactivex.subject import Subject

from operators.events import Ended, Event, Landed, Triggered
from operators.messages import Author, Channel, Deleted, Hush, Input, Message
from operators.turn.address import is_named
from operators.twitch.events import TWITCH, Chat, Happening, Removed, StreamEvent
from operators.twitch.happenings import SUPPORT, describe, several
from operators.twitch.lanes import THANKED_A_LINE, Item, Lanes
from operators.twitch.safety import is_blocked
from operators.twitch.screening import is_command, is_readable, order_in, speakable_name
from operators.twitch.settings import TwitchSettings

NARRATOR = "Twitch event"  # no viewer's name has a space, so none can pose as it
MAX_PICKED = 2000  # kept for removals: about an hour of a busy chat
SEND_ATTEMPTS = 6
WAVE = timedelta(seconds=3)
RESEND_AFTER = timedelta(seconds=6)
SAMPLE_EVERY, SAMPLE_ON_AIR = timedelta(seconds=2), timedelta(seconds=10)
IN_FLIGHT = timedelta(seconds=2)  # stopped support waits so long, in case its thanks were just leaving
ABANDONED = timedelta(seconds=15)  # with no turn for so long, what is owed was dropped elsewhere
OVERDUE = timedelta(seconds=7)
CLEARED = timedelta(hours=1)


class Picker:
    """Lets one thing in at a time, and follows it until it is answered or removed."""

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
        self._muted = False
        self._settings, self._names, self._channel, self._now = settings, names, channel, now
        self._lanes = Lanes()
        self._owed: dict[str, Item] = {}  # in the graph, and awaiting an answer
        self._picked: deque[tuple[Item, Message]] = deque(maxlen=MAX_PICKED)
        self._turns: deque[Triggered] = deque(maxlen=8)  # a cancelled one may still land
        self._live: Triggered | None = None
        self._has_landed = False
        self._place, self._active_at = channel(), now()

    def thanked_in(self, messages: Iterable[Message]) -> list[str]:
        items = (self._owed.get(message.id) for message in messages)
        return [self._name(item) for item in items if item and item.lane == "support"]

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

    def obey(self, order: str) -> None:
        if order in ("mute", "unmute"):
            self._muted = order == "mute"
        if order in ("mute", "skip"):
            self._skip()

    def pick(self) -> None:
        """Let in whatever is due. Call it several times a second."""
        if self._channel() != self._place:
            self._skip()
            self._place, self._live = self._channel(), None
        if self._live or not self._owed:
            self._active_at = self._now()
        elif self._now() - self._active_at > ABANDONED:
            self._skip()
        if self._muted:
            return
        if self._place != TWITCH:
            self._hurry()
        if items := self._take_next():
            self._let_in(items)

    def _take_next(self) -> list[Item]:
        if self._live and (self._has_landed or not all(map(is_from_twitch, self._live.messages))):
            return []  # it is speaking, or answering the streamer
        items = self._lanes.take_due(self._now(), self._owed.values())
        if items or self._owed or self._live:
            return items
        return self._lanes.take_sample(self._now(), SAMPLE_EVERY if self._place == TWITCH else SAMPLE_ON_AIR)

    def _let_in(self, items: list[Item]) -> None:
        if items[0].lane == "follow":  # a wave is one message
            names = several([self._name(item) for item in items])
            messages = [replace(self._message(items[0]), text=describe(Happening(kind="follow"), names))]
        else:
            messages = [self._message(item) for item in items]
        for item, earlier in self._picked:
            if item.attempts and any(
                item is each for each in items
            ):  # so that it follows what was said since
                self.inputs.on_next(Deleted(earlier.channel_id, frozenset({earlier.id})))
        self._picked.extend(zip(items, cycle(messages)))
        for item, message in zip(items, messages, strict=False):
            if message.addressed:
                self._owed[item.id] = item
            self.inputs.on_next(message)

    def _skip(self) -> None:
        """Drop the reply under way. Support goes back in line."""
        for item in reversed(list(self._owed.values())):
            self._take_back(item)
        self.inputs.on_next(Hush(self._place))

    def _take_back(self, item: Item) -> None:
        del self._owed[item.id]
        if item.lane == "support":
            self._lanes.put_back(item, self._now() + IN_FLIGHT)

    def _hurry(self) -> None:
        """On air the streamer comes first, so support that has waited too long is thanked outside the graph."""
        support = (item for item in (*self._owed.values(), *self._lanes) if item.lane == "support")
        if late := [item for item in support if self._now() - item.time > OVERDUE][:THANKED_A_LINE]:
            for item in late:
                self._owed.pop(item.id, None)
                self._lanes.discard(item)
            self.inputs.on_next(Deleted(self._place.id, frozenset(item.id for item in late)))
            self.overdue.on_next([self._name(item) for item in late])

    def _read(self, chat: Chat) -> None:
        if is_command(chat):
            self.obey(order_in(chat, self._names()))
        elif not self._muted and is_readable(chat, self._settings()):
            addressed = chat.addressed or is_named(chat.text, self._names())
            self._lanes.add(
                Item("address" if addressed else "chatter", f"twitch:{chat.id}", chat, self._now())
            )

    def _queue(self, happening: Happening) -> None:
        if is_blocked(happening.text, self._settings().blocked_terms):
            happening = replace(happening, text="")
        item = Item("news", f"twitch:{secrets.token_hex(8)}", happening, self._now())
        if happening.kind == "follow":
            item.lane, item.time = "follow", item.time + WAVE
        elif happening.kind in SUPPORT:
            item.lane = "support"
        self._lanes.add(item)

    def _remove(self, removed: Removed) -> None:
        now = self._now()
        gone = [item for item in (*self._lanes, *self._owed.values()) if _covers(removed, item, now)]
        deleted: defaultdict[str, set[str]] = defaultdict(set)  # by channel
        for item, message in self._picked:
            if _covers(removed, item, now):
                deleted[message.channel_id].add(message.id)
        if removed.message_id:  # it may date from before a restart
            for channel_id in filter(None, (TWITCH.id, self._settings().on_air)):
                deleted[channel_id].add(f"twitch:{removed.message_id}")
        for message_id in self._owed.keys() & set().union(*deleted.values()):
            self._take_back(self._owed[message_id])
        for item in gone:
            if item.lane == "support" and isinstance(item.event, Happening) and not removed.author_id:
                item.event = replace(item.event, text="", message_id="")  # the words go, and the thanks stay
            else:
                self._lanes.discard(item)
        for channel_id, ids in deleted.items():
            self.inputs.on_next(Deleted(channel_id, frozenset(ids)))
        if removed.author_id:
            self.banned.on_next(removed.author_id)

    def _settle(self, turn: Triggered, *, refused: bool) -> None:
        now, seen = self._now(), {message.id for message in turn.messages}
        if not refused:
            for item in [item for item in self._lanes if item.lane == "support" and item.id in seen]:
                self._lanes.discard(item)  # skipped, but it landed all the same
        for item in filter(None, (self._owed.pop(each, None) for each in seen)):
            item.attempts += 1
            if item.lane == "support" and refused and item.attempts < SEND_ATTEMPTS:
                self._lanes.put_back(item, now + RESEND_AFTER)
            elif item.lane == "address" and not item.is_from_moderator:
                self._lanes.rest(item.author_id, now, timedelta(seconds=self._settings().viewer_cooldown_s))

    def _message(self, item: Item) -> Message:
        event = item.event
        if isinstance(event, Chat):
            author, text = event.author, event.text
        else:
            author, text = Author(item.author_id, NARRATOR), describe(event, self._name(item))
        addressed = item.lane != "chatter"
        return Message(
            channel=self._place, id=item.id, author=author, text=text, time=self._now(), addressed=addressed
        )

    def _name(self, item: Item) -> str:
        return speakable_name(item.event.author, self._settings().blocked_terms)


def is_from_twitch(message: Message) -> bool:
    return message.id.startswith("twitch:")


def _covers(removed: Removed, item: Item, now: datetime) -> bool:
    if removed.message_id:
        return removed.message_id == (
            item.event.id if isinstance(item.event, Chat) else item.event.message_id
        )
    if removed.author_id:
        return item.author_id == removed.author_id
    return now - item.time < CLEARED and bool(item.event.text)
