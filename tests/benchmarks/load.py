"""Mention the familiar in hundreds of channels at once, beside a minimal bot; and time its start. Linux only."""

import argparse
import asyncio
import gc
import subprocess
import sys
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
from huggingface_hub.constants import HF_HOME

from tests.benchmarks.reply import prose
from tests.benchmarks.tables import print_table
from tests.benchmarks.usage import cpu_ms, memory_mb
from tests.loopback.discord import DiscordServer, User
from tests.loopback.discord.limits import Limits
from tests.loopback.model import Answer, ModelServer
from tests.loopback.process import Familiar
from tests.loopback.waiting import until

REPLY = Answer(prose(604, 0), first_token_s=0.4, tokens_per_s=50)
MODEL_S = 3.4
WARM_UP_S = 3  # for the embedding model to load
PATIENCE_S = 120


class Minimal(Familiar):
    def __init__(self, root, discord, model):
        super().__init__(root, discord, model)
        self._launcher = [sys.executable, "-m", "tests.benchmarks.minimal", discord.url]


SYSTEMS = {"Ours": Familiar, "Minimal bot": Minimal}


@asynccontextmanager
async def set_up(system):
    with TemporaryDirectory() as root:
        async with DiscordServer() as discord, ModelServer(lambda _: REPLY) as model:
            familiar = system(Path(root), discord, model)
            familiar.env["HF_HOME"] = HF_HOME
            familiar.configure(typing_simulation={"enabled": False})
            yield familiar, discord, model


async def burst(system, size, limits=None):
    """The first thing that a fresh process is asked. Each channel has its own person and question."""
    async with set_up(system) as (familiar, discord, model):
        channels = [familiar.summon(discord.add_channel()) for _ in range(size)]
        async with familiar.running() as process:
            await asyncio.sleep(WARM_UP_S)
            gc.freeze()  # so that the stand-ins do not pause
            discord.rest.limits, cpu_before = limits, cpu_ms(process)
            for number, channel in enumerate(channels):
                question = f"{discord.bot.mention} what about {prose(40, number)}"
                discord.say(channel, User(f"Guest{number}"), question)
            give_up = time.monotonic() + PATIENCE_S
            while not all(channel.posts for channel in channels) and time.monotonic() < give_up:  # noqa: ASYNC110
                await asyncio.sleep(0.25)
            await asyncio.sleep(0.25)
            answered = [channel for channel in channels if channel.posted == [REPLY.text]]
            added = [channel.posts[0].at - channel.messages[0].at - MODEL_S for channel in answered]
            return {
                "answered": len(answered),
                "model": np.percentile([call.ended - call.started for call in model.calls if call.ended], 99),
                "p50": np.percentile(added, 50),
                "p99": np.percentile(added, 99),
                "cpu": (cpu_ms(process) - cpu_before) / size,
                "memory": memory_mb(process, "VmHWM"),
                "without recall": process.stderr.count("provider recall"),
                "typing": sum(len(channel.typing_at) for channel in channels),
                "refused": len(limits.refused) if limits else 0,
            }


async def medians(runs, measure):
    results = [await measure() for _ in range(runs)]
    return {key: median(result[key] for result in results) for key in results[0]}


async def start(system):
    async with set_up(system) as (familiar, discord, _):
        began = time.monotonic()
        async with familiar.spawn("run"):
            await until(lambda: discord.gateway.identifies)
            return {"gateway": time.monotonic() - began}


def help_s():
    began = time.monotonic()
    subprocess.run([Path(sys.executable).with_name("familiar"), "--help"], check=True, capture_output=True)
    return time.monotonic() - began


async def main(sizes, runs):
    rows = []
    for size in sizes:
        for name, system in SYSTEMS.items():
            got = await medians(runs, lambda: burst(system, size))  # noqa: B023
            rows.append(
                [
                    f"{name}, {size} channels",
                    f"{got['model']:.2f} s",
                    f"{got['p50']:.2f} / {got['p99']:.2f} s ({got['p99'] / MODEL_S:.0%})",
                    f"{got['cpu']:.1f} ms",
                    f"{got['memory']:.0f} MB",
                    f"{got['answered']:.0f}",
                    f"{size - got['without recall']:.0f}" if system is Familiar else "",
                ]
            )
    head = ["Model's own p99", "Added, p50 / p99", "CPU a reply", "Peak memory", "Answered", "With recall"]
    print_table(["No rate limit", *head], *rows)

    rows = []
    for name, system in SYSTEMS.items():
        got = await burst(system, sizes[-1], Limits())
        rows.append([name, got["answered"], f"{got['p99']:.1f} s", got["refused"], got["typing"]])
    print_table(
        [f"Rate limits, {sizes[-1]} channels", "Answered", "Added, p99", "429s", "Typing calls"], *rows
    )

    starts = [await medians(2 * runs + 1, lambda: start(system)) for system in SYSTEMS.values()]  # noqa: B023
    print_table(
        ["Start", *SYSTEMS],
        ["To the gateway's handshake", *(f"{each['gateway']:.2f} s" for each in starts)],
        ["`familiar --help`", f"{median(help_s() for _ in range(5)):.2f} s", ""],
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--channels", type=int, nargs="+", default=[200, 500])
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    asyncio.run(main(arguments.channels, arguments.runs))
