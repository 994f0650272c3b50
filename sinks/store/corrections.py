"""What an operator needs to mend memory by hand."""

import sqlite3

from operators.messages import Line
from sinks.store.database import Database
from sinks.store.history import LINE, line_from

# Hops along the index, where DISTINCT would read every line.
_CHANNELS = """
    WITH RECURSIVE found(id) AS (
        SELECT min(channel) FROM lines UNION ALL
        SELECT (SELECT min(channel) FROM lines WHERE channel > found.id) FROM found WHERE id IS NOT NULL
    ) SELECT id FROM found WHERE id IS NOT NULL
"""
_COPY = """
    INSERT INTO facts (channel, person_id, subject, text, time_us)
    SELECT channel, person_id, subject, ?, time_us FROM facts WHERE id = ?
"""
_INHERIT = (
    "INSERT INTO fact_sources SELECT :new, line FROM fact_sources WHERE fact = :old",
    "UPDATE replacements SET newer = :new WHERE newer = :old",
    "UPDATE replacements SET older = :new WHERE older = :old",
)


class Corrections:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def channels(self) -> list[str]:
        return await self._database.run(lambda db: [row[0] for row in db.execute(_CHANNELS)])

    async def line(self, channel_id: str, line_id: str) -> Line | None:
        query = f"SELECT {LINE} FROM lines WHERE channel = ? AND id = ?"
        row = await self._database.run(lambda db: db.execute(query, (channel_id, line_id)).fetchone())
        return line_from(row) if row else None

    async def change_fact(self, hit_id: str, text: str | None) -> bool:
        """Reword a fact, or delete it, and return whether it was there. Its sources still take it with them."""
        old = hit_id.removeprefix("fact:")

        def write(db: sqlite3.Connection) -> bool:
            if text is not None and (copy := db.execute(_COPY, (text, old))).rowcount:
                for statement in _INHERIT:
                    db.execute(statement, {"old": old, "new": copy.lastrowid})
            return bool(db.execute("DELETE FROM facts WHERE id = ?", (old,)).rowcount)

        self._database.revision += 1
        return await self._database.run(write)
