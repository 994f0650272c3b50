"""One SQLite connection on a thread of its own."""

import asyncio
import logging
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
_Job: TypeAlias = Callable[[sqlite3.Connection], object]
_Outcome: TypeAlias = tuple[asyncio.Future[Any], Any, Exception | None]

MAX_WAITING_JOBS = 10_000
BUSY_TIMEOUT_S = 10.0
_PASSING = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)

log = logging.getLogger("familiar")


class Database:
    """Jobs run in the order given, each as one transaction, so a read sees every write asked for before it."""

    def __init__(self, path: Path, report: Report = log_event) -> None:
        self.report = report
        self._path = path
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="store")
        self._connection: sqlite3.Connection | None = None
        self._waiting: deque[tuple[_Job, bool, asyncio.Future[Any]]] = deque()
        self._owed: deque[_Job] = deque()  # touched only on the thread
        self._batch: asyncio.Future[list[_Outcome]] | None = None
        self.revision = 0  # raised whenever something read earlier may no longer be used

    async def __aenter__(self) -> Self:
        await self.run(migrate)
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._connection:
            self.post(lambda _: None, "storing what the disk had refused")
        while self._batch:
            await asyncio.wait([self._batch])
        if self._connection:
            await asyncio.get_running_loop().run_in_executor(self._thread, self._connection.close)
        self._thread.shutdown()

    def run(self, job: Callable[[sqlite3.Connection], T]) -> asyncio.Future[T]:
        """Queue the job now. The future fails with StoreError if SQLite does. Cancelled in time, it never runs."""
        return self._queue(job, keep=False)

    def _queue(self, job: Callable[[sqlite3.Connection], T], *, keep: bool) -> asyncio.Future[T]:
        result: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        if len(self._waiting) >= MAX_WAITING_JOBS:
            result.set_exception(StoreError(f"{self._path}: the disk is not keeping up"))
        else:
            self._waiting.append((job, keep, result))
            self._start_batch()
        return result

    def post(self, job: _Job, doing: str) -> None:
        """Queue a job that nobody waits for. Its failure is reported.

        If the disk is full or locked, the job is kept, and no later one runs until it has been done.
        """

        def check(result: asyncio.Future[object]) -> None:
            if not result.cancelled() and isinstance(error := result.exception(), Exception):
                self.report(Trouble(doing=doing, error=error))

        self._queue(job, keep=True).add_done_callback(check)

    def _start_batch(self) -> None:
        """Crossing to the thread and back costs more than most jobs, so all that wait cross together."""
        if self._waiting and not self._batch:
            self._batch = asyncio.get_running_loop().run_in_executor(self._thread, self._work)
            self._batch.add_done_callback(self._end_batch)

    def _work(self) -> list[_Outcome]:
        outcomes: list[_Outcome] = []
        while self._waiting:
            job, keep, result = self._waiting.popleft()
            try:
                outcomes.append((result, result.cancelled() or self._transact(job, keep), None))
            except Exception as error:
                outcomes.append((result, None, error))
        return outcomes

    def _end_batch(self, batch: asyncio.Future[list[_Outcome]]) -> None:
        for result, value, error in batch.result():
            if not result.cancelled():
                result.set_exception(error) if error else result.set_result(value)
        self._batch = None
        self._start_batch()

    def _transact(self, job: Callable[[sqlite3.Connection], T], keep: bool) -> T:
        try:
            self._connection = self._connection or self._connect()
            self._catch_up(self._connection)
            with self._connection as connection:
                return job(connection)
        except (sqlite3.Error, StoreError) as error:
            if keep and _will_pass(error) and len(self._owed) < MAX_WAITING_JOBS:
                self._owed.append(job)
            raise StoreError(f"{self._path}: {error}") from error

    def _catch_up(self, connection: sqlite3.Connection) -> None:
        while self._owed:
            try:
                with connection:
                    self._owed[0](connection)
            except Exception as error:
                if _will_pass(error):
                    raise
                log.error("A write that the disk had refused is lost: %s", error)
            self._owed.popleft()

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_S, isolation_level="IMMEDIATE")
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = NORMAL")  # survives a kill, if not always a power cut
        connection.execute("PRAGMA secure_delete = ON")
        return connection


def _will_pass(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in _PASSING
