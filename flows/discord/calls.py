"""The calls that the familiar is in, one for each server at most: each joins a voice channel to a room."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from typing import TYPE_CHECKING

import aiohttp
import discord

from flows.discord.access import admits_user
from flows.discord.replies import Refusal
from flows.familiar import Familiar
from operators.errors import FamiliarError
from operators.messages import Author
from sources.discord.client import Gateway, lacking
from sources.discord.messages import channel_from

if TYPE_CHECKING:
    from sources.discord.voice.call import Call

NEEDED = ("view_channel", "connect", "speak", "send_messages")
LISTENING = (
    " is listening in this call, and remembers what is said, as text. It keeps no audio."
    " Use `/memory optout` to be neither heard nor remembered, or `/voice leave`."
)
ON_AIR = (
    " **This call is on air:** it shares one conversation and memory with Twitch chat, so what is said here"
    " may be repeated there."
)
LEAVE_S = 0.5  # of the five seconds that a shutdown has

log = logging.getLogger("familiar")


class Calls:
    def __init__(self, gateway: Gateway, familiar: Familiar) -> None:
        self._gateway = gateway
        self._familiar = familiar
        self._config = familiar.services.config
        self._visits: dict[int, asyncio.Task[None]] = {}  # both by server
        self._calls: dict[int, Call] = {}

    def status(self, guild: discord.Guild) -> str | None:
        return call.status() if (call := self._calls.get(guild.id)) else None

    def check(self, channel: object) -> discord.VoiceChannel:
        """Refuse a channel in which the familiar could not, or should not, talk."""
        if not isinstance(channel, discord.VoiceChannel):
            raise Refusal("Join a voice channel first. Stage channels are not supported.")
        if not self._is_welcome(channel):
            raise Refusal(f"{self._config.name} was dismissed there. Use `/familiar summon` in its chat.")
        place = channel_from(channel)
        if not self._config.in_force(place).access.admits_channel(place):
            raise Refusal(f"{self._config.name} is set not to listen in {channel.name}.")
        if missing := lacking(channel, NEEDED):
            raise Refusal(f"In {channel.name}'s settings, give the bot: {missing}.")
        me = channel.guild.me
        is_full = 0 < channel.user_limit <= len(channel.voice_states.keys() - {me.id})
        if is_full and not channel.permissions_for(me).move_members:
            raise Refusal(f"{channel.name} is full.")
        return channel

    async def join(self, channel: discord.VoiceChannel) -> None:
        """Return once the familiar is listening, or raise FamiliarError."""
        server_id = channel.guild.id
        if server_id in self._visits:
            raise Refusal(f"{self._config.name} is already in a call here. Use `/voice leave` first.")
        joined: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        visit = self._visits[server_id] = self._familiar.life.scheduler.spawn(self._visit(channel, joined))
        visit.add_done_callback(lambda _: self._visits.pop(server_id))
        await asyncio.wait([joined, visit], return_when=asyncio.FIRST_COMPLETED)
        if not joined.done():
            raise Refusal("It was told to leave before it had joined.")
        joined.result()

    async def leave(self, guild: discord.Guild) -> None:
        if not (visit := self._visits.get(guild.id)):
            raise Refusal(f"{self._config.name} is not in a call here.")
        await _end([visit], None)

    async def close(self) -> None:
        if self._visits:
            await _end(list(self._visits.values()), LEAVE_S)

    async def _visit(self, channel: discord.VoiceChannel, joined: asyncio.Future[None]) -> None:
        """Stay in a channel, and then in each that a moderator moves the familiar to."""
        try:
            while moved_to := await self._stay(channel, joined):
                channel = self.check(self._gateway.get_channel(moved_to))
        except FamiliarError as error:
            if joined.done():
                await self._say_why(channel, str(error))
            else:
                joined.set_exception(error)

    async def _stay(self, channel: discord.VoiceChannel, joined: asyncio.Future[None]) -> int | None:
        from sources.discord.voice.call import Call  # needs the voice extra

        async with AsyncExitStack() as stack:
            call = Call(self._gateway, channel.id, self._familiar.life.scheduler)
            self._calls[channel.guild.id] = await stack.enter_async_context(call)
            stack.callback(self._calls.pop, channel.guild.id)
            is_on_air = str(channel.id) == self._config.on_air
            await _post(channel, self._config.name + LISTENING + (ON_AIR if is_on_air else ""))
            self._gateway.survey(channel)
            room = await self._familiar.rooms.open(channel_from(channel), call.play, call.is_alone)
            stack.push_async_callback(room.close)
            if not joined.done():
                joined.set_result(None)

            def hear(speaker: Author, pcm: bytes) -> None:
                if self._admits(channel, speaker):
                    room.hear(speaker, pcm)

            ending = await call.listen(hear, lambda: self._is_welcome(channel))
        if not ending.moved_to:
            await self._say_why(channel, f"{ending.reason}.")
        return ending.moved_to

    async def _say_why(self, channel: discord.VoiceChannel, reason: str) -> None:
        log.info("Left the call in channel %s: %s", channel.id, reason)
        with suppress(FamiliarError):
            await _post(channel, f"{self._config.name} has left the call: {reason}")

    def _admits(self, channel: discord.VoiceChannel, speaker: Author) -> bool:
        guild = self._gateway.get_guild(channel.guild.id)  # a new gateway session replaces the cached one
        member = guild.get_member(int(speaker.id)) if guild else None
        return member is not None and admits_user(self._config, channel_from(channel), member)

    def _is_welcome(self, channel: discord.VoiceChannel) -> bool:
        return not self._config.in_force(channel_from(channel)).dismissed


async def _post(channel: discord.VoiceChannel, text: str) -> None:
    try:
        await channel.send(text)
    except (discord.DiscordException, aiohttp.ClientError, OSError) as error:
        raise FamiliarError(f"Cannot post in {channel.name}'s chat: {error}") from None


async def _end(visits: list[asyncio.Task[None]], within_s: float | None) -> None:
    for visit in visits:
        if not visit.cancelling():
            visit.cancel()
    await asyncio.wait(visits, timeout=within_s)
