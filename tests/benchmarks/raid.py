"""Raid the real process, with default settings, on a loopback Twitch where it is an ordinary bot account."""

import argparse
import asyncio
import itertools
import random
import tempfile
import time
from pathlib import Path

from tests.benchmarks.reply import prose
from tests.benchmarks.tables import print_table
from tests.benchmarks.usage import memory_mb
from tests.loopback.discord import DiscordServer
from tests.loopback.model import Answer, ModelServer
from tests.loopback.process import Familiar
from tests.loopback.twitch import Account, TwitchServer

MESSAGES_PER_S = 100
ADDRESSED_SHARE = 0.05
VIEWERS = 2000
PAID_EVENTS = 20
TARGET_DELAY_S = 10
PAID_ACTS = (
    TwitchServer.sub,
    lambda twitch, who: twitch.resub(who, 7, "still here"),
    lambda twitch, who: twitch.gift(who, [Account(f"Lucky{who.id}_{n}") for n in range(10)]),
    lambda twitch, who: twitch.cheer(who, 100, "for the raven"),
)


async def flood(twitch: TwitchServer, seconds: int, seed: int) -> dict[str, float]:
    """Return when each supporter paid, by name."""
    chance, total = random.Random(seed), seconds * MESSAGES_PER_S
    viewers = [Account(f"Viewer{n}") for n in range(VIEWERS)]
    acts = dict(zip(chance.sample(range(total), PAID_EVENTS), itertools.cycle(PAID_ACTS)))
    paid_at, start = {}, time.monotonic()
    for index in range(total):
        await asyncio.sleep(start + index / MESSAGES_PER_S - time.monotonic())
        address = "Aria, " if chance.random() < ADDRESSED_SHARE else ""
        twitch.chat(chance.choice(viewers), address + prose(40, index))
        if act := acts.get(index):
            supporter = Account(f"Patron{len(paid_at):02}")
            paid_at[supporter.name] = time.monotonic()
            act(twitch, supporter)
    return paid_at


async def measure(root: Path, seconds: int, seed: int) -> dict[str, str]:
    model = ModelServer(lambda _: Answer(prose(120, len(model.calls)), first_token_s=0.4, tokens_per_s=50))
    async with DiscordServer() as discord, model, TwitchServer() as twitch:
        familiar = Familiar(root, discord, model)
        familiar.env |= twitch.env
        del familiar.env["DISCORD_TOKEN"]
        familiar.configure(twitch={"channel": twitch.broadcaster.login})
        for account, *flags in ((twitch.broadcaster,), (twitch.bot, "--bot")):
            twitch.auth.browser = account
            login = await familiar.cli("twitch", "login", *flags)
            assert login.returncode == 0, login.stderr
        async with familiar.spawn("run") as process:
            await process.logged("is on Twitch")
            flooding, memory = asyncio.create_task(flood(twitch, seconds, seed)), []
            for _ in range(6):
                await asyncio.sleep(seconds / 6)
                memory.append(memory_mb(process))
            paid_at = await flooding
            await asyncio.sleep(TARGET_DELAY_S)

    thanks = {
        name: [post.at for post in twitch.posts for _ in range(post.text.count(name))] for name in paid_at
    }
    delays = [times[0] - paid_at[name] for name, times in thanks.items() if times]
    once, calls, sent = sum(len(times) == 1 for times in thanks.values()), len(model.calls), len(twitch.posts)
    return {
        "Paid events thanked by name exactly once": f"{once} of {len(paid_at)}",
        "Never thanked": str(len(paid_at) - len(delays)),
        f"Slowest thanks (at most {TARGET_DELAY_S} s)": f"{max(delays, default=float('nan')):.1f} s",
        "Rate limits exceeded": str(len(twitch.violations)),
        "Model calls per message sent (at most 2)": f"{calls / max(sent, 1):.2f} ({calls} for {sent})",
        f"Resident memory, every {seconds / 6:g} s": f"{', '.join(f'{mb:.1f}' for mb in memory)} MB",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as root:
        figures = asyncio.run(measure(Path(root), args.seconds, args.seed))
    print_table(["Measure", "Result"], *figures.items())


if __name__ == "__main__":
    main()
