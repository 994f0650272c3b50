"""The search index: written through the shared database, and read on a thread of its own."""

import asyncio
import sqlite3
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import TypeVar

from operators.errors import StoreError
from operators.events import Report, Trouble
from operators.memory.embedder import Embedder
from operators.memory.recall import Hit
from operators.memory.terms import Query
from sinks.store.database import Database
from sinks.store.search import indexing
from sinks.store.search.reader import Reader

T = TypeVar("T")

BATCHES_BEFORE_SEARCH = 4
PAUSE_S = 0.002  # between transactions, so that another process can take the write lock


class SearchIndex:
    def __init__(self, database: Database, path: Path, embedder: Embedder | None, report: Report) -> None:
        self.embedder = embedder
        self._database = database
        self._report = report
        self._reader = Reader(path, embedder.model if embedder else None)
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="search")

    async def aclose(self) -> None:
        await self._read(self._reader.close)
        self._thread.shutdown()

    async def search(self, audience: frozenset[str], query: str, limit: int) -> list[Hit]:
        """Sees every write asked for before it. A search that is cancelled before its turn never runs."""
        try:
            for _ in range(BATCHES_BEFORE_SEARCH):
                if not await self._database.run(indexing.add_keywords):
                    break
        except StoreError as error:  # a full disk can still be searched
            self._report(Trouble(doing="indexing", error=error))
        asked = Query.of(query)
        topic = asked.topic(await self._read(partial(self._reader.known, audience, asked.speakers)))
        vector = await self.embedder.embed(topic) if self.embedder and topic else None
        return await self._read(partial(self._reader.search, audience, asked, vector, limit))

    async def catch_up(self) -> None:
        """Index all that waits; vectors only if the model serves. Cancelling loses a batch at most."""
        while await self.advance():
            pass

    async def advance(self) -> bool:
        """Do the most urgent short step of indexing, and return whether there was one."""
        if await self._read(self._reader.load):
            return True
        if await self._database.run(indexing.add_keywords):
            await asyncio.sleep(PAUSE_S)
            return True
        return self.embedder is not None and await self._embed_batch(self.embedder)

    async def backlog(self) -> tuple[int, int]:
        """How many entries lack keywords, and how many lack a vector."""
        return await self._database.run(indexing.backlog)

    async def set_notes(self, passages: Mapping[str, str]) -> None:
        """Make these, by name, the only notes."""
        stored = await self._database.run(indexing.stored_notes)
        names = dict.fromkeys([*stored, *passages])
        changes = [(name, passages.get(name)) for name in names if passages.get(name) != stored.get(name)]
        for start in range(0, len(changes), indexing.BATCH_ENTRIES):
            batch = changes[start : start + indexing.BATCH_ENTRIES]
            await self._database.run(partial(indexing.change_notes, changes=batch))

    async def _embed_batch(self, embedder: Embedder) -> bool:
        if await self._database.run(partial(indexing.retire_vectors, model=embedder.model)):
            return True
        texts = await self._database.run(indexing.texts_to_embed)
        vectors = {
            entry: vector
            for entry, text in texts.items()
            if (vector := await embedder.embed(text)) is not None
        }
        await self._database.run(partial(indexing.add_vectors, model=embedder.model, vectors=vectors))
        return bool(vectors)

    def _read(self, job: Callable[[], T]) -> asyncio.Future[T]:
        return asyncio.get_running_loop().run_in_executor(self._thread, job)


def scrub(connection: sqlite3.Connection) -> None:
    """Rid the keyword index of deleted words, which FTS5 only marks, and which even `optimize` may keep."""
    connection.execute("INSERT INTO keywords (keywords) VALUES ('rebuild')")
