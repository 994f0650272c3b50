"""Open the search index, and keep it abreast of the history and the operator's notes."""

import asyncio
import logging
import os
from pathlib import Path

from flows.config.files import Watched, read_text
from flows.config.home import Home
from flows.life import Life
from operators.errors import SettingsError, StoreError
from operators.events import Report, Trouble
from operators.memory.passages import passages
from sinks.store.database import Database
from sinks.store.search.index import SearchIndex
from sources.embeddings import LocalEmbedder

POLL_S = 0.5  # polling also notices what other processes write
RETRY_S = 10.0

log = logging.getLogger("familiar")


async def open_index(
    life: Life, database: Database, home: Home, *, embeddings: bool, report: Report
) -> SearchIndex:
    """Return at once. The embedding model loads behind, and both end with the process."""
    embedder = LocalEmbedder() if embeddings else None
    if embedder:
        life.background(embedder.serve())
    index = SearchIndex(database, home.database, embedder, report)
    life.closing.push_async_callback(index.aclose)
    return index


async def keep_indexed(index: SearchIndex, home: Home, report: Report) -> None:
    """A root service for `Life.background`."""
    notes, loop = Notes(home, index), asyncio.get_running_loop()
    while True:
        try:
            await notes.sync()
            next_sync = loop.time() + POLL_S
            while loop.time() < next_sync:
                if not await index.advance():
                    await asyncio.sleep(POLL_S)
        except StoreError as error:
            report(Trouble(doing="indexing", error=error))
            await asyncio.sleep(RETRY_S)


class Notes:
    """The Markdown files under memory/, apart from the persona."""

    def __init__(self, home: Home, index: SearchIndex) -> None:
        self._persona = home.persona
        self._folder = home.persona.parent
        self._index = index
        self._files = Watched(self._parse, strict=False)
        self._synced: dict[str, str] | None = None

    async def sync(self) -> None:
        if (current := await asyncio.to_thread(self._read)) != self._synced:
            await self._index.set_notes(current)
            self._synced = current

    def _read(self) -> dict[str, str]:
        found: dict[str, str] = {}
        for folder, folders, files in os.walk(self._folder):
            folders[:] = [name for name in folders if name[0] != "." and Path(folder, name) != self._persona]
            for path in (Path(folder, name) for name in files if name[0] != "."):
                if path.suffix.lower() == ".md" and os.path.isfile(path):  # noqa: PTH113 - never raises
                    found |= self._files.get(path) or {}
        return found

    def _parse(self, path: Path) -> dict[str, str]:
        name = Path(os.fsencode(path.relative_to(self._folder)).decode(errors="replace"))
        try:
            parts = passages(name.stem, read_text(path))
        except SettingsError as error:
            log.error("Skipping a note: %s", error)
            return {}
        return {f"{name.as_posix()}#{number}": text for number, text in enumerate(parts, 1)}
