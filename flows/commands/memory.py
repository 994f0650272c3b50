"""`familiar memory search`: what a reply in a channel would recall."""

import asyncio
import json
import sys
from argparse import Namespace
from dataclasses import asdict
from datetime import datetime

import regex

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.home import Home
from flows.life import Life, live
from flows.memory.index import Notes, open_index
from flows.memory.memory import audience_of
from operators.errors import FamiliarError
from operators.memory.recall import Hit
from sinks.log import log_event
from sinks.store.database import Database
from sinks.store.places import Places
from sinks.store.search.index import SearchIndex
from sources.terminal import piped_lines

PROGRESS_EVERY_S = 3.0


def search(arguments: Namespace) -> None:
    if arguments.limit < 1:
        raise FamiliarError("--limit must be 1 or more.")
    home = Home.find(Environment.load()).require()
    config = Config(home)
    show = _as_json if arguments.json else _as_text

    async def main(life: Life) -> None:
        database = await life.closing.enter_async_context(Database(home.database))
        index = await open_index(
            life, database, home, embeddings=config.settings.memory.embeddings, report=log_event
        )
        await Notes(home, index).sync()
        await _complete(index)

        async def answer(query: str) -> None:
            audience = await audience_of(arguments.channel, Places(database), config)
            print(show(query, await index.search(audience, query, arguments.limit)), flush=True)

        if arguments.query is not None:
            await answer(arguments.query)
        else:
            async for line in piped_lines():
                await answer(line.rstrip("\n"))

    asyncio.run(live(main))


async def _complete(index: SearchIndex) -> None:
    if index.embedder:
        await index.embedder.settled()
    clock = asyncio.get_running_loop().time
    shown = clock()
    while await index.advance():
        if clock() - shown > PROGRESS_EVERY_S:
            keywords, vectors = await index.backlog()
            print(f"Indexing: {keywords:,} lack keywords, {vectors:,} lack a vector", file=sys.stderr)
            shown = clock()


def _as_json(query: str, hits: list[Hit]) -> str:
    return json.dumps({"query": query, "hits": list(map(asdict, hits))}, default=datetime.isoformat)


def _as_text(_query: str, hits: list[Hit]) -> str:
    return "\n".join(map(_line, hits) if hits else ["Nothing is recalled."]) + "\n"


def _line(hit: Hit) -> str:
    said = f"{hit.time:%Y-%m-%d} #{hit.channel_id} {hit.author}: " if hit.time else ""
    return regex.sub(r"\p{Cc}+", " ", f"[{hit.id}] {said}{hit.text}")  # a message must not steer the terminal
