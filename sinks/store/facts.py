"""What the memory writer has learned, and what it has yet to read."""

import json
import sqlite3
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from functools import lru_cache

from operators.memory.learn import Fact
from operators.memory.recall import Hit
from operators.messages import Line
from sinks.store.database import Database
from sinks.store.history import LINE, are_unchanged, line_from, microseconds, time_from

_CURRENT = """
    WITH audience(channel) AS (SELECT value FROM json_each(:audience))
    SELECT id, channel, subject, text, time_us FROM facts
    WHERE {about} AND channel IN audience AND NOT EXISTS (
        SELECT 1 FROM replacements JOIN facts later ON later.id = newer
        WHERE older = facts.id AND later.channel IN audience
    )
    ORDER BY time_us DESC, id DESC LIMIT :limit
"""
_LINE = "channel = ? AND id = ?"


@lru_cache(maxsize=16)
def _as_json(audience: frozenset[str]) -> str:
    return json.dumps(list(audience))


class FactStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def due(self, turns: int, idle_since: datetime) -> list[str]:
        """The channels with so many unread turns, or with some and none newer than the time."""
        query = """
            SELECT channel FROM lines INDEXED BY lines_unread WHERE unread GROUP BY channel
            HAVING count(DISTINCT coalesce(turn, seq)) >= ? OR max(max(time_us, unread)) <= ?
        """
        values = (turns, microseconds(idle_since))
        return await self._database.run(lambda db: [row[0] for row in db.execute(query, values)])

    async def unread(self, channel_id: str, limit: int, *, newest: bool = False) -> list[Line]:
        order = "DESC" if newest else "ASC"
        query = f"""
            SELECT {LINE} FROM lines INDEXED BY lines_unread WHERE unread AND channel = ?
            ORDER BY position {order}, seq {order} LIMIT ?
        """
        rows = await self._database.run(lambda db: db.execute(query, (channel_id, limit)).fetchall())
        return list(map(line_from, reversed(rows) if newest else rows))

    async def about_person(self, audience: Collection[str], person_id: str, limit: int) -> list[Hit]:
        return await self._current("person_id = :who", audience, person_id, limit)

    async def about_topic(self, audience: Collection[str], topic: str, limit: int) -> list[Hit]:
        return await self._current(
            "person_id IS NULL AND subject = :who COLLATE NOCASE", audience, topic, limit
        )

    async def learn(
        self, channel_id: str, read: Sequence[Line], facts: Mapping[Fact, Collection[Hit]]
    ) -> bool:
        """Store each fact with those that it replaces, and mark the lines read, unless one has changed since."""

        def write(db: sqlite3.Connection) -> bool:
            if not are_unchanged(db, channel_id, read):
                return False
            for fact, replaced in facts.items():
                time_us = microseconds(max(line.time for line in fact.sources))
                fact_id = db.execute(
                    "INSERT INTO facts (channel, person_id, subject, text, time_us) VALUES (?, ?, ?, ?, ?)",
                    (channel_id, fact.person_id, fact.subject, fact.text, time_us),
                ).lastrowid
                db.executemany(
                    f"INSERT INTO fact_sources SELECT ?, seq FROM lines WHERE {_LINE}",
                    [(fact_id, channel_id, line.id) for line in fact.sources],
                )
                for old in replaced:  # lines that are read again may be older than what is known
                    pair = (int(old.id.removeprefix("fact:")), fact_id)
                    is_older = old.time is None or microseconds(old.time) <= time_us
                    db.execute(
                        "INSERT OR IGNORE INTO replacements VALUES (?, ?)", pair if is_older else pair[::-1]
                    )
            db.executemany(
                f"UPDATE lines SET unread = 0 WHERE {_LINE}", [(channel_id, line.id) for line in read]
            )
            return True

        return await self._database.run(write)

    async def _current(self, about: str, audience: Collection[str], who: str, limit: int) -> list[Hit]:
        values = {"audience": _as_json(frozenset(audience)), "who": who, "limit": limit}
        rows = await self._database.run(
            lambda db: db.execute(_CURRENT.format(about=about), values).fetchall()
        )
        return [
            Hit(
                kind="fact",
                id=f"fact:{n}",
                text=text,
                score=0,
                channel_id=channel,
                author=subject,
                time=time_from(us),
            )
            for n, channel, subject, text, us in rows
        ]
