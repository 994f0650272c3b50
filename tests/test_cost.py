"""Caps, rate limits and fallbacks, through the real process."""

import asyncio
import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from flows.cost import CAP_NOTICE, RATE_NOTICE
from operators.cost.amounts import Account, Amount
from operators.cost.meter import Meter
from operators.cost.settings import CostSettings
from operators.cost.speech import MeteredDictation, MeteredSynthesiser
from operators.errors import LimitError
from operators.voice.hearing import HEARING_RATE
from sources.llm.connections import is_paid
from tests.loopback.discord import User
from tests.loopback.model import Answer
from tests.loopback.stage import ANN, BOB
from tests.loopback.waiting import until
from tests.test_twitch import showing, viewer

PAID = {"model": "speaker", "paid": True}
ACCOUNT = Account("reply", "speaker", paid=True)
in_shared_process = pytest.mark.asyncio(loop_scope="session")


def spent(stage, channel, columns):
    with closing(sqlite3.connect(stage.familiar.folder / "familiar.db")) as db:
        return db.execute(f"SELECT {columns} FROM spending WHERE channel = ?", (str(channel.id),)).fetchall()


async def test_a_cap_is_announced_once_and_outlasts_forgetting_and_a_restart(offline):
    stage, channel = offline, offline.channel()
    prices = {"input": 1e6, "output": 0}
    stage.configure(llm={"reply": PAID | {"prices": prices}}, memory={"embeddings": False})
    stage.will_say(Answer("Hello.", prompt_tokens=11))
    async with stage.familiar.running():
        await stage.ask(channel)
        await stage.ask(channel, author=BOB)
        await stage.discord.command(channel, ANN, "/memory forget")
    async with stage.familiar.running() as process:
        stage.discord.say(channel, BOB, "Aria, still there?")
        await process.logged("reached daily_usd = 10")
        stage.configure(llm={"reply": PAID | {"fallback": {"model": "spare", "paid": False}}})
        await stage.ask(channel, author=BOB)

    assert channel.posted == ["Hello.", CAP_NOTICE, "Pong."]
    assert len(stage.replies) == 1
    assert set(spent(stage, channel, "person_id, usd")) == {(None, 11), (str(BOB.id), 0)}
    assert process.stderr.count("daily_usd") == 1


async def test_at_a_cap_a_twitch_supporter_is_thanked_without_the_model(tmp_path):
    async with showing(tmp_path) as show:
        twitch, supporter = show.twitch, viewer("Patron")
        show.stage.configure(
            twitch={"channel": twitch.broadcaster.login}, llm={"reply": PAID}, cost={"daily_usd": 0}
        )
        await show.login(twitch.broadcaster)
        async with show.running():
            assert await show.ask() == CAP_NOTICE
            twitch.cheer(supporter, 100)
            assert (await show.post()).text == f"Thank you, {supporter.name}!"
        assert not show.stage.replies


async def test_a_call_that_a_shutdown_cuts_is_metered(offline):
    channel = offline.channel()
    offline.configure(llm={"reply": PAID}, memory={"embeddings": False})
    offline.will_say(Answer("Well", stall_after=1))
    async with offline.familiar.running() as process:
        offline.discord.say(channel, ANN, "Aria, hello?")
        await until(lambda: offline.replies)
        assert await process.stop() == 0
    assert spent(offline, channel, "calls, estimated_calls, tokens > 0") == [(1, 1, 1)]
    assert "a shutdown cancelled the turn" in process.stderr


@in_shared_process
async def test_a_person_over_their_rate_is_told_once_and_others_are_answered(stage):
    channel, eager = stage.channel(), User("Eager")
    stage.configure(llm={"reply": PAID}, cost={"person_replies": 1})
    await stage.ask(channel, author=eager)
    await stage.ask(channel, author=eager)
    await stage.discord.command(channel, eager, "/memory forget")
    stage.discord.say(channel, eager, "Aria, and now?")
    await stage.ask(stage.channel(), author=User("Patient"))
    await stage.ask(channel, author=User("Calm"))

    assert channel.posted == ["Hello.", RATE_NOTICE, "Hello."]
    assert len(stage.replies) == 3
    assert RATE_NOTICE not in str(stage.replies[-1].messages)


@in_shared_process
async def test_a_reported_cost_is_kept_and_prices_a_cancelled_call(stage):
    channel = stage.channel()
    stage.configure(llm={"reply": PAID})
    chunk = {
        "choices": [{"delta": {"content": "Hi."}, "finish_reason": "stop"}],
        "usage": {"prompt_tokens": 99, "completion_tokens": 1, "cost": 0.01},
    }
    priced = Answer(body=f"data: {json.dumps(chunk)}\n\n", headers={"Content-Type": "text/event-stream"})
    stage.will_say(priced, Answer("Well", stall_after=1), priced)
    await stage.ask(channel)
    stage.discord.say(channel, ANN, "Aria, and?")
    await until(lambda: len(stage.replies) == 2)
    await stage.ask(channel)
    await until(lambda: spent(stage, channel, "calls, estimated_calls") == [(3, 1)])

    [(usd, tokens)] = spent(stage, channel, "usd, tokens")
    assert tokens > 200
    assert usd == pytest.approx(tokens * 0.0001)


@pytest.mark.parametrize("outage", [Answer(status=402), Answer("Half of a thought", cut_after=3)])
async def test_the_fallback_answers_in_an_outage(offline, outage):
    llm = {"reply": {"model": "speaker", "fallback": {"model": "spare"}}}
    offline.configure(llm=llm, memory={"embeddings": False})
    offline.will_say(outage)

    done = await offline.familiar.cli("chat", stdin="Hi\n")

    assert (done.stdout, len(offline.replies)) == ("Pong.\n", 1)


async def test_a_crowd_of_calls_overshoots_by_at_most_one_and_the_next_day_is_new():
    times = [datetime(2030, 1, 1, 23, tzinfo=UTC)]
    meter = Meter(lambda: CostSettings(daily_tokens=250), lambda: times[-1], lambda _: None, Amount())

    async def call():
        async with meter.tab(ACCOUNT, Amount(tokens=200)) as tab:
            await asyncio.sleep(0)
            tab.amount = Amount(tokens=100)

    results = await asyncio.gather(*(call() for _ in range(50)), return_exceptions=True)
    assert [type(result) for result in results if result] == [LimitError] * 47
    times.append(times[0] + timedelta(hours=1))
    await call()


async def test_streamed_audio_is_charged_and_at_the_cap_no_speech_service_is_reached():
    class Stream:
        def add(self, pcm): ...
        def close(self): ...

    events = []
    meter = Meter(
        lambda: CostSettings(daily_usd=1), lambda: datetime(2030, 1, 1, tzinfo=UTC), events.append, Amount()
    )
    dictation = MeteredDictation(Stream, meter, ACCOUNT, 60, streams=True)
    dictation.add(bytes(2 * HEARING_RATE))
    dictation.close()

    assert events[0].amount == Amount(usd=1, speech_s=1)
    with pytest.raises(LimitError):
        await MeteredDictation(pytest.fail, meter, ACCOUNT, 60, streams=True).read()
    with pytest.raises(LimitError):
        await MeteredSynthesiser(None, meter, lambda: ACCOUNT, 15).synthesise("Hello.")


def test_an_endpoint_is_paid_unless_on_loopback_or_marked_free():
    assert is_paid("https://models.example/v1", None)
    assert not is_paid("https://models.example/v1", False)
    assert not is_paid("http://localhost:11434/v1", None)
