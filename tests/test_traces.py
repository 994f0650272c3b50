"""Traces and metrics of the real graph, in virtual time."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from pytest import approx

from flows.commands.stats import by_stage
from operators.cost.amounts import Account, Amount
from operators.desk import Command
from operators.errors import ModelError
from operators.events import Forgotten, Landed, ModelCalled, Provided, Revised, Spent
from operators.messages import Deleted
from operators.trace import Span, Trace
from sinks.metrics import MAX_SERIES, Metrics
from sinks.store.database import Database
from sinks.store.traces import KEPT, StoredTraces
from sinks.traces import Traces
from tests.world import scene


@asynccontextmanager
async def traced(world):
    async with Database(world.home.database) as database:
        world.store = StoredTraces(database)
        traces = Traces(world.store, world.scheduler)
        with world.event_stream.subscribe(traces.note):
            yield traces
        traces.flush()


def blank(turn_id, **values):
    return Trace(
        **{"turn_id": turn_id, "channel_id": "1", "time": datetime.now(UTC), "reason": "lull"} | values
    )


@scene()
async def test_an_answer_has_a_waterfall_and_is_stored_without_its_prompt(world):
    async with traced(world) as traces:
        world.say("Ann", "Aria, where is the lantern?")
        await asyncio.sleep(20)
        [trace] = traces.recent(5)
        assert (trace.outcome, trace.why) == ("answered", "It was addressed, so it answered.")
        assert trace.prompt == world.calls[0].request.messages
        assert trace.first_message_s == approx(world.posts[0].landed, abs=0.01)
        assert {"provider history", "chunk 1"} <= {span.name for span in trace.spans}
        [stored] = await traces.stored(5)
        assert replace(stored, spans=[]) == replace(trace, spans=[], prompt=None)
        assert 'familiar_turns_total{reason="address",outcome="answered"} 1\n' in traces.metrics()
        assert 'familiar_stage_seconds_bucket{stage="first message",le="+Inf"} 1\n' in traces.metrics()


@scene("text_lull_timeout = 1")
async def test_silence_and_failure_are_explained_without_an_errors_text(world):
    async with traced(world) as traces:
        world.say("Ann", "Nice weather.")
        await asyncio.sleep(20)
        world.script = lambda _: [ModelError("Refused: the lantern")]
        world.say("Ann", "Aria, the lantern?")
        await asyncio.sleep(20)
        assert [trace.why for trace in traces.recent(5)] == [
            "It was addressed, but the model call failed.",
            "The conversation paused, but the decision was to stay silent.",
        ]
        assert "lantern" not in repr(await traces.stored(5))


@scene()
async def test_a_cancelled_turn_names_its_cause(world):
    command = world.services.desk.commands.on_next
    causes = {
        "a new message": lambda _: world.say("Ann", "I mean, hello."),
        "an edit": lambda message: world.edit(message, "Aria!"),
        "a deletion": world.delete,
        "a command": lambda _: command(Command("skip")),
    }
    async with traced(world) as traces:
        world.script = lambda _: [5, "Hello."]
        for cause, act in causes.items():
            message = world.say("Ann", "Aria?")
            await asyncio.sleep(1)
            act(message)
            await asyncio.sleep(1)
            assert traces.recent(1)[0].why.startswith(f"It was addressed, but {cause} ")
            await asyncio.sleep(20)
        command(Command("approval_on"))
        world.say("Ann", "Aria?")
        await asyncio.sleep(400)
        assert traces.recent(1)[0].why == "It was addressed, but its reply was not approved."


@scene()
async def test_what_comes_after_the_end_still_counts(world):
    async with traced(world) as traces:
        finished, report = [], world.event_stream.on_next
        traces.finished.subscribe(lambda trace: finished.append((trace.prompt_tokens, trace.usd)))
        world.script = lambda _: [100, "Late."]
        message = world.say("Ann", "Aria?")
        await asyncio.sleep(3)
        world.delete(message)
        await asyncio.sleep(0.01)
        turn = traces.recent(1)[0].turn_id
        report(
            ModelCalled(
                turn_id=turn, slot="reply", model="m", status="cancelled", duration_s=3, prompt_tokens=7
            )
        )
        account, day = Account("reply", "m", True), world.clock().date()
        report(Spent(turn_id=turn, day=day, account=account, amount=Amount(0.5), estimated=True))
        await asyncio.sleep(1)
        report(Landed(turn_id=turn, message_id="9", text="Late."))
        assert finished == [(7, 0.5)]
        assert (await traces.stored(1))[0].first_message_s == approx(4, abs=0.1)


@scene()
async def test_forgetting_and_deleting_drop_every_prompt(world):
    async with traced(world) as traces:
        for event in (Forgotten(person_id="Ann"), Revised()):
            world.say("Ann", "Aria?")
            await asyncio.sleep(20)
            assert traces.recent(1)[0].prompt
            world.say("Ann", "Aria, again?")
            await asyncio.sleep(0.2)
            world.event_stream.on_next(event)
            await asyncio.sleep(20)
            assert [trace.prompt for trace in traces.recent(2)] == [None, None]


@scene()
async def test_only_a_change_to_what_is_stored_drops_prompts(world):
    async with traced(world) as traces:
        message = world.say("Ann", "Aria?")
        await asyncio.sleep(20)
        world.edit(message, message.text)  # as a link's preview does
        world.inputs.on_next(Deleted("2", frozenset({"never stored"})))
        await asyncio.sleep(1)
        assert traces.recent(1)[0].prompt
        world.delete(message)
        await asyncio.sleep(1)
        assert not traces.recent(1)[0].prompt


def test_retention_is_bounded(monkeypatch):
    monkeypatch.setattr("sinks.traces.IN_MEMORY", 2)
    monkeypatch.setattr("sinks.store.traces.MAX_TRACES", 3)

    @scene()
    async def run(world):
        async with traced(world) as traces:
            world.store.save(blank("old", time=datetime.now(UTC) - KEPT - timedelta(hours=1)))
            assert await traces.stored(9) == []
            for _ in range(5):
                world.say("Ann", "Aria?")
                await asyncio.sleep(20)
            assert (len(traces.recent(9)), len(await traces.stored(9))) == (2, 3)

    run()


def test_labels_are_escaped_and_bounded():
    metrics = Metrics()
    for number in range(MAX_SERIES + 9):
        metrics.note(Provided(provider=f'"{number}\n', status="ok", duration_s=0))
    assert r'familiar_provider_runs_total{provider="\"0\n",status="ok"} 1' in metrics.text()
    assert metrics.text().count("provider_runs_total{") == MAX_SERIES


def test_percentiles_leave_out_cancelled_stages():
    spans = [Span("model reply", 0, ms / 1000, "ok") for ms in range(100, 0, -1)]
    trace = blank("t", spans=[*spans, Span("model reply", 0, 9, "cancelled")])
    assert by_stage([trace]) == {
        "model reply": {"count": 100, "p50_ms": 50, "p90_ms": 90, "p95_ms": 95, "p99_ms": 99}
    }
