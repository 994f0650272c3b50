"""Time replies of the real process, with default settings, against loopback Discord and model servers."""

import argparse
import asyncio
import itertools
import json
import random
import statistics
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from huggingface_hub.constants import HF_HOME

from tests.benchmarks.tables import print_table
from tests.loopback.discord import Channel, DiscordServer, Message, User
from tests.loopback.model import Answer, Call, ModelServer
from tests.loopback.process import Familiar
from tests.loopback.waiting import until

ASKER, *CROWD = (User(name) for name in ("Ann", "Bob", "Cy", "Di"))
WORDS = ["the", "ledger", "dragon", "owes", "nine", "barrels", "of", "ale", "since", "winter", "and", "a"]
PARAGRAPH_CHARS = (100, 250, 250)
INTERRUPT_AFTER_S = 1.5  # the first paragraph is written but not yet posted
CHATTER_EVERY_S = 0.7

TURNS, LORE, NOTES, CHANNELS = 10_000, 200, 50, 20  # the usual

FIRST_AFTER_START = "First mention after start to first message, ms"
FIRST_MESSAGE = "Later mention to first message, ms"
CALLS = "Model calls before it"
STALE = "New message while generating: stale chunks"
CLOSED = "New message while generating: request closed after, ms"
CROWDED = f"Mention, then others post every {CHATTER_EVERY_S} s: first message, ms"

Figures = AsyncIterator[tuple[str, float]]


def prose(chars: int, seed: int) -> str:
    return " ".join(random.Random(seed).choices(WORDS, k=chars))[: chars - 1] + "."


def history(turns: int, channel: Channel) -> Iterator[dict[str, Any]]:
    start = datetime.now(UTC) - timedelta(minutes=turns)
    speakers = itertools.cycle([("user", "Ann"), ("user", "Bob"), ("assistant", "Aria")])
    for index, (role, author) in zip(range(turns), speakers, strict=False):
        time = (start + timedelta(minutes=index)).isoformat()
        yield {
            "id": f"{channel.id}-{index}",
            "role": role,
            "author": author,
            "text": prose(120, index),
            "time": time,
        }


class Bench:
    """The scenarios. All but `crowd` leave the familiar idle, ready for the next."""

    def __init__(self, discord: DiscordServer, model: ModelServer) -> None:
        self.discord = discord
        self.model = model
        model.script = self._answer

    async def mention(self, channel: Channel, row: str) -> Figures:
        question = self._mention(channel)
        post = await self._next_post(channel)
        yield row, (post.at - question.at) * 1000
        yield CALLS, sum(question.at < call.started < post.at for call in self.model.calls)
        await self._hush(channel)

    async def interruption(self, channel: Channel) -> Figures:
        self._mention(channel)
        await asyncio.sleep(INTERRUPT_AFTER_S)
        stale = self.model.calls[-1]
        correction = self.discord.say(channel, ASKER, "wait, I mean the other dragon")
        yield CLOSED, (await until(lambda: stale.ended) - correction.at) * 1000
        await until(lambda: self.model.calls[-1] is not stale)
        fresh = self._paragraphs(self.model.calls[-1])[0]
        await until(lambda: fresh in channel.posted)
        yield STALE, sum(text in self._paragraphs(stale) for text in channel.posted)
        await self._hush(channel)

    async def crowd(self, channel: Channel) -> Figures:
        async def chatter() -> None:
            for person in itertools.cycle(CROWD):
                await asyncio.sleep(CHATTER_EVERY_S)
                self.discord.say(channel, person, "so anyway")

        question = self._mention(channel)
        chatting = asyncio.create_task(chatter())
        try:
            yield CROWDED, ((await self._next_post(channel)).at - question.at) * 1000
        finally:
            chatting.cancel()

    def _mention(self, channel: Channel) -> Message:
        return self.discord.say(channel, ASKER, f"{self.discord.bot.mention} what does the dragon owe?")

    async def _next_post(self, channel: Channel) -> Message:
        return await channel.post(len(channel.posts) + 1)

    async def _hush(self, channel: Channel) -> None:
        """Cut the reply short with a remark that the familiar decides not to answer."""
        remark = self.discord.say(channel, CROWD[0], "never mind")
        await until(lambda: self.model.calls[-1].started > remark.at and self.model.calls[-1].ended)

    def _paragraphs(self, call: Call) -> list[str]:
        """Different for every call, so that a posted chunk shows which call wrote it."""
        return [prose(chars, seed=self.model.calls.index(call)) for chars in PARAGRAPH_CHARS]

    def _answer(self, call: Call) -> Answer:
        text = "NO" if call.model == "judge" else "\n\n".join(self._paragraphs(call))
        return Answer(text, first_token_s=0.4, tokens_per_s=50)


async def furnish(familiar: Familiar, discord: DiscordServer, scale: int) -> Channel:
    """Give the familiar so many times the usual of everything. None of it is indexed yet."""
    channel, *_ = [familiar.summon(discord.add_channel()) for _ in range(max(1, CHANNELS * scale))]
    if scale:
        await familiar.import_history(channel, list(history(TURNS * scale, channel)))
        for number in range(NOTES * scale):
            familiar.write(f"memory/notes/{number}.md", prose(2000, number))
        keys = (["dragon"] if number < 3 else [f"place{number}"] for number in range(LORE * scale))
        book = [{"keys": each, "content": prose(400, number)} for number, each in enumerate(keys)]
        familiar.write("lore/world.json", json.dumps({"entries": book}))
    return channel


async def run_once(root: Path, scale: int) -> Figures:
    """Start a fresh process and play every scenario."""
    async with DiscordServer() as discord, ModelServer() as model:
        bench, familiar = Bench(discord, model), Familiar(root, discord, model)
        familiar.env["HF_HOME"] = HF_HOME
        familiar.configure(llm={"decision": {"model": "judge"}})
        channel = await furnish(familiar, discord, scale)
        async with familiar.running():
            for scenario in (
                bench.mention(channel, FIRST_AFTER_START),
                bench.mention(channel, FIRST_MESSAGE),
                bench.interruption(channel),
                bench.crowd(channel),
            ):
                async for figure in scenario:
                    yield figure


async def measure(runs: int, scale: int) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as root:
            async for row, value in run_once(Path(root), scale):
                samples[row].append(value)
    return samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="processes started for each scale")
    parser.add_argument("--scales", type=int, nargs="+", default=[0, 1, 10], help="times the usual data")
    args = parser.parse_args()
    columns = [asyncio.run(measure(args.runs, scale)) for scale in args.scales]
    print_table(
        ["Median / worst", *(f"{scale} x the usual" if scale else "Empty" for scale in args.scales)],
        *(
            [row, *(f"{statistics.median(each[row]):,.0f} / {max(each[row]):,.0f}" for each in columns)]
            for row in columns[0]
        ),
    )


if __name__ == "__main__":
    main()
