"""The things that exist on Discord, each able to write itself as the API would."""

from __future__ import annotations

import itertools
import re
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from discord import ChannelType, MessageFlags, MessageType, Permissions
from discord.utils import snowflake_time, time_snowflake

from tests.loopback.waiting import until

Json = dict[str, Any]

MEMBER_PERMISSIONS = Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    read_message_history=True,
    add_reactions=True,
    use_application_commands=True,
    connect=True,
    speak=True,
)
SNAPSHOT_FIELDS = ("type", "content", "timestamp", "edited_timestamp", "flags", "mentions", "sticker_items")
_serial = itertools.count(1)


def snowflake(age_s: float = 0) -> int:
    return time_snowflake(datetime.now(UTC) - timedelta(seconds=age_s)) + next(_serial)


@dataclass(eq=False, kw_only=True)
class Entity:
    id: int = field(default_factory=snowflake)

    @property
    def created(self) -> str:
        return snowflake_time(self.id).isoformat()


@dataclass(eq=False)
class User(Entity):
    name: str
    bot: bool = False
    webhook: bool = False
    application_id: int | None = None  # of the app that owns the webhook

    @property
    def mention(self) -> str:
        return f"<@{self.id}>"

    def payload(self) -> Json:
        return {
            "id": str(self.id),
            "username": self.name,
            "discriminator": "0",
            "avatar": None,
            "bot": self.bot or self.webhook,
        }


@dataclass(eq=False)
class Role(Entity):
    name: str
    permissions: Permissions = field(default_factory=Permissions.none)
    managed_for: User | None = None

    @property
    def mention(self) -> str:
        return f"<@&{self.id}>"

    def payload(self) -> Json:
        tags = {"managed": True, "tags": {"bot_id": str(self.managed_for.id)}} if self.managed_for else {}
        return {"id": str(self.id), "name": self.name, "permissions": str(self.permissions.value), **tags}


class Overwrite(NamedTuple):
    allow: Permissions = Permissions.none()
    deny: Permissions = Permissions.none()


@dataclass(eq=False)
class Guild(Entity):
    """Everybody is a member; `members` lists those with roles."""

    name: str
    owner: User
    members: dict[User, list[Role]] = field(default_factory=dict, repr=False)
    channels: list[Channel] = field(default_factory=list, repr=False)
    in_voice: dict[User, Channel] = field(default_factory=dict, repr=False)

    def __post_init__(self) -> None:
        self.everyone = Role("@everyone", Permissions(MEMBER_PERMISSIONS.value), id=self.id)
        self.roles = [self.everyone]

    def member_payload(self, user: User) -> Json:
        roles = [str(role.id) for role in self.members.get(user, [])]
        return {"user": user.payload(), "roles": roles, "joined_at": self.created, "flags": 0}

    def voice_state(self, user: User) -> Json:
        channel = self.in_voice.get(user)
        return {
            "guild_id": str(self.id),
            "channel_id": channel and str(channel.id),
            "user_id": str(user.id),
            "member": self.member_payload(user),
            "session_id": f"session-{user.id}",
        }

    def payload(self, viewer: User) -> Json:
        return {
            "id": str(self.id),
            "name": self.name,
            "owner_id": str(self.owner.id),
            "unavailable": False,
            "member_count": len(self.members),
            "roles": [role.payload() for role in self.roles],
            "members": list(map(self.member_payload, {viewer, *self.in_voice})),  # more need an intent
            "voice_states": list(map(self.voice_state, self.in_voice)),
            "channels": [each.payload() for each in self.channels if not each.parent],
            "threads": [each.payload() for each in self.channels if each.parent and each.admits(viewer)],
        }


@dataclass(eq=False)
class Channel(Entity):
    """A guild channel, a thread (it has a parent) or a DM (it has no guild)."""

    name: str
    type: ChannelType
    guild: Guild | None = field(default=None, repr=False)
    parent: Channel | None = field(default=None, repr=False)
    nsfw: bool = False
    user_limit: int = 0
    overwrites: dict[Role | User, Overwrite] = field(default_factory=dict, repr=False)
    members: list[User] = field(default_factory=list, repr=False)  # of a private thread or a DM
    messages: list[Message] = field(default_factory=list, repr=False)
    posts: list[Message] = field(default_factory=list, repr=False)  # all that the bot ever sent
    typing_at: list[float] = field(default_factory=list, repr=False)  # the bot's typing calls

    @property
    def posted(self) -> list[str]:
        return [post.text for post in self.posts]

    async def post(self, number: int = 1) -> Message:
        """Wait for the bot's nth message here."""
        await until(lambda: len(self.posts) >= number)
        return self.posts[number - 1]

    def find(self, message_id: int | str) -> Message | None:
        return next((message for message in self.messages if message.id == int(message_id)), None)

    def permissions(self, user: User) -> Permissions:
        """Discord's order: the member's roles, then overwrites for everyone, those roles and the member."""
        if not self.guild:
            return MEMBER_PERMISSIONS
        roles = self.guild.members.get(user, [])
        granted = Permissions.none()
        for role in (self.guild.everyone, *roles):
            granted |= role.permissions
        if granted.administrator or user is self.guild.owner:
            return Permissions.all()
        overwrites = (self.parent or self).overwrites
        for targets in ([self.guild.everyone], roles, [user]):
            layer = [overwrites[target] for target in targets if target in overwrites]
            for overwrite in layer:
                granted &= ~overwrite.deny
            for overwrite in layer:
                granted |= overwrite.allow
        return granted

    def admits(self, user: User) -> bool:
        may = self.permissions(user)
        invited = self.type is not ChannelType.private_thread or user in self.members or may.manage_threads
        return may.view_channel and invited

    def place(self, user: User | None = None) -> Json:
        """The fields that say where an event happened, and as which member."""
        if not self.guild:
            return {"channel_id": str(self.id)}
        member = {"member": self.guild.member_payload(user)} if user and not user.webhook else {}
        return {"channel_id": str(self.id), "guild_id": str(self.guild.id), **member}

    def payload(self) -> Json:
        common = {"id": str(self.id), "type": self.type.value}
        if not self.guild:
            return common | {"recipients": [user.payload() for user in self.members]}
        common |= {"guild_id": str(self.guild.id), "name": self.name}
        if self.parent:
            return common | {
                "parent_id": str(self.parent.id),
                "owner_id": str(self.guild.owner.id),
                "message_count": len(self.messages),
                "member_count": len(self.members),
                "thread_metadata": {
                    "archived": False,
                    "auto_archive_duration": 1440,
                    "archive_timestamp": self.created,
                },
            }
        overwrites = [
            {"id": str(who.id), "type": int(isinstance(who, User))}
            | {"allow": str(allow.value), "deny": str(deny.value)}
            for who, (allow, deny) in self.overwrites.items()
        ]
        if self.type is ChannelType.voice:
            common |= {"bitrate": 64_000, "user_limit": self.user_limit}
        return common | {"position": 0, "nsfw": self.nsfw, "permission_overwrites": overwrites}


