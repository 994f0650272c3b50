"""`familiar run`"""

import asyncio
import logging
from argparse import Namespace
from collections.abc import Awaitable

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.discord.bot import Bot
from flows.familiar import Familiar
from flows.life import Life, live
from flows.twitch.client import open_twitch
from flows.twitch.cohost import CoHost
from operators.errors import FamiliarError
from operators.messages import Channel
from sinks.terminal import TerminalPlatform

log = logging.getLogger("familiar")


def run(_: Namespace) -> None:
    environment = Environment.load()
    config = Config(Home.find(environment).require())
    streams = config.settings.twitch.channel is not None
    token = None if streams and not environment.discord_token else environment.require_discord_token()

    async def main(life: Life) -> None:
        familiar = await Familiar.open(life, environment, config, starter_fallback=False)
        twitch = await open_twitch(life, environment, config) if streams else None
        bot = Bot(familiar) if token else None
        if bot and token:
            await bot.sign_in(token)
        await familiar.wake(Channel(""))
        outbox = familiar.converse(bot.platform if bot else TerminalPlatform(""))
        if twitch:
            cohost = CoHost(familiar.services, twitch, outbox, familiar.rooms.is_open)
            familiar.routes.append(cohost.medium)
            cohost.start(life, twitch.events, familiar.events, familiar.inputs.on_next)
            life.background(_outliving(twitch.serve()) if bot else twitch.serve())
        if bot:
            await bot.go_online()
        await life.stopping.wait()

    asyncio.run(live(main))


async def _outliving(twitch: Awaitable[None]) -> None:
    """Keep Discord going when only the operator can mend Twitch."""
    try:
        await twitch
    except FamiliarError as error:
        log.error("Twitch is off until the next start: %s", error)
    await asyncio.Event().wait()
