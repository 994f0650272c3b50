"""Keeping to Discord's rate limits."""

import asyncio
from types import SimpleNamespace

import looptime

from sinks.throttle import REQUESTS, SPARE, Throttle
from tests.loopback.discord.limits import Limits
from tests.loopback.stage import ANN

CHANNELS = 130
ASKED = SimpleNamespace(headers={"Authorization": "Bot token"})
REFUSED = SimpleNamespace(response=SimpleNamespace(headers={"X-RateLimit-Scope": "global"}))


async def test_a_burst_is_answered_everywhere_and_typing_gives_way(offline):
    stage, rest = offline, offline.discord.rest
    channels = [stage.familiar.summon(stage.discord.add_channel()) for _ in range(CHANNELS)]
    async with stage.familiar.running() as process:
        rest.limits = Limits()
        for channel in channels:
            stage.discord.say(channel, ANN, "Aria, hello?")
        for channel in channels:
            await channel.post(1)

    assert [channel.posted for channel in channels] == [["Hello."]] * CHANNELS
    assert sum(len(channel.typing_at) for channel in channels) <= 2 * SPARE
    assert "ERROR" not in process.stderr


def test_requests_go_freely_until_discord_objects_and_then_in_order_within_its_limit():
    async def act():
        throttle, now = Throttle(), asyncio.get_running_loop().time
        throttle.trace.freeze()

        async def request(asked=ASKED):
            await throttle.trace.on_request_start.send(None, None, asked)
            return now()

        assert throttle.has_spare(SPARE - 1)
        assert not throttle.has_spare(SPARE)
        free = await asyncio.gather(*(request() for _ in range(2 * REQUESTS)))
        assert set(free) == {now()}
        assert not throttle.has_spare(0)

        await throttle.trace.on_request_end.send(None, None, REFUSED)
        assert await request(SimpleNamespace(headers={})) == free[0]
        times = free[-REQUESTS:] + await asyncio.gather(*(request() for _ in range(4 * REQUESTS)))
        assert times == sorted(times)
        assert all(1 < later - earlier < 1.1 for earlier, later in zip(times, times[REQUESTS:], strict=False))
        await asyncio.sleep(1.1)
        assert throttle.has_spare(0)

    with asyncio.Runner(loop_factory=lambda: looptime.new_event_loop(start=0)) as runner:
        runner.run(act())
