"""The server, and what people do on it. Every act reaches a connected bot as its gateway event."""

import time
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Any, Self

from aiohttp import web
from discord import ChannelType, MessageType, Permissions

from tests.loopback.discord.faults import Fault
from tests.loopback.discord.gateway import Gateway
from tests.loopback.discord.rest import Rest
from tests.loopback.discord.world import (
    Channel,
    Guild,
    Interaction,
    Json,
    Message,
    Overwrite,
    Role,
    User,
    World,
    snowflake,
)
from tests.loopback.waiting import PATIENCE_S, until

VIEW = Permissions(view_channel=True)


class DiscordServer(World):
    """`async with DiscordServer() as discord` serves at `discord.url`, with the bot in `discord.guild`."""

    url: str

    def __init__(self, **world: Any) -> None:
        super().__init__(**world)
        self.gateway = Gateway(self)
        self.rest = Rest(self, self.gateway)
        self.guild = self.add_guild()

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.add_routes([web.get("/gateway", self.gateway.serve), *self.rest.routes()])
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def inject(self, action: str, channel: Channel | None, *faults: Fault) -> None:
        """Spoil the bot's next requests of one kind ("send", "typing", "react"...), a fault each."""
        self.rest.faults[action, channel.id if channel else None] += faults

    # Places

    def add_guild(self, name: str = "Tavern") -> Guild:
        guild = Guild(name, owner=User(f"Keeper of {name}"))
        guild.roles.append(bot_role := Role(self.bot.name, managed_for=self.bot))
        guild.members[self.bot] = [bot_role]
        self.guilds.append(guild)
        self.gateway.dispatch("GUILD_CREATE", guild.payload(self.bot))
        return guild

    def add_role(self, guild: Guild, name: str, members: Iterable[User] = (), **permissions: bool) -> Role:
        guild.roles.append(role := Role(name, Permissions(**permissions)))
        self.gateway.dispatch("GUILD_ROLE_CREATE", {"guild_id": str(guild.id), "role": role.payload()})
        for user in members:
            guild.members.setdefault(user, []).append(role)
            if user is self.bot:
                member = guild.member_payload(user) | {"guild_id": str(guild.id)}
                self.gateway.dispatch("GUILD_MEMBER_UPDATE", member)
        return role

    def update_role(self, guild: Guild, role: Role, **permissions: bool) -> None:
        role.permissions.update(**permissions)
        self.gateway.dispatch("GUILD_ROLE_UPDATE", {"guild_id": str(guild.id), "role": role.payload()})

    def add_channel(
        self,
        guild: Guild | None = None,
        *,
        name: str = "general",
        type: ChannelType = ChannelType.text,
        private: bool = False,
        nsfw: bool = False,
    ) -> Channel:
        guild = guild or self.guild
        channel = self._register(Channel(name, type, guild, nsfw=nsfw))
        if private:
            channel.overwrites = {guild.everyone: Overwrite(deny=VIEW), self.bot: Overwrite(allow=VIEW)}
        self.gateway.dispatch("CHANNEL_CREATE", channel.payload())
        return channel

    def update_channel(self, channel: Channel, **changes: Any) -> None:
        for key, value in changes.items():
            setattr(channel, key, value)
        self.gateway.dispatch("THREAD_UPDATE" if channel.parent else "CHANNEL_UPDATE", channel.payload())

    def add_thread(self, parent: Channel, *, name: str = "aside", private: bool = False) -> Channel:
        """A thread that the bot belongs to; under a forum, a post."""
        kind = ChannelType.private_thread if private else ChannelType.public_thread
        thread = self._register(Channel(name, kind, parent.guild, parent, members=[self.bot]))
        self.gateway.dispatch("THREAD_CREATE", thread.payload() | {"newly_created": True})
        return thread

    def add_dm(self, user: User) -> Channel:
        return self._register(Channel(user.name, ChannelType.private, members=[user]))

    def _register(self, channel: Channel) -> Channel:
        self.channels[channel.id] = channel
        if channel.guild:
            channel.guild.channels.append(channel)
        return channel

    # Acts

    def say(
        self,
        channel: Channel,
        author: User,
        text: str,
        *,
        reply_to: Message | None = None,
        type: MessageType = MessageType.default,
        sticker: str | None = None,
        forwarded: Message | None = None,
        age_s: float = 0,
    ) -> Message:
        """A reply is sent with its ping off, so only the reference shows whom it is for."""
        message = Message(channel, author, text, type, reply_to, self._mentioned(text), id=snowflake(age_s))
        message.sticker, message.forwarded = sticker, forwarded
        channel.messages.append(message)
        self.gateway.dispatch_message("MESSAGE_CREATE", message)
        return message

    def edit(self, message: Message, text: str) -> None:
        """With unchanged text, this is the update that a link preview or a pin causes."""
        if text != message.text:
            message.text, message.mentions = text, self._mentioned(text)
            message.edited = datetime.now(UTC).isoformat()
        self.gateway.dispatch_message("MESSAGE_UPDATE", message)

    def delete(self, *messages: Message) -> None:
        """Several messages go in one purge."""
        channel, ids = messages[0].channel, [str(message.id) for message in messages]
        channel.messages = [message for message in channel.messages if message not in messages]
        event, data = ("MESSAGE_DELETE_BULK", {"ids": ids}) if ids[1:] else ("MESSAGE_DELETE", {"id": ids[0]})
        self.gateway.dispatch_in(channel, "messages", event, channel.place() | data)

    def enter_call(self, guild: Guild, user: User) -> Channel:
        """Put someone in a new voice channel that has no voice server behind it."""
        channel = guild.in_voice[user] = self.add_channel(guild, type=ChannelType.voice)
        self.gateway.dispatch("VOICE_STATE_UPDATE", guild.voice_state(user))
        return channel

    def start_typing(self, channel: Channel, user: User) -> None:
        data = channel.place(user) | {"user_id": str(user.id), "timestamp": int(time.time())}
        self.gateway.dispatch_in(channel, "typing", "TYPING_START", data)

    def react(self, message: Message, user: User, emoji: str) -> None:
        message.reactions.append((user, emoji))
        data = {"user_id": str(user.id), "message_id": str(message.id), "emoji": {"name": emoji}, "type": 0}
        channel = message.channel
        self.gateway.dispatch_in(channel, "reactions", "MESSAGE_REACTION_ADD", channel.place(user) | data)

    async def command(
        self,
        channel: Channel,
        user: User,
        line: str,
        *,
        patience_s: float = PATIENCE_S,
        **options: str | int | bool,
    ) -> Message:
        """Use a synced slash command such as "/familiar mode", and return its first answer."""
        interaction = Interaction(channel, user, self._invocation(channel, line, options))
        self.interactions[interaction.id] = interaction
        self.gateway.dispatch("INTERACTION_CREATE", interaction.payload(self.bot))
        return await until(
            lambda: next((answer for answer in interaction.responses if answer.text), None), patience_s
        )

    def _mentioned(self, text: str) -> list[User]:
        speakers = {message.author for channel in self.channels.values() for message in channel.messages}
        return [user for user in {self.bot, self.owner, *speakers} if user.mention in text]

    def _invocation(self, channel: Channel, line: str, options: Json) -> Json:
        """Like Discord's client, offer only the commands and options that the bot has synced."""

        def fill(offered: list[Json], name: str, *subcommands: str) -> Json:
            spec = {each["name"]: each for each in offered}[name]
            inner = spec.get("options", [])
            if subcommands:
                given = [fill(inner, *subcommands)]
            else:
                types = {each["name"]: each["type"] for each in inner}
                given = [{"name": key, "type": types[key], "value": value} for key, value in options.items()]
            return {key: spec[key] for key in ("id", "name", "type") if key in spec} | {"options": given}

        local = self.commands.get(channel.guild.id, []) if channel.guild else []
        return fill([*self.commands.get(None, []), *local], *line.removeprefix("/").split())
