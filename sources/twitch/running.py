"""Keep work going: through outages, and side by side."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator
from typing import TypeVar

import reactivex as rx

from operators.bridge import LoopScheduler, from_call
from sources.twitch.wire import Outage

T = TypeVar("T")

FIRST_WAIT_S = 0.25
LONGEST_WAIT_S = 30.0
STEADY_S = 15.0  # an attempt that lasted this long was no part of the same outage

log = logging.getLogger("familiar")


def waits_s() -> Iterator[float]:
    wait_s = FIRST_WAIT_S
    while True:
        yield wait_s
        wait_s = min(2 * wait_s, LONGEST_WAIT_S)


async def wait_out(outage: Outage, wait_s: float) -> None:
    log.warning("%s Trying again in %.1f s.", f"{outage}".rstrip(".") + ".", wait_s)
    await asyncio.sleep(wait_s)


async def persist(attempt: Callable[[], Awaitable[T]]) -> T:
    """Try until there is no Outage, ever more slowly."""
    clock, waits = asyncio.get_running_loop().time, waits_s()
    while True:
        began_s = clock()
        try:
            return await attempt()
        except Outage as outage:
            if clock() - began_s > STEADY_S:
                waits = waits_s()
            await wait_out(outage, next(waits))


async def together(scheduler: LoopScheduler, *calls: Callable[[], Awaitable[None]]) -> None:
    """Run all to their end. The first error cancels the others, and is raised."""
    await scheduler.last(rx.merge(*map(from_call, calls)))
