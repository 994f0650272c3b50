"""Time replies of the real process, with default settings, against loopback Discord and model servers."""

import argparse
import asyncio
import itertools
import random
import statistics
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from tests.loopback.discord import Channel, DiscordServer, Message, User
from tests.loopback.model import Answer, Call, ModelServer
from tests.loopback.process import Familiar
from tests.loopback.waiting import until

ASKER, *CROWD = (User(name) for name in ("Ann", "Bob", "Cy", "Di"))
WORDS = ["the", "ledger", "dragon", "owes", "nine", "barrels", "of", "ale", "since", "winter", "and", "a"]
PARAGRAPH_CHARS = (100, 250, 250)
INTERRUPT_AFTER_S = 1.5  # the first paragraph is written but not yet posted
CHATTER_EVERY_S = 0.7

FIRST_AFTER_START = "First mention after start to first message (floor 2500 ms)"
FIRST_MESSAGE = "Later mention to first message (floor 2500 ms)"
CALLS = "Model calls before the first message"
STALE = "New message while generating: stale chunks"
CLOSED = "New message while generating: request closed after"
CROWDED = f"Mention, then others chat every {CHATTER_EVERY_S} s: first message"
TARGETS = {
    FIRST_AFTER_START: (2600, " ms"),
    FIRST_MESSAGE: (2600, " ms"),
    CALLS: (1, ""),
    STALE: (0, ""),
    CLOSED: (250, " ms"),
    CROWDED: (6000, " ms"),
}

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


async def run_once(root: Path, turns: int) -> Figures:
    """Start a fresh process and play every scenario in a channel that holds so many turns."""
    async with DiscordServer() as discord, ModelServer() as model:
        bench, familiar = Bench(discord, model), Familiar(root, discord, model)
        familiar.configure(llm={"decision": {"model": "judge"}})
        channel = familiar.summon(discord.add_channel())
        if turns:
            await familiar.import_history(channel, list(history(turns, channel)))
        async with familiar.running():
            for scenario in (
                bench.mention(channel, FIRST_AFTER_START),
                bench.mention(channel, FIRST_MESSAGE),
                bench.interruption(channel),
                bench.crowd(channel),
            ):
                async for figure in scenario:
                    yield figure


async def measure(runs: int, turns: int) -> dict[str, list[float]]:
    samples = defaultdict(list)
    for _ in range(runs):
        with tempfile.TemporaryDirectory() as root:
            async for row, value in run_once(Path(root), turns):
                samples[row].append(value)
    return samples


def table(columns: dict[int, dict[str, list[float]]]) -> str:
    rows = [["Median / worst", "At most", *(f"{turns:,} turns of history" for turns in columns)]]
    rows.append(["---"] * len(rows[0]))
    for row, (target, unit) in TARGETS.items():
        cells = (
            f"{statistics.median(each[row]):.0f} / {max(each[row]):.0f}{unit}" for each in columns.values()
        )
        rows.append([row, f"{target}{unit}", *cells])
    return "\n".join(f"| {' | '.join(cells)} |" for cells in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5, help="processes started for each size of history")
    parser.add_argument("--history", type=int, nargs="+", default=[0, 10_000], metavar="TURNS")
    args = parser.parse_args()
    print(table({turns: asyncio.run(measure(args.runs, turns)) for turns in args.history}))


if __name__ == "__main__":
    main()
