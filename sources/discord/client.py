"""The connection to Discord."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import datetime
from typing import Any
from weakref import WeakValueDictionary

import aiohttp
import discord
from reactivex.subject import Subject

from operators.errors import FamiliarError, SettingsError
from operators.messages import Channel, Deleted, Edited, Input, Message, Survey, Typing
from operators.room.admission import Post
from sources.discord.attachments import with_attachments
from sources.discord.messages import channel_from, is_conversation, post_from
from sources.discord.visibility import publicity

PERMISSIONS = discord.Permissions(
    view_channel=True,
    send_messages=True,
    send_messages_in_threads=True,
    read_message_history=True,
    add_reactions=True,
    connect=True,
    speak=True,
)
_ACCESS_EVENTS = frozenset(
    {
        "guild_available",
        "guild_join",
        "guild_update",
        "guild_channel_update",
        "guild_channel_delete",
        "guild_role_update",
        "guild_role_delete",
    }
)
_MISSING_INTENT = (
    "Discord will not show this bot what people write. At https://discord.com/developers/applications,"
    " open your application, then Bot, and switch on Message Content Intent."
)


def lacking(channel: discord.abc.GuildChannel | discord.Thread, needed: Iterable[str]) -> str:
    """Those of the needed permissions that the bot lacks, as Discord's settings name them."""
    granted = channel.permissions_for(channel.guild.me)
    return ", ".join(name.replace("_", " ").title() for name in needed if not getattr(granted, name))


