"""Count once a message that a proxy deletes and posts again under a character's name."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import TypeAlias

import reactivex as rx
from reactivex import Observable, abc

from operators.bridge import Operator, T
from operators.events import Event, Landed, Triggered
from operators.messages import Author, Deleted, Edited, Input, Message, Reposted
from operators.room.admission import Post
from operators.stream import Stream

WINDOW = timedelta(seconds=10)
MAX_TAG_CHARS = 40  # what a proxy takes off, such as `k: `
MAX_REMEMBERED = 500

Heard: TypeAlias = Input | Post


@dataclass(slots=True)
class _Original:
    post: Post
    deleted: bool = False
    answered: bool = False
    reposts: list[Post] = field(default_factory=list)

    @property
    def id(self) -> str:
        return self.post.message.id

    def may_be(self, copy: Post) -> bool:
        """A known proxy may also split one message among several characters."""
        message = self.post.message
        return (
            message.channel == copy.message.channel
            and abs(copy.message.time - message.time) <= WINDOW
            and copy.content in self.post.content
            and (self.is_all_in(copy) or (bool(copy.content) and not copy.message.is_bot))
        )

    def is_all_in(self, copy: Post) -> bool:
        tag_chars = len(self.post.content) - len(copy.content)
        return not self.reposts and copy.files == self.post.files and tag_chars <= MAX_TAG_CHARS


class _Proxies:
    def __init__(self) -> None:
        self._recent: dict[str, _Original] = {}  # by id
        self._taken_up: dict[str, list[_Original]] = {}  # by turn

    def take(self, event: Heard | Event) -> Iterator[Heard]:
        match event:
            case Post(via="webhook"):
                yield self._match(event)
            case Post(Message(is_bot=False)):
                original = _Original(replace(event, message=replace(event.message, images=())))
                _remember(self._recent, original.id, original)
                yield event
            case Triggered():
                _remember(self._taken_up, event.turn_id, self._find(each.id for each in event.messages))
            case Landed():
                yield from self._settle(event.turn_id)
            case Event():
                pass
            case Deleted():
                originals = self._find(event.ids)
                for original in originals:
                    original.deleted = True
                if left := event.ids - {each.id for each in originals if each.reposts}:
                    yield replace(event, ids=left)
            case Edited(message):
                reposts = (repost.message for each in self._recent.values() for repost in each.reposts)
                known = next((each for each in reposts if each.id == message.id), message)
                yield Edited(replace(message, author=known.author, is_bot=known.is_bot))
            case _:
                yield event

    def _find(self, ids: Iterable[str]) -> list[_Original]:
        return [self._recent[each] for each in ids if each in self._recent]

    def _match(self, copy: Post) -> Post:
        candidates = [each for each in self._recent.values() if each.may_be(copy)]
        if not candidates:
            return copy
        original = min(
            candidates, key=lambda each: (not each.is_all_in(copy), not each.deleted, len(each.post.content))
        )
        said = original.post.message
        message = replace(
            copy.message,
            author=Author(said.author.id, copy.message.author.name),
            addressed=said.addressed or copy.message.addressed,  # a webhook's post cannot be a reply
            answerable=said.answerable and not original.answered,
            is_bot=False,
        )
        replaces = None if original.deleted or original.reposts else original.id
        original.reposts.append(
            replace(original.post, message=replace(message, images=()), replaces=replaces)
        )
        return replace(original.reposts[-1], message=message)

    def _settle(self, turn_id: str) -> Iterator[Heard]:
        for original in [each for each in self._taken_up.pop(turn_id, ()) if not each.answered]:
            original.answered = True
            for repost in (
                each for each in original.reposts if not each.replaces
            ):  # the answer was on its way
                yield Deleted(repost.message.channel_id, frozenset({repost.message.id}))
                yield replace(repost, message=replace(repost.message, answerable=False))


def _remember(latest: dict[str, T], key: str, value: T) -> None:
    latest[key] = value
    if len(latest) > MAX_REMEMBERED:
        del latest[next(iter(latest))]


def unproxy(reports: Observable[Event]) -> Operator[Heard, Heard]:
    """Give a proxy's post its real account, and drop the deletion that follows it. Nothing is delayed."""

    def apply(events: Observable[Heard]) -> Observable[Heard]:
        def subscribe(
            observer: abc.ObserverBase[Heard], scheduler: abc.SchedulerBase | None
        ) -> abc.DisposableBase:
            proxies = _Proxies()

            def take(event: Heard | Event) -> None:
                for each in proxies.take(event):
                    observer.on_next(each)

            turns = reports.filter(lambda event: isinstance(event, Triggered | Landed))
            merged: Observable[Heard | Event] = rx.merge(events, turns)
            return merged.subscribe(take, observer.on_error, observer.on_completed, scheduler=scheduler)

        return Stream(subscribe)

    return apply


def admit(admits: Callable[[Post], bool]) -> Operator[Heard, Input]:
    """Drop the posts that are not admitted, and turn the rest into inputs."""

    def unwrap(event: Heard) -> Input:
        if not isinstance(event, Post):
            return event
        return Reposted(event.replaces, event.message) if event.replaces else event.message

    return lambda events: events.filter(lambda each: not isinstance(each, Post) or admits(each)).map(unwrap)
