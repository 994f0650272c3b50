"""The adjustments that fit the process to bursts."""

import asyncio
import gc
import weakref

import pytest

from flows.tuning import TIDY_OBJECTS, keep_heap_tidy, make_room_for_sockets, with_roomy_stack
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


def test_a_low_limit_on_open_files_is_raised():
    resource = pytest.importorskip("resource")
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    try:
        resource.setrlimit(resource.RLIMIT_NOFILE, (256, before[1]))
        make_room_for_sockets()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] >= 1024
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, before)


def test_the_roomy_stack_runs_its_call():
    calls = []
    with_roomy_stack(lambda: calls.append("made"))
    assert calls == ["made"]
