"""Bring the familiar to Discord."""

import asyncio
import logging
from functools import partial

import discord

from flows.discord.access import Access
from flows.discord.calls import Calls
from flows.discord.familiar_commands import FamiliarCommands
from flows.discord.memory_commands import MemoryCommands
from flows.discord.replies import Commands
from flows.discord.voice_commands import VoiceCommands
from flows.familiar import Familiar
from sinks.discord import DiscordPlatform
from sources.discord.client import Gateway

CLOSE_S = 1.0

log = logging.getLogger("familiar")


class Bot:
    def __init__(self, familiar: Familiar) -> None:
        self._familiar, self._life = familiar, familiar.life
        self._config = familiar.services.config
        self._access = Access(self._config, lambda: self.gateway.owner_ids)
        self.gateway: Gateway = Gateway(self._access.listens)
        self.platform = DiscordPlatform(self.gateway, self._life.scheduler)
        self._life.closing.push_async_callback(self._close)

    async def sign_in(self, token: str) -> None:
        await self.gateway.sign_in(token)
        log.info("To add %s to a server, open %s", self._config.name, self.gateway.invite_link)

    async def go_online(self) -> None:
        familiar, life, gateway = self._familiar, self._life, self.gateway
        memory, enter = familiar.services.memory, familiar.inputs.on_next
        life.subscribe(gateway.surveys.do_action(memory.places.update))
        life.subscribe(gateway.inputs.do_action(enter))
        calls = Calls(gateway, familiar)
        life.closing.push_async_callback(calls.close)
        commands = Commands(gateway)
        commands.add_command(FamiliarCommands(self._access, enter, partial(familiar.greet, self.platform)))
        commands.add_command(MemoryCommands(memory, enter))
        commands.add_command(VoiceCommands(self._access, familiar.rooms, calls))
        life.serve(gateway.listen())
        await gateway.wait_until_ready()
        try:
            await commands.sync()
        except discord.HTTPException as error:
            log.error("Discord did not take the slash commands: %s", error)
        log.info("%s is online as %s. Use /familiar summon in a channel.", self._config.name, gateway.user)

    async def _close(self) -> None:
        await asyncio.wait([self._life.serve(self.gateway.close())], timeout=CLOSE_S)
