"""The latest traces, without their prompts."""

import json
import sqlite3
from datetime import UTC, datetime, timedelta

from operators.trace import Span, Trace
from sinks.store.database import Database

KEPT = timedelta(days=30)
MAX_TRACES = 20_000

_SAVE = """
INSERT INTO traces (turn, channel, time_s, body) VALUES (?, ?, ?, ?)
ON CONFLICT (turn) DO UPDATE SET body = excluded.body
"""
_LATEST = """
SELECT time_s, body FROM traces WHERE time_s >= :since AND :channel IN ('', channel)
ORDER BY time_s DESC LIMIT :limit
"""


class StoredTraces:
    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, trace: Trace) -> None:
        """Add a trace or bring it up to date, and drop those that are too old or too many."""
        spans = [(s.name, round(s.start_s, 5), round(s.duration_s, 5), s.status) for s in trace.spans]
        body = json.dumps(trace.plain() | {"spans": spans}, separators=(",", ":"))
        row = (trace.turn_id, trace.channel_id, trace.time.timestamp(), body)

        def write(db: sqlite3.Connection) -> None:
            db.execute(_SAVE, row)
            _prune(db)

        self._database.post(write, "recording a trace")

    def prune(self) -> None:
        self._database.post(_prune, "dropping old traces")

    async def latest(
        self, limit: int = MAX_TRACES, *, since: datetime | None = None, channel_id: str = ""
    ) -> list[Trace]:
        """Newest first."""
        wanted = {"limit": max(0, limit), "since": since.timestamp() if since else 0, "channel": channel_id}
        return await self._database.run(lambda db: [_trace(*row) for row in db.execute(_LATEST, wanted)])


def _prune(db: sqlite3.Connection) -> None:
    db.execute("DELETE FROM traces WHERE time_s < ?", ((datetime.now(UTC) - KEPT).timestamp(),))
    db.execute("DELETE FROM traces WHERE seq <= (SELECT max(seq) FROM traces) - ?", (MAX_TRACES,))


def _trace(time_s: float, body: str) -> Trace:
    values = json.loads(body)
    values |= {"spans": [Span(*span) for span in values["spans"]], "cut": tuple(values["cut"])}
    return Trace(time=datetime.fromtimestamp(time_s, UTC), **values)
