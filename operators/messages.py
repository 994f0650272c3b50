"""What enters the graph, and what history keeps of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, TypeAlias


@dataclass(frozen=True, slots=True)
class Channel:
    id: str
    parent_id: str | None = None  # a thread inherits its parent's settings


@dataclass(frozen=True, slots=True)
class Survey:
    """A server's channels as they are now, and whether all of its members can read each."""

    server_id: str
    public: Mapping[Channel, bool]


@dataclass(frozen=True, slots=True)
class Author:
    id: str  # stable, unlike the name
    name: str


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    data: bytes = field(repr=False)


@dataclass(frozen=True, slots=True, kw_only=True)
class Message:
    channel: Channel
    id: str
    author: Author
    text: str
    time: datetime
    addressed: bool = False  # spoken to the familiar, and so owed an answer
    follows_up: bool = False  # likely meant for the familiar, though it is not named
    answerable: bool = True  # if not, it is only stored
    is_bot: bool = False
    images: tuple[Image, ...] = field(default=(), compare=False)  # never stored

    @property
    def channel_id(self) -> str:
        return self.channel.id


@dataclass(frozen=True, slots=True)
class Edited:
    message: Message  # as it now reads

    @property
    def channel_id(self) -> str:
        return self.message.channel_id


@dataclass(frozen=True, slots=True)
class Reposted:
    """A proxy has posted a person's message again under a character's name. It is still the one message."""

    original_id: str
    message: Message

    @property
    def channel_id(self) -> str:
        return self.message.channel_id


@dataclass(frozen=True, slots=True)
class Typing:
    channel_id: str
    author_id: str


@dataclass(frozen=True, slots=True)
class Deleted:
    channel_id: str
    ids: frozenset[str]


@dataclass(frozen=True, slots=True)
class Interrupt:
    """Stop the turn in flight: someone is speaking, though their words are not known yet."""

    channel: Channel

    @property
    def channel_id(self) -> str:
        return self.channel.id


@dataclass(frozen=True, slots=True)
class Hush(Interrupt):
    """Stop the turn in flight, and owe nothing for what has been said."""


# A Message with the id of an earlier one replaces it, and awaits an answer anew.
Input: TypeAlias = Message | Edited | Reposted | Deleted | Typing | Interrupt


@dataclass(frozen=True, slots=True)
class Line:
    """A message in history: a person's, or one chunk of a reply."""

    id: str
    role: Literal["user", "assistant"]
    author: Author
    text: str
    time: datetime
    position: int = 0  # the order within its channel; a reply shares that of the last input it saw

    @classmethod
    def of(cls, message: Message, position: int = 0) -> "Line":
        return cls(message.id, "user", message.author, message.text, message.time, position)


@dataclass(frozen=True, slots=True)
class Transcript:
    lines: tuple[Line, ...] = ()  # oldest first
    complete: bool = True  # false if older lines were left out
