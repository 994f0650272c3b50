"""Bring the familiar to Discord."""

import asyncio
import logging
from functools import partial

import discord
from reactivex import Observable

from flows.discord.access import Access
from flows.discord.calls import Calls
from flows.discord.catch_up import catch_up
from flows.discord.familiar_commands import FamiliarCommands
from flows.discord.memory_commands import MemoryCommands
from flows.discord.replies import Commands
from flows.discord.scene_commands import add_scene_commands
from flows.discord.voice_commands import VoiceCommands
from flows.familiar import Familiar
from operators.bridge import from_call
from operators.messages import Input
from operators.room.admission import Post
from operators.room.bots import limit_bots
from operators.room.proxies import admit, unproxy
from sinks.discord import DiscordPlatform
from sinks.store.bookmarks import Bookmarks
from sources.discord.client import Gateway
from sources.discord.messages import channel_from

CLOSE_S = 1.0

log = logging.getLogger("familiar")


class Bot:
    def __init__(self, familiar: Familiar) -> None:
        self._familiar, self._life = familiar, familiar.life
        self._config = familiar.services.config
        self._access = Access(self._config, lambda: self.gateway.owner_ids)
        self.gateway: Gateway = Gateway(self._access.listens, self._admits)
        self.platform = DiscordPlatform(self.gateway, self._life.scheduler)
        self._life.closing.push_async_callback(self._close)

    async def sign_in(self, token: str) -> None:
        await self.gateway.sign_in(token)
        log.info("To add %s to a server, open %s", self._config.name, self.gateway.invite_link)

    async def go_online(self) -> None:
        familiar, life, gateway = self._familiar, self._life, self.gateway
        memory, enter = familiar.services.memory, familiar.inputs.on_next
        life.subscribe(gateway.surveys.do_action(memory.places.update))
        life.subscribe(self._inputs().do_action(enter))
        self._keep_up(memory.bookmarks)
        calls = Calls(gateway, familiar)
        life.closing.push_async_callback(calls.close)
        commands = Commands(gateway)
        group = FamiliarCommands(self._access, enter, partial(familiar.greet, self.platform), familiar.traces)
        add_scene_commands(commands, group, self._access, familiar, self.platform)
        commands.add_command(group)
        commands.add_command(MemoryCommands(memory, enter))
        commands.add_command(VoiceCommands(self._access, familiar.rooms, calls))
        life.serve(gateway.listen())
        await gateway.wait_until_ready()
        try:
            await commands.sync()
        except discord.HTTPException as error:
            log.error("Discord did not take the slash commands: %s", error)
        log.info("%s is online as %s. Use /familiar summon in a channel.", self._config.name, gateway.user)

    def _inputs(self) -> Observable[Input]:
        return self.gateway.inputs.pipe(
            unproxy(self._familiar.events),
            admit(self._admits),
            limit_bots(lambda channel: self._config.in_force(channel).access.max_bot_rounds),
        )

    def _admits(self, post: Post) -> bool:
        return self._access.admits(post) and self._familiar.services.memory.may_hear(post.message)

    def _keep_up(self, bookmarks: Bookmarks) -> None:
        gateway, config = self.gateway, self._config
        seen = gateway.seen.filter(lambda message: config.has_file(channel_from(message.channel)))
        self._life.subscribe(
            seen.do_action(lambda message: bookmarks.advance(str(message.channel.id), message.id))
        )
        self._life.subscribe(
            gateway.sessions.switch_map(
                lambda now: from_call(partial(catch_up, gateway, config, bookmarks, now))
            )
        )

    async def _close(self) -> None:
        await asyncio.wait([self._life.serve(self.gateway.close())], timeout=CLOSE_S)
