"""How far each Discord channel has been read. History cannot tell, since lines are left out and forgotten."""

import sqlite3

from sinks.store.database import Database

_ADVANCE = """
    INSERT INTO bookmarks VALUES (?, ?)
    ON CONFLICT (channel) DO UPDATE SET message = max(message, excluded.message)
"""
_LATEST = """
    SELECT channel, message FROM bookmarks
    WHERE EXISTS (SELECT 1 FROM lines WHERE lines.channel = bookmarks.channel) ORDER BY message DESC LIMIT ?
"""


class Bookmarks:
    def __init__(self, database: Database) -> None:
        self._database = database

    def advance(self, channel_id: str, message_id: int) -> None:
        self._database.post(lambda db: db.execute(_ADVANCE, (channel_id, message_id)).rowcount, "bookmarking")

    async def latest(self, limit: int) -> dict[str, int]:
        """The last message seen in each of the most recently active channels that have history."""

        def read(db: sqlite3.Connection) -> dict[str, int]:
            return dict(db.execute(_LATEST, (limit,)))

        return await self._database.run(read)
