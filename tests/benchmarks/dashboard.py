"""CPU time per reply of the real process, with the dashboard closed and open. Linux only."""

import argparse
import asyncio
import statistics
import tempfile
from pathlib import Path

from tests.loopback.model import Answer
from tests.loopback.stage import staged
from tests.test_dashboard import links
from tests.test_dashboard_browser import browser

REPLY = Answer("The ledger says you owe three coppers, and the ledger is never wrong.", 0.1, 100)
PAUSE_S = 0.3  # so that few replies share a batch of events


def cpu_s(pid):
    """Of all its threads."""
    return (
        sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


async def measure(root, pairs, replies):
    async with staged(root) as stage, stage.familiar.running() as process, browser(root / "browser") as page:
        stage.will_say(REPLY)

        async def block(is_open):
            await page.call("Page.navigate", url=str(links(process)[0]) if is_open else "about:blank")
            await (page.shows("#link", "live") if is_open else page.until("!document.title"))
            channel = stage.channel()
            await stage.ask(channel)
            await asyncio.sleep(PAUSE_S)
            before = cpu_s(process.child.pid)
            for number in range(replies):
                await stage.ask(channel, f"Aria, what do I owe for round {number}?")
                await asyncio.sleep(PAUSE_S)
            return (cpu_s(process.child.pid) - before) / replies * 1000

        await block(True)  # warms up
        for pair in range(pairs):
            yield {is_open: await block(is_open) for is_open in ((False, True), (True, False))[pair % 2]}


async def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=10, help="of blocks, one closed and one open")
    parser.add_argument("--replies", type=int, default=8, help="in a block")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as root:
        pairs = [pair async for pair in measure(Path(root), arguments.pairs, arguments.replies)]
    closed, opened = (statistics.mean(pair[is_open] for pair in pairs) for is_open in (False, True))
    error = statistics.stdev(pair[True] - pair[False] for pair in pairs) / len(pairs) ** 0.5
    print(f"CPU per reply: {closed:.2f} ms closed, {opened:.2f} ms open")
    print(f"{opened / closed - 1:+.1%}, with a standard error of {error / closed:.1%}")


if __name__ == "__main__":
    asyncio.run(main())
