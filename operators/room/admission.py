"""Who is heard."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from operators.messages import Channel, Message
from operators.settings import Settings

Ids = tuple[Annotated[str, Field(coerce_numbers_to_str=True, pattern=r"^\d+$")], ...]


@dataclass(frozen=True, slots=True)
class Post:
    """A new message, with what is needed to tell whose it is and whether to hear it."""

    message: Message
    content: str = ""  # as it was typed
    roles: frozenset[str] = frozenset()
    via: Literal["account", "webhook"] = "account"
    files: int = 0
    replaces: str | None = None  # the id of the message that a proxy has posted again


class AccessSettings(Settings):
    """An empty allow list allows all, and a block outranks an allowance."""

    allowed_channels: Ids = ()
    blocked_channels: Ids = ()
    allowed_roles: Ids = ()
    blocked_roles: Ids = ()
    allowed_users: Ids = ()
    blocked_users: Ids = ()
    allowed_bots: Ids = ()
    max_bot_rounds: int = Field(3, ge=0, le=100)

    def admits(self, post: Post) -> bool:
        channel, author_id = post.message.channel, post.message.author.id
        if not post.message.is_bot:
            return self.admits_person(channel, author_id, post.roles)
        is_allowed = author_id in self.allowed_bots and author_id not in self.blocked_users
        return is_allowed and self.admits_channel(channel)

    def admits_channel(self, channel: Channel) -> bool:
        places = {channel.id, channel.parent_id or channel.id}
        return _passes(places, self.allowed_channels, self.blocked_channels)

    def admits_person(self, channel: Channel, user_id: str, roles: Collection[str]) -> bool:
        allowed, blocked = self.allowed_users + self.allowed_roles, self.blocked_users + self.blocked_roles
        return self.admits_channel(channel) and _passes({user_id, *roles}, allowed, blocked)


def _passes(ids: set[str], allowed: Collection[str], blocked: Collection[str]) -> bool:
    return ids.isdisjoint(blocked) and not (allowed and ids.isdisjoint(allowed))
