"""One SQLite connection on a thread of its own."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self, TypeVar

from operators.errors import StoreError
from operators.events import Report, Trouble
from sinks.log import log_event
from sinks.store.schema import migrate

T = TypeVar("T")

MAX_WAITING_JOBS = 10_000
BUSY_TIMEOUT_S = 10.0


class Database:
    """Jobs run in the order given, each as one transaction, so a read sees every write asked for before it."""

    def __init__(self, path: Path, report: Report = log_event) -> None:
        self.report = report
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._connection: sqlite3.Connection | None = None
        self._waiting = 0
        self.revision = 0  # raised whenever something read earlier may no longer be used

    async def __aenter__(self) -> Self:
        await self.run(migrate)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._connection:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()

    def run(self, job: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Queue the job now. The future fails with StoreError if SQLite does."""
        loop = asyncio.get_running_loop()
        if self._waiting >= MAX_WAITING_JOBS:
            refused: asyncio.Future[T] = loop.create_future()
            refused.set_exception(StoreError(f"{self._path}: the disk is not keeping up"))
            return refused
        self._waiting += 1
        result = loop.run_in_executor(self._thread, self._transact, job)
        result.add_done_callback(self._count_done)
        return result

    def post(self, job: Callable[[sqlite3.Connection], object], doing: str) -> None:
        """Queue a job that nobody waits for. Its failure is reported."""

        def check(result: asyncio.Future[object]) -> None:
            if not result.cancelled() and isinstance(error := result.exception(), Exception):
                self.report(Trouble(doing=doing, error=error))

        self.run(job).add_done_callback(check)

    def _count_done(self, _: object) -> None:
        self._waiting -= 1

    def _transact(self, job: Callable[[sqlite3.Connection], T]) -> T:
        try:
            self._connection = self._connection or self._connect()
            with self._connection as connection:
                return job(connection)
        except (sqlite3.Error, StoreError) as error:
            raise StoreError(f"{self._path}: {error}") from error

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_S, isolation_level="IMMEDIATE")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute(
            "PRAGMA synchronous = NORMAL"
        )  # survives a kill; a power cut may undo the last writes
        connection.execute("PRAGMA secure_delete = ON")
        return connection
