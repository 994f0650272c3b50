"""What people do: write on Discord and Twitch, and speak in a call, often over the familiar's replies."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress
from random import Random

from tests.loopback.discord import Channel, User
from tests.loopback.discord.speaker import RATE
from tests.loopback.twitch import Account
from tests.loopback.waiting import until
from tests.soak.scene import CONCURRENCY, PART_MARK, Scene
from tests.voices import spoken

MEMBERS = [User(name) for name in ("Ann", "Bob", "Cat")]
VIEWERS = [Account(f"Viewer{number}") for number in range(30)]
ASK_EVERY_S = 5
ASKS = 12


def utterance() -> bytes:
    return spoken("How is the weather?", RATE)


async def write(scene: Scene, channel: Channel, chance: Random) -> None:
    while True:
        mark, address = scene.mark(), chance.choice(["Aria, ", "Aria, ", ""])
        message = scene.discord.say(channel, chance.choice(MEMBERS), f"{address}{mark} is what I write.")
        await asyncio.sleep(chance.expovariate(1 / 0.4))
        if (whim := chance.random()) < 0.05:
            scene.withdrawn.add(mark)
            scene.discord.delete(message)
        elif whim < 0.1:
            scene.withdrawn.add(mark)
            scene.discord.edit(message, f"Aria, {scene.mark()} is what I meant.")


async def chat(scene: Scene, chance: Random) -> None:
    while True:
        mark, viewer = scene.mark(), chance.choice(VIEWERS)
        message_id = scene.twitch.chat(viewer, f"{chance.choice(['Aria, ', '', ''])}{mark} is what I type.")
        await asyncio.sleep(chance.expovariate(1 / 0.2))
        if (whim := chance.random()) < 0.05:
            scene.withdrawn.add(mark)
            scene.twitch.delete(message_id)
        elif whim < 0.07:
            scene.twitch.cheer(viewer, 100)


async def talk(scene: Scene, chance: Random) -> None:
    while True:
        await _say(scene)
        await asyncio.sleep(chance.uniform(1, 4))


async def open_call(scene: Scene) -> None:
    """A new one for each process, since a killed one may leave the old call's group half changed."""
    scene.heard()
    scene.call = scene.voice.add_call()
    scene.speaker = await scene.call.join(MEMBERS[0])
    await scene.discord.command(scene.call.channel, MEMBERS[0], "/voice join")
    await scene.call.connection()


async def unanswered(scene: Scene) -> list[str]:
    """Address the familiar everywhere, again if need be, and return where it stayed silent."""

    async def is_answered(ask: Callable[[], object], parts: Callable[[], list[str]]) -> bool:
        known = set(scene.answers)
        for _ in range(ASKS):
            if asyncio.iscoroutine(saying := ask()):
                await saying
            with suppress(TimeoutError):
                return await until(lambda: set(PART_MARK.findall(" ".join(parts()))) - known, ASK_EVERY_S)
        return False

    twitch = scene.twitch
    places = {
        "the call": is_answered(lambda: _say(scene), scene.heard),
        "Twitch": is_answered(
            lambda: twitch.chat(VIEWERS[0], _question(scene)),
            lambda: [post.text for post in twitch.posts[-1:]],
        ),
    }
    for channel in scene.channels:
        places[f"channel {channel.id}"] = is_answered(
            lambda channel=channel: scene.discord.say(channel, MEMBERS[0], _question(scene)),
            lambda channel=channel: [post.text for post in channel.posts[-1:]],
        )
    answered = await asyncio.gather(*places.values())
    return [place for place, answer in zip(places, answered, strict=True) if not answer]


async def lost_places(scene: Scene) -> list[str]:
    """Freeze the model and ask in every channel, to see that each of its places can still be filled."""

    def is_full() -> bool:
        lasting = (call for call in scene.model.calls if call.started < time.monotonic() - 0.2)
        return sum(not call.ended for call in lasting) >= CONCURRENCY

    scene.weather = "frozen"
    try:
        for _ in range(ASKS):
            for channel in scene.channels:
                scene.discord.say(channel, MEMBERS[0], _question(scene))
            with suppress(TimeoutError):
                await until(is_full, ASK_EVERY_S)
                return []
        return [f"the model never has {CONCURRENCY} calls at once"]
    finally:
        scene.weather = "calm"


def _question(scene: Scene) -> str:
    return f"Aria, {scene.mark()} is what I ask."


async def _say(scene: Scene) -> None:
    if not (scene.call.bot and scene.call.bot.is_ready):  # it gives up on a call that keeps dropping
        with suppress(TimeoutError):
            await scene.discord.command(scene.call.channel, MEMBERS[0], "/voice join", patience_s=ASK_EVERY_S)
    await scene.speaker.say(utterance())
