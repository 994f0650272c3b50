"""Each channel's one rolling summary."""

import sqlite3
from collections.abc import Sequence

from operators.memory.summarise import Summary
from operators.messages import Line
from sinks.store.database import Database
from sinks.store.history import LINE, are_unchanged, line_from, scene_start


class SummaryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def get(self, channel_id: str) -> Summary | None:
        return await self._database.run(lambda db: _get(db, channel_id))

    async def uncovered(self, channel_id: str, before: int, limit: int) -> tuple[Summary | None, list[Line]]:
        def read(db: sqlite3.Connection) -> tuple[Summary | None, list[Line]]:
            summary = _get(db, channel_id)
            rows = db.execute(
                f"SELECT {LINE} FROM lines WHERE channel = ? AND position > ? AND position < ?"
                " ORDER BY position DESC, seq DESC LIMIT ?",
                (channel_id, summary.through if summary else scene_start(db, channel_id), before, limit),
            )
            return summary, [line_from(row) for row in reversed(rows.fetchall())]

        return await self._database.run(read)

    async def put(self, channel_id: str, text: str, earlier: Summary | None, lines: Sequence[Line]) -> bool:
        def write(db: sqlite3.Connection) -> bool:
            if _get(db, channel_id) != earlier or not are_unchanged(db, channel_id, lines):
                return False
            if lines[0].position <= scene_start(db, channel_id):
                return False
            since = earlier.since if earlier else lines[0].position
            row = (channel_id, text, since, lines[-1].position)
            db.execute("INSERT OR REPLACE INTO summaries VALUES (?, ?, ?, ?)", row)
            return True

        return await self._database.run(write)


def _get(db: sqlite3.Connection, channel_id: str) -> Summary | None:
    row = db.execute("SELECT text, since, through FROM summaries WHERE channel = ?", (channel_id,)).fetchone()
    return Summary(*row) if row else None
