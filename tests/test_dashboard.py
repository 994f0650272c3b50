"""The dashboard's server: its guards, the desk, memory, and its feeds."""

import json
import re
import socket
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import aiohttp
import pytest
from yarl import URL

from operators.events import AwaitingApproval, Landed, Speaking
from operators.memory.learn import Fact
from operators.messages import Author, Deleted, Line
from sinks.dashboard.feed import MAX_WAITING, Feed
from sinks.dashboard.items import caption
from sinks.store.corrections import Corrections
from sinks.store.database import Database
from sinks.store.facts import FactStore
from sinks.store.history import HistoryStore
from tests.loopback.stage import ANN

on_stage = pytest.mark.asyncio(loop_scope="session")


def links(process):
    """The dashboard's and the overlay's."""
    return [URL(link) for link in re.findall(r"http://127\S+\?token=\S+", process.stderr)]


def at(link, path, **query):
    return link.with_path(path).with_query({**link.query, **query})


async def fetch(url, body=None, **headers):
    async with aiohttp.request(
        "GET" if body is None else "POST", url, json=body, headers=headers
    ) as response:
        return response.status, await response.text()


@on_stage
async def test_only_the_token_on_its_own_host_and_origin_gets_in(process):
    link, overlay = links(process)
    bare, mute = link.with_query(None), {"action": "mute"}
    answers = {
        200: [
            await fetch(link),
            await fetch(overlay),
            await fetch(at(bare, "/health")),
            await fetch(at(bare, "/metrics"), Authorization=f"Bearer {link.query['token']}"),
        ],
        400: [
            await fetch(at(link, "/api/desk"), {"action": "dance"}),
            await fetch(at(link, "/api/memory"), []),
        ],
        401: [
            await fetch(bare),
            await fetch(at(bare, "/metrics", token="é")),
            await fetch(at(overlay, "/api/events")),
            await fetch(at(overlay, "/api/desk"), mute),
        ],
        403: [
            await fetch(link, Host="elsewhere.invalid"),
            await fetch(at(link, "/api/desk"), mute, Origin="http://elsewhere.invalid"),
        ],
    }
    for expected, responses in answers.items():
        assert [status for status, _ in responses] == [expected] * len(responses)
    assert json.loads(answers[200][2][1])["services"]["Discord"] == "ok"


@on_stage
async def test_a_muted_familiar_stores_what_an_operator_can_then_delete(stage, process):
    link, channel = links(process)[0], stage.channel()
    search = at(link, "/api/memory", channel=str(channel.id), query="wombat")
    await fetch(at(link, "/api/desk"), {"action": "mute"})
    try:
        async with aiohttp.request("GET", at(link, "/api/events")) as feed:
            stage.discord.say(channel, ANN, "Aria, a wombat!")
            while b"wombat" not in await feed.content.readline():
                pass
    finally:
        await fetch(at(link, "/api/desk"), {"action": "unmute"})
    await stage.settle()
    (hit,) = [hit for hit in json.loads((await fetch(search))[1]) if hit["kind"] == "turn"]
    assert (hit["text"], channel.posts) == ("Aria, a wombat!", [])
    assert [(await fetch(at(link, "/api/memory"), hit | {"text": None}))[0] for _ in range(2)] == [200, 404]
    assert "wombat" not in (await fetch(search))[1]


@on_stage
async def test_deleting_a_fact_drops_the_prompts_that_held_it(stage, process):
    link, channel = links(process)[0], stage.channel()
    fact = {"kind": "fact", "channel": str(channel.id), "text": None}
    await stage.ask(channel)
    with closing(sqlite3.connect(stage.familiar.folder / "familiar.db")) as db, db:
        row = (fact["channel"], str(ANN.id))
        added = db.execute("INSERT INTO facts VALUES (NULL, ?, ?, 'Ann', 'keeps a numbat', 0)", row)
        fact["id"] = f"fact:{added.lastrowid}"
    await stage.ask(channel)
    await stage.settle()
    turns = json.loads((await fetch(at(link, "/api/turns")))[1])
    last = max((turn for turn in turns if turn["channel_id"] == fact["channel"]), key=lambda turn: turn["at"])
    prompt = at(link, "/api/prompt", turn=last["turn_id"])
    assert "numbat" in (await fetch(prompt))[1]
    assert (await fetch(at(link, "/api/memory"), fact))[0] == 200
    assert await fetch(prompt) == (200, "null")


async def test_a_taken_port_and_an_open_page_stop_neither_start_nor_exit(offline):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        offline.configure(dashboard={"port": taken.getsockname()[1]})
        async with offline.familiar.running() as process:
            link, overlay = links(process)
            assert link.port != taken.getsockname()[1]
            async with aiohttp.request("GET", at(link, "/api/events")):
                assert await process.stop() == 0
    assert "Traceback" not in process.stderr
    again_link, again_overlay = links(await offline.familiar.cli("chat", "--dashboard"))
    assert (again_link.query != link.query, again_overlay.query) == (True, overlay.query)


async def test_a_stalled_reader_is_dropped_and_forgetting_empties_the_queue():
    feed = Feed(0)
    batches = feed.batches(list)
    await anext(batches)
    feed.publish({"text": "secret"})
    feed.forget()
    assert await anext(batches) == [{"kind": "forgotten"}]
    for _ in range(MAX_WAITING + 1):
        feed.publish({})
    assert (feed.is_watched, [batch async for batch in batches]) == (False, [])


def test_only_what_is_on_air_is_captioned():
    events = [
        Landed(channel_id="twitch", message_id="1", text="posted"),
        Speaking(channel_id="7", text="spoken"),
        Landed(channel_id="7", message_id="2", text="typed beside the call"),
        Speaking(channel_id="8", text="in another call"),
        AwaitingApproval(channel_id="twitch", text="held"),
    ]
    assert [shown["text"] for event in events if (shown := caption(event, "7"))] == ["posted", "spoken"]


async def test_a_corrected_fact_keeps_its_sources_and_what_it_replaced(tmp_path):
    async with Database(tmp_path / "db") as database:
        history, facts, corrections = HistoryStore(database), FactStore(database), Corrections(database)
        lines = [Line(text, "user", Author("ann", "Ann"), text, datetime.now(UTC)) for text in ("cat", "dog")]
        await history.add("hall", lines)

        async def known():
            return await facts.about_person(["hall"], "ann", 9)

        for line in lines:
            fact = Fact(person_id="ann", subject="Ann", text=f"has a {line.text}", sources=(line,))
            await facts.learn("hall", [line], {fact: await known()})
        (dog,) = await known()
        assert [await corrections.change_fact(dog.id, "has two dogs") for _ in range(2)] == [True, False]
        assert [hit.text for hit in await known()] == ["has two dogs"]
        history.record(Deleted("hall", frozenset(["dog"])))
        assert [hit.text for hit in await known()] == ["has a cat"]
