"""What goes wrong outside the model. Each fault is over, or used up, soon after it strikes."""

import asyncio
import resource
from contextlib import suppress
from random import Random

from aiohttp import web

from tests.loopback.discord import Fault
from tests.loopback.process import Process
from tests.soak.scene import Scene

EVERY_S = 0.3
SPELL_S = 0.5  # for which a speech service refuses
REST_FAULTS = (
    {"status": 429},
    {"status": 429, "is_global": True},
    {"status": 503},
    {"status": 503, "lands": True},
    {"reset": True},
    {"reset": True, "lands": True},
    {"delay_s": 0.5, "lands": True},
)


async def spoil_the_network(scene: Scene, chance: Random) -> None:
    """Deal the faults like cards, so that a short run meets every kind."""
    deck = [*[discord_request] * 8, *[twitch_request] * 2, gateway, twitch_socket, speech, transcription]
    try:
        while True:
            for fault in chance.sample(deck, len(deck)):
                scene.faults[fault(scene, chance)] += 1
                await asyncio.sleep(chance.uniform(0, 2 * EVERY_S))
    finally:
        scene.discord.rest.faults.clear()
        scene.twitch.fail_next.clear()


async def drop_the_call(scene: Scene, chance: Random) -> None:
    while True:
        await asyncio.sleep(chance.uniform(2, 4))
        if (bot := scene.call.bot) and bot.is_ready and bot.request.transport:
            scene.faults["voice socket dropped"] += 1
            await scene.call.drop()
        await asyncio.sleep(chance.uniform(10, 30))


async def end_the_session(scene: Scene, chance: Random) -> None:
    """Rarely, since discord.py waits five seconds before it begins another."""
    while True:
        await asyncio.sleep(chance.uniform(15, 90))
        scene.faults["gateway session ended"] += 1
        scene.discord.gateway.disconnect(resumable=False)


async def fill_the_disk(scene: Scene, process: Process, chance: Random) -> None:
    """Fail every write past some offset, the log's too. One that is not 0 also tears a write in two."""
    usual, most = resource.getrlimit(resource.RLIMIT_FSIZE)

    def limit_files(size: int) -> None:
        with suppress(ProcessLookupError):
            resource.prlimit(process.child.pid, resource.RLIMIT_FSIZE, (size, most))

    while True:
        await asyncio.sleep(chance.uniform(0.5, 4))
        scene.faults["disk full"] += 1
        limit_files(chance.choice([0, chance.randrange(2**20)]))
        try:
            await asyncio.sleep(chance.uniform(0.1, 1))
        finally:
            limit_files(usual)


def discord_request(scene: Scene, chance: Random) -> str:
    fault, action = Fault(**chance.choice(REST_FAULTS)), chance.choice(["send", "send", "typing"])
    scene.discord.inject(action, chance.choice(scene.channels), fault)
    return f"Discord {fault.status or ('reset' if fault.reset else 'slow')}"


def gateway(scene: Scene, chance: Random) -> str:
    if chance.random() < 0.5:
        scene.discord.gateway.disconnect()
    else:
        scene.discord.gateway.cut()
    return "gateway dropped"


def twitch_request(scene: Scene, chance: Random) -> str:
    scene.twitch.fail_next.append(status := chance.choice([429, 500, 503]))
    return f"Twitch {status}"


def twitch_socket(scene: Scene, chance: Random) -> str:
    eventsub = scene.twitch.eventsub
    eventsub.copies = chance.choice([1, 2])
    chance.choice([eventsub.drop, eventsub.ask_to_reconnect, eventsub.ask_to_reconnect])()
    return "Twitch socket dropped"


def speech(scene: Scene, chance: Random) -> str:
    scene.speech.instead = web.Response(status=chance.choice([429, 503]))
    asyncio.get_running_loop().call_later(SPELL_S, setattr, scene.speech, "instead", None)
    return "speech refused"


def transcription(scene: Scene, chance: Random) -> str:
    scene.ears.status = chance.choice([429, 503])
    asyncio.get_running_loop().call_later(SPELL_S, setattr, scene.ears, "status", 200)
    return "transcription refused"