class Gateway(discord.Client):
    """Emits on `inputs` what is posted and who types where `listens` allows it, and every edit and deletion.

    Attachments are read only for posts that `admits` accepts. `seen` has every message, heard or not.

    Emits on `surveys` who can read a server's channels: before a channel's first input, and at each change.
    """

    def __init__(
        self, listens: Callable[[Channel, str, bool], bool], admits: Callable[[Post], bool] = bool
    ) -> None:
        super().__init__(
            intents=discord.Intents(
                guilds=True, messages=True, message_content=True, typing=True, voice_states=True
            ),
            allowed_mentions=discord.AllowedMentions.none(),
            max_messages=None,
            max_ratelimit_timeout=30.0,
            guild_ready_timeout=0.25,
        )
        self.inputs: Subject[Input | Post] = Subject()
        self.seen: Subject[discord.Message] = Subject()
        self.sessions: Subject[datetime] = Subject()  # when each began; a resumed one is not new
        self.surveys: Subject[Survey] = Subject()
        self._listens, self._admits = listens, admits
        self._queues: WeakValueDictionary[int, asyncio.Lock] = WeakValueDictionary()
        self._surveyed: set[int] = set()

    @property
    def invite_link(self) -> str:
        return discord.utils.oauth_url(self.application_id or 0, permissions=PERMISSIONS)

    @property
    def owner_ids(self) -> set[str]:
        """The application's owner, or those on its team who may change it."""
        if self.application is None:
            return set()
        if team := self.application.team:
            trusted = (
                member for member in team.members if member.role is not discord.TeamMemberRole.read_only
            )
            accepted = discord.TeamMembershipState.accepted
            return {
                str(team.owner_id),
                *(str(each.id) for each in trusted if each.membership_state is accepted),
            }
        return {str(self.application.owner.id)}

    def check_intent(self) -> None:
        """Tell, without connecting, whether the portal's switch is on."""
        flags = self.application_flags
        if not (flags.gateway_message_content or flags.gateway_message_content_limited):
            raise SettingsError(_MISSING_INTENT)

    async def sign_in(self, token: str) -> None:
        try:
            await self.login(token)
        except discord.LoginFailure:
            raise SettingsError(
                "Discord refused DISCORD_TOKEN. At https://discord.com/developers/applications, open your"
                " application, then Bot, press Reset Token, and put the new one in .env."
            ) from None
        except (discord.HTTPException, aiohttp.ClientError, OSError) as error:
            raise FamiliarError(f"Cannot reach Discord: {error}") from None

    async def listen(self) -> None:
        """Stay connected until closed. discord.py reconnects by itself unless that cannot help."""
        try:
            await self.connect()
        except discord.PrivilegedIntentsRequired:
            raise SettingsError(_MISSING_INTENT) from None
        except discord.ConnectionClosed as error:
            hint = " DISCORD_TOKEN is no longer valid." if error.code == 4004 else ""
            raise FamiliarError(
                f"Discord closed the connection for good, with code {error.code}.{hint}"
            ) from None

    def survey(self, channel: "discord.abc.MessageableChannel") -> None:
        """Make sure that a channel has been surveyed. Call it before passing on anything said there."""
        if channel.guild and channel.id not in self._surveyed:
            self._survey(channel.guild)

    async def hear(self, message: discord.Message, *, answerable: bool = True) -> None:
        self.seen.on_next(message)
        if not (post := self._read(message)) or not self._is_listening(post, message):
            return
        async with self._queue(message.channel.id):
            heard = await self._with_files(post, message)
            if heard.text:
                self.survey(message.channel)
                heard = replace(heard, answerable=answerable and heard.answerable)
                self.inputs.on_next(replace(post, message=heard))

    async def on_message(self, message: discord.Message) -> None:
        await self.hear(message)

    async def on_raw_message_edit(self, event: discord.RawMessageUpdateEvent) -> None:
        if post := self._read(event.message):
            async with self._queue(event.channel_id):
                self.inputs.on_next(Edited(await self._with_files(post, event.message)))

    async def on_raw_message_delete(self, event: discord.RawMessageDeleteEvent) -> None:
        await self._delete(event.channel_id, {event.message_id})

    async def on_raw_bulk_message_delete(self, event: discord.RawBulkMessageDeleteEvent) -> None:
        await self._delete(event.channel_id, event.message_ids)

    async def on_raw_typing(self, event: discord.RawTypingEvent) -> None:
        channel = channel_from(self.get_channel(event.channel_id) or discord.Object(event.channel_id))
        is_own = self.user is not None and self.user.id == event.user_id
        if not is_own and self._listens(channel, str(event.user_id), event.guild_id is None):
            self.inputs.on_next(Typing(channel.id, str(event.user_id)))

    def dispatch(self, event: str, /, *args: Any, **kwargs: Any) -> None:
        """Survey a server anew after each event that can change who reads what."""
        if event == "connect":  # a new session: anything may have changed meanwhile
            self._surveyed.clear()
            self.sessions.on_next(discord.utils.utcnow())
        elif event in _ACCESS_EVENTS:
            self._survey(args[-1] if isinstance(args[-1], discord.Guild) else args[-1].guild)
        elif event == "guild_remove":
            self.surveys.on_next(Survey(str(args[0].id), {}))
        elif event == "raw_thread_delete" and (guild := self.get_guild(args[0].guild_id)):
            self._survey(guild, gone=Channel(str(args[0].thread_id), str(args[0].parent_id)))
        super().dispatch(event, *args, **kwargs)

    def _survey(self, guild: discord.Guild, gone: Channel | None = None) -> None:
        public = publicity(guild)
        self._surveyed.update(int(channel.id) for channel in public)
        self.surveys.on_next(Survey(str(guild.id), public | ({gone: False} if gone else {})))

    def _read(self, message: discord.Message) -> Post | None:
        return (
            post_from(message, self.user.id) if self.user and is_conversation(message, self.user.id) else None
        )

    def _is_listening(self, post: Post, message: discord.Message) -> bool:
        return self._listens(post.message.channel, post.message.author.id, message.guild is None)

    def _queue(self, channel_id: int) -> asyncio.Lock:
        """Keeps a channel's events in order while attachments are read. When free, it costs no tick."""
        return self._queues.setdefault(channel_id, asyncio.Lock())

    async def _with_files(self, post: Post, message: discord.Message) -> Message:
        # Whose a webhook's post is becomes known only later.
        if (
            message.attachments
            and self._is_listening(post, message)
            and (post.via == "webhook" or self._admits(post))
        ):
            return await with_attachments(post.message, message.attachments)
        return post.message

    async def _delete(self, channel_id: int, ids: Iterable[int]) -> None:
        deleted = Deleted(str(channel_id), frozenset(map(str, ids)))
        self.inputs.on_next(deleted)
        if channel_id in self._queues:  # it may have overtaken its own message
            async with self._queue(channel_id):
                self.inputs.on_next(deleted)
