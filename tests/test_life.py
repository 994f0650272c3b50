"""The process ends in order."""

import asyncio

import pytest

from flows.life import live


async def test_a_crashed_service_closes_the_rest_in_order_and_leaves_no_task():
    closed = []

    async def crash():
        raise ZeroDivisionError

    async def drain():
        await asyncio.sleep(0)
        closed.append("outbox")

    async def main(life):
        life.closing.callback(closed.append, "store")
        life.closing.push_async_callback(drain)
        life.serve(asyncio.Event().wait())
        life.serve(crash())
        await asyncio.Event().wait()

    with pytest.raises(ZeroDivisionError):
        await live(main)
    assert closed == ["outbox", "store"]
    assert asyncio.all_tasks() == {asyncio.current_task()}
