"""Fit the process to bursts of hundreds of turns."""

import asyncio
import gc
import sys
import time
from collections.abc import Callable

TIDY_OBJECTS = 50_000  # so many new ones are collected at the next quiet moment
MAX_NEW_OBJECTS = 1_000_000  # and so many at once, quiet or not
GLANCE_S = 0.05
STACK_SLOTS = 2**15
SOCKETS = 4096  # a turn holds two, and a system may allow only 256 unless asked


def make_room_for_sockets() -> None:
    if sys.platform != "win32":
        import resource

        allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
        room = SOCKETS if most == resource.RLIM_INFINITY else min(SOCKETS, most)
        if 0 <= allowed < room:
            resource.setrlimit(resource.RLIMIT_NOFILE, (room, most))


async def keep_heap_tidy() -> None:
    """Collect garbage between bursts and not during them. Start it once everything is loaded."""
    gc.freeze()
    gc.set_threshold(MAX_NEW_OBJECTS, 1, 1)
    while True:
        await asyncio.sleep(1)
        if gc.get_count()[0] > TIDY_OBJECTS and await _is_quiet():
            gc.collect()


def with_roomy_stack(call: Callable[[], None]) -> None:
    """CPython maps and unmaps memory at each 16 KiB of frames, a depth that Rx crosses 15 times a turn.

    A frame of just over a power of two makes it map twice that, once, and the calls below use the rest.
    """

    def large_frame() -> None:
        call()

    large_frame.__code__ = large_frame.__code__.replace(co_stacksize=STACK_SLOTS)
    large_frame()


async def _is_quiet() -> bool:
    before_s = time.thread_time()
    await asyncio.sleep(GLANCE_S)
    return time.thread_time() - before_s < GLANCE_S / 5
