"""`familiar run`"""

import asyncio
import logging
import math
from argparse import Namespace
from collections.abc import Awaitable, Iterator
from functools import partial

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.dashboard import Health, open_dashboard
from flows.discord.bot import Bot
from flows.familiar import Familiar
from flows.life import Life, live
from flows.tuning import keep_heap_tidy, make_room_for_sockets, with_roomy_stack
from flows.twitch.client import Twitch, open_twitch
from flows.twitch.cohost import CoHost
from operators.errors import FamiliarError
from operators.messages import Channel
from sinks.terminal import TerminalPlatform
from sources.discord.messages import channel_from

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
        if config.settings.dashboard.enabled:
            await open_dashboard(familiar, partial(_health, familiar, bot, twitch), partial(_locate, bot))
        outbox = familiar.converse(bot.platform if bot else TerminalPlatform(""))
        if twitch:
            cohost = CoHost(familiar.services, twitch, outbox, familiar.rooms.is_open)
            familiar.routes.append(cohost.medium)
            cohost.start(life, twitch.events, familiar.events, familiar.inputs.on_next)
            life.background(_outliving(twitch.serve()) if bot else twitch.serve())
        if bot:
            await bot.go_online()
        life.background(keep_heap_tidy())
        await life.stopping.wait()

    make_room_for_sockets()
    with_roomy_stack(lambda: asyncio.run(live(main)))


def _health(familiar: Familiar, bot: Bot | None, twitch: Twitch | None) -> Iterator[Health]:
    if bot:
        gateway = bot.gateway
        if gateway.is_ready() and gateway.ws and gateway.ws.open:
            delay = f"{gateway.latency * 1000:.0f} ms" if math.isfinite(gateway.latency) else "connected"
            yield Health("Discord", "ok", delay)
        else:
            yield Health("Discord", "down", "connecting")
        calls = sum(familiar.rooms.is_open(str(channel.id)) for channel in gateway.get_all_channels())
        yield Health("voice", "ok", f"calls: {calls}") if calls else Health("voice", "idle", "no call")
    if twitch:
        yield Health("Twitch", "ok" if twitch.health() == "connected" else "down", twitch.health())


def _locate(bot: Bot | None, channel_id: str) -> tuple[Channel, str]:
    found = bot.gateway.get_channel(int(channel_id)) if bot and channel_id.isdecimal() else None
    if found is None:
        return Channel(channel_id), channel_id
    return channel_from(found), f"#{getattr(found, 'name', None) or channel_id}"


async def _outliving(twitch: Awaitable[None]) -> None:
    """Keep Discord going when only the operator can mend Twitch."""
    try:
        await twitch
    except FamiliarError as error:
        log.error("Twitch is off until the next start: %s", error)
    await asyncio.Event().wait()
