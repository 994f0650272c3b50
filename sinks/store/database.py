"""One SQLite connection on a thread of its own."""

import asyncio
import sqlite3
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self, TypeAlias, TypeVar

from operators.errors import StoreError
from operators.events import Report, Trouble
from sinks.log import log_event
from sinks.store.schema import migrate

T = TypeVar("T")
_Outcome: TypeAlias = tuple[asyncio.Future[Any], Any, Exception | None]

MAX_WAITING_JOBS = 10_000
BUSY_TIMEOUT_S = 10.0


class Database:
    """Jobs run in the order given, each as one transaction, so a read sees every write asked for before it."""

    def __init__(self, path: Path, report: Report = log_event) -> None:
        self.report = report
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._connection: sqlite3.Connection | None = None
        self._waiting: deque[tuple[Callable[[sqlite3.Connection], Any], asyncio.Future[Any]]] = deque()
        self._batch: asyncio.Future[list[_Outcome]] | None = None
        self.revision = 0  # raised whenever something read earlier may no longer be used

    async def __aenter__(self) -> Self:
        await self.run(migrate)
        return self

    async def __aexit__(self, *_: object) -> None:
        while self._batch:
            await asyncio.wait([self._batch])
        if self._connection:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()

    def run(self, job: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Queue the job now. The future fails with StoreError if SQLite does. Cancelled in time, it never runs."""
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if len(self._waiting) >= MAX_WAITING_JOBS:
            result.set_exception(StoreError(f"{self._path}: the disk is not keeping up"))
        else:
            self._waiting.append((job, result))
            self._start_batch()
        return result

    def post(self, job: Callable[[sqlite3.Connection], object], doing: str) -> None:
        """Queue a job that nobody waits for. Its failure is reported."""

        def check(result: asyncio.Future[object]) -> None:
            if not result.cancelled() and isinstance(error := result.exception(), Exception):
                self.report(Trouble(doing=doing, error=error))

        self.run(job).add_done_callback(check)

    def _start_batch(self) -> None:
        """Crossing to the thread and back costs more than most jobs, so all that wait cross together."""
        if self._waiting and not self._batch:
            self._batch = asyncio.get_running_loop().run_in_executor(self._thread, self._work)
            self._batch.add_done_callback(self._end_batch)

    def _work(self) -> list[_Outcome]:
        outcomes: list[_Outcome] = []
        while self._waiting:
            job, result = self._waiting.popleft()
            try:
                outcomes.append((result, result.cancelled() or self._transact(job), None))
            except Exception as error:
                outcomes.append((result, None, error))
        return outcomes

    def _end_batch(self, batch: asyncio.Future[list[_Outcome]]) -> None:
        for result, value, error in batch.result():
            if not result.cancelled():
                result.set_exception(error) if error else result.set_result(value)
        self._batch = None
        self._start_batch()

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
        connection.execute("PRAGMA synchronous = NORMAL")  # survives a kill, if not always a power cut
        connection.execute("PRAGMA secure_delete = ON")
        return connection
