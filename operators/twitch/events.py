"""What happens on a stream. Each real happening comes once, however many frames Twitch spends on it."""

from dataclasses import dataclass
from typing import Literal, Protocol, TypeAlias

from operators.messages import Author, Channel

TWITCH = Channel("twitch")

Kind: TypeAlias = Literal[
    "follow", "sub", "resub", "gift", "cheer", "raid", "redemption", "ad_start", "ad_end", "online", "offline"
]


@dataclass(frozen=True, slots=True, kw_only=True)
class Chat:
    id: str
    author: Author  # the id is `twitch:<user id>`, and the name the display name
    login: str
    text: str
    is_moderator: bool = False  # or the broadcaster
    addressed: bool = False  # it mentions, or replies to, the account that the familiar chats as


@dataclass(frozen=True, slots=True, kw_only=True)
class Happening:
    kind: Kind
    author: Author | None = None  # None if anonymous, or if nobody did it
    amount: int = 0  # months, gifts, bits, raiders, or an ad's seconds
    title: str = ""  # a redemption's
    text: str = ""  # what the viewer wrote with it
    message_id: str = ""  # of the chat message that carried that text, where known


@dataclass(frozen=True, slots=True)
class Removed:
    """A moderator deleted a message, or timed out or banned a viewer. With neither, chat was cleared."""

    message_id: str | None = None
    author_id: str | None = None


StreamEvent: TypeAlias = Chat | Happening | Removed


class ChatLine(Protocol):
    @property
    def is_privileged(self) -> bool:
        """Whether the account is known to be the broadcaster, a moderator or a VIP, who may post faster."""

    async def say(self, text: str, reply_to: str | None) -> str:
        """Post once, and return the message's id. DeliveryError means that it did not land."""
