"""`familiar memory search` and the indexing service, with no embedding model to be had."""

import asyncio
import json

from aiohttp import web
from aiohttp.test_utils import TestServer

from flows.config.home import Home
from flows.life import live
from flows.memory.index import keep_indexed, open_index
from sinks.store.database import Database
from tests.loopback.waiting import PATIENCE_S

TURN = {
    "id": "t1",
    "role": "user",
    "author": "Bo",
    "text": "A heron\x1b[2J flew",
    "time": "2026-01-01T10:00:00Z",
}


async def test_offline_it_answers_each_line_by_keyword_from_turns_and_notes(offline):
    familiar = offline.familiar
    familiar.write("turns.jsonl", json.dumps(TURN))
    familiar.write("memory/places/Mill.MD", "\ufeff# Wheel\r\nIt creaks.\r\n")
    await familiar.cli("history", "import", "--channel", "1", familiar.folder / "turns.jsonl")

    done = await familiar.cli("memory", "search", "--channel", "1", "--json", stdin="herons\n\ncreak\nraven")
    answers = [json.loads(line) for line in done.stdout.splitlines()]
    assert [(each["query"], [(hit["id"], hit["text"]) for hit in each["hits"]]) for each in answers] == [
        ("herons", [("t1", TURN["text"])]),
        ("", []),
        ("creak", [("note:places/Mill.MD#1", "Mill > Wheel: It creaks.")]),
        ("raven", []),  # the persona is no note
    ]
    assert "by keyword alone" in done.stderr

    here, there = [await familiar.cli("memory", "search", "--channel", id, "heron") for id in "12"]
    assert here.stdout.strip() == "[t1] 2026-01-01 #1 Bo: A heron [2J flew"
    assert there.stdout.strip() == "Nothing is recalled."


async def test_a_download_that_hangs_does_not_hold_up_the_exit(offline):
    asked = asyncio.Event()

    async def hang(_):
        asked.set()
        await asyncio.Event().wait()

    app = web.Application()
    app.router.add_get("/{path:.*}", hang)
    async with TestServer(app) as hub:
        offline.familiar.env |= {
            "HF_HUB_OFFLINE": "0",
            "HF_HUB_ETAG_TIMEOUT": "600",
            "HF_ENDPOINT": str(hub.make_url("")),
        }
        async with offline.familiar.running() as process:
            await asyncio.wait_for(asked.wait(), PATIENCE_S)
            assert await process.stop() == 0


async def test_notes_follow_their_files_and_a_bad_one_is_logged_once(tmp_path, caplog):
    home, troubles = Home(tmp_path), []
    home.persona.mkdir(parents=True)
    (tmp_path / "memory/bad.md").write_bytes(b"\xff heron")
    note = tmp_path / "memory/birds.md"

    async def main(life):
        database = await life.closing.enter_async_context(Database(home.database))
        index = await open_index(life, database, home, embeddings=False, report=troubles.append)
        life.background(keep_indexed(index, home, troubles.append))

        async def recalls(*texts):
            async with asyncio.timeout(PATIENCE_S):
                while tuple(hit.text for hit in await index.search(frozenset("1"), "heron", 10)) != texts:
                    pass

        note.write_text("A grey heron")
        await recalls("birds: A grey heron")
        note.write_text("No heron")
        await recalls("birds: No heron")
        note.unlink()
        await recalls()

    await live(main)
    assert troubles == []
    assert caplog.text.count("bad.md") == 1
