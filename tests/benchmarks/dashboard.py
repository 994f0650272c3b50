"""CPU time per reply of two real processes that answer by turns, one with its dashboard open. Linux only."""

import argparse
import asyncio
import statistics
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from tests.benchmarks.tables import print_table
from tests.benchmarks.usage import cpu_ms
from tests.loopback.model import Answer
from tests.loopback.stage import staged
from tests.test_dashboard import links
from tests.test_dashboard_browser import browser

REPLY = Answer("The ledger says you owe three coppers, and the ledger is never wrong.", 0.1, 100)
SETTLE_S = 1.0


async def block(page, unwatched, watched, replies):
    """The CPU time per reply of each, with whatever it did in between."""
    await page.call("Page.navigate", url=str(links(watched[1])[0]))
    await page.shows("#link", "live")
    stages, processes = zip(unwatched, watched, strict=True)
    channels = {stage: stage.channel() for stage in stages}

    async def talk(rounds):
        for number in range(rounds):
            for stage, channel in channels.items():
                await stage.ask(channel, f"Aria, what do I owe for round {number}?")
        await asyncio.sleep(SETTLE_S)
        return list(map(cpu_ms, processes))

    before, after = await talk(1), await talk(replies)
    await page.shows("#lanes", REPLY.text)
    return [(end - start) / replies for start, end in zip(before, after, strict=True)]


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--swaps", type=int, default=5, help="how often each process is the watched one")
    parser.add_argument("--replies", type=int, default=20, help="from each process between swaps")
    arguments = parser.parse_args()
    async with AsyncExitStack() as stack:
        root = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        pair = []
        for name in "ab":
            stage = await stack.enter_async_context(staged(root / name))
            stage.will_say(REPLY)
            pair.append((stage, await stack.enter_async_context(stage.familiar.running())))
        page = await stack.enter_async_context(browser(root / "browser"))
        await block(page, *pair, 5)  # warms up
        blocks = [
            await block(page, *order, arguments.replies) for order in [pair[::-1], pair] * arguments.swaps
        ]
    closed, opened = map(statistics.mean, zip(*blocks, strict=True))
    error = statistics.stdev(watched - unwatched for unwatched, watched in blocks) / len(blocks) ** 0.5
    print_table(
        ["CPU a reply, closed", "Open", "Difference", "Its standard error"],
        [f"{closed:.2f} ms", f"{opened:.2f} ms", f"{opened / closed - 1:+.1%}", f"{error / closed:.1%}"],
    )


if __name__ == "__main__":
    asyncio.run(main())