@dataclass(eq=False)
class Message(Entity):
    channel: Channel = field(repr=False)
    author: User
    text: str
    type: MessageType = MessageType.default
    reply_to: Message | None = field(default=None, repr=False)
    mentions: list[User] = field(default_factory=list, repr=False)
    allowed_mentions: Json | None = None
    nonce: str | int | None = None
    flags: int = 0
    edited: str | None = None
    sticker: str | None = None
    forwarded: Message | None = field(default=None, repr=False)
    reactions: list[tuple[User, str]] = field(default_factory=list)
    at: float = field(default_factory=time.monotonic)

    @property
    def ephemeral(self) -> bool:
        return bool(self.flags & MessageFlags.ephemeral.flag)

    @property
    def may_ping(self) -> bool:
        """Leaving `allowed_mentions` out allows everything."""
        return self.allowed_mentions is None or any(self.allowed_mentions.values())

    def payload(self) -> Json:
        payload = self.channel.place(self.author) | {
            "id": str(self.id),
            "type": (MessageType.reply if self.reply_to else self.type).value,
            "author": self.author.payload(),
            "content": self.text,
            "timestamp": self.created,
            "edited_timestamp": self.edited,
            "mentions": [user.payload() for user in self.mentions],
            "mention_roles": re.findall(r"<@&(\d+)>", self.text),
            "mention_everyone": "@everyone" in self.text and self.may_ping,
            "nonce": self.nonce,
            "flags": self.flags,
        }
        if self.author.webhook:
            payload["webhook_id"] = str(self.author.id)
        if self.author.application_id:
            payload["application_id"] = str(self.author.application_id)
        if self.sticker:
            payload["sticker_items"] = [{"id": str(self.id), "name": self.sticker, "format_type": 1}]
        if source := self.forwarded:
            copy = {key: value for key, value in source.payload().items() if key in SNAPSHOT_FIELDS}
            payload["message_reference"] = source.channel.place() | {"type": 1, "message_id": str(source.id)}
            payload["message_snapshots"] = [{"message": copy | {"embeds": [], "attachments": []}}]
        if target := self.reply_to:
            payload["message_reference"] = self.channel.place() | {"message_id": str(target.id)}
            payload["referenced_message"] = target.payload() if self.channel.find(target.id) else None
        return payload


@dataclass(eq=False)
class Interaction(Entity):
    """One use of a slash command. A deferred response is the first of `responses`, with no text yet."""

    channel: Channel
    user: User
    data: Json
    responses: list[Message] = field(default_factory=list)
    at: float = field(default_factory=time.monotonic)

    def payload(self, bot: User) -> Json:
        payload = self.channel.place(self.user) | {
            "id": str(self.id),
            "application_id": str(bot.id),
            "type": 2,
            "token": str(self.id),
            "version": 1,
            "data": self.data,
            "channel": self.channel.payload(),
            "context": int(not self.channel.guild),
            "app_permissions": str(self.channel.permissions(bot).value),
            "attachment_size_limit": 10 << 20,
        }
        if not self.channel.guild:
            return payload | {"user": self.user.payload()}
        payload["member"]["permissions"] = str(self.channel.permissions(self.user).value)
        return payload


@dataclass(eq=False)
class World:
    """What the gateway and the REST API share. The bot's id is also its application's."""

    bot: User = field(default_factory=lambda: User("Familiar", bot=True))
    owner: User = field(default_factory=lambda: User("Olive"))
    token: str = "loopback.bot.token"
    content_intent: bool = True  # the switch in the developer portal
    guilds: list[Guild] = field(default_factory=list)
    channels: dict[int, Channel] = field(default_factory=dict)
    commands: dict[int | None, list[Json]] = field(default_factory=dict)  # by guild id; None is global
    interactions: dict[int, Interaction] = field(default_factory=dict)

    def application(self) -> Json:
        return {
            "id": str(self.bot.id),
            "name": self.bot.name,
            "description": "",
            "icon": None,
            "bot_public": True,
            "bot_require_code_grant": False,
            "verify_key": "",
            "owner": self.owner.payload(),
            "flags": self.content_intent << 19,
        }
