"""`familiar run`"""

import asyncio
import logging
from argparse import Namespace
from functools import partial

import discord

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.discord.access import Access
from flows.discord.calls import Calls
from flows.discord.familiar_commands import FamiliarCommands
from flows.discord.memory_commands import MemoryCommands
from flows.discord.replies import Commands
from flows.discord.voice_commands import VoiceCommands
from flows.familiar import Familiar
from flows.life import Life, live
from operators.messages import Channel
from sinks.discord import DiscordPlatform
from sources.discord.client import Gateway

CLOSE_S = 1.0

log = logging.getLogger("familiar")


def run(_: Namespace) -> None:
    environment = Environment.load()
    config = Config(Home.find(environment).require())
    token = environment.require_discord_token()

    async def main(life: Life) -> None:
        familiar = await Familiar.open(life, environment, config, starter_fallback=False)
        access = Access(config, lambda: gateway.owner_ids)
        gateway: Gateway = Gateway(access.listens)
        life.closing.push_async_callback(_close, gateway, life)
        await gateway.sign_in(token)
        log.info("To add %s to a server, open %s", config.name, gateway.invite_link)
        await familiar.wake(Channel(""))
        memory, platform = familiar.services.memory, DiscordPlatform(gateway, life.scheduler)
        life.subscribe(gateway.surveys.do_action(memory.places.update))
        familiar.converse(gateway.inputs, platform)
        calls = Calls(gateway, familiar)
        life.closing.push_async_callback(calls.close)
        commands = Commands(gateway)
        commands.add_command(
            FamiliarCommands(access, gateway.inputs.on_next, partial(familiar.greet, platform))
        )
        commands.add_command(MemoryCommands(memory, gateway.inputs.on_next))
        commands.add_command(VoiceCommands(access, familiar.rooms, calls))
        life.serve(gateway.listen())
        await gateway.wait_until_ready()
        try:
            await commands.sync()
        except discord.HTTPException as error:
            log.error("Discord did not take the slash commands: %s", error)
        log.info("%s is online as %s. Use /familiar summon in a channel.", config.name, gateway.user)
        await life.stopping.wait()

    asyncio.run(live(main))


async def _close(gateway: Gateway, life: Life) -> None:
    await asyncio.wait([life.serve(gateway.close())], timeout=CLOSE_S)
