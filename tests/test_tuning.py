"""Garbage is still collected, with the collector's own triggers set aside."""

import asyncio
import gc
import weakref

from flows.tuning import TIDY_OBJECTS, keep_heap_tidy, with_roomy_stack
from tests.loopback.waiting import until


class Cycle:
    def __init__(self):
        self.itself = self


async def test_garbage_is_collected_at_a_quiet_moment():
    thresholds, tidying = gc.get_threshold(), asyncio.create_task(keep_heap_tidy())
    try:
        await asyncio.sleep(0)
        first, *_ = [weakref.ref(Cycle()) for _ in range(TIDY_OBJECTS)]
        assert first() is not None
        await until(lambda: first() is None)
    finally:
        tidying.cancel()
        gc.unfreeze()
        gc.set_threshold(*thresholds)


def test_the_roomy_stack_runs_its_call():
    calls = []
    with_roomy_stack(lambda: calls.append("made"))
    assert calls == ["made"]
