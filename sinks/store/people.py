"""A person's say over what is stored about them."""

import hashlib
import sqlite3
from collections import defaultdict

from operators.errors import StoreError
from operators.messages import Deleted
from sinks.store.database import Database
from sinks.store.search.index import scrub


class People:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._opted_out: set[str] = set()

    async def load(self) -> "People":
        self._opted_out = await self._database.run(
            lambda db: {row[0] for row in db.execute("SELECT * FROM opted_out")}
        )
        return self

    def has_opted_out(self, person_id: str) -> bool:
        return _hash(person_id) in self._opted_out

    async def set_opted_out(self, person_id: str, opted_out: bool) -> None:
        change = (
            "INSERT OR IGNORE INTO opted_out VALUES (?)"
            if opted_out
            else "DELETE FROM opted_out WHERE person_hash = ?"
        )
        await self._database.run(lambda db: db.execute(change, (_hash(person_id),)).rowcount)
        (self._opted_out.add if opted_out else self._opted_out.discard)(_hash(person_id))

    async def count_messages(self, person_id: str) -> int:
        query = "SELECT count(*) FROM lines WHERE author_id = ?"
        return await self._database.run(lambda db: int(db.execute(query, (person_id,)).fetchone()[0]))

    async def forget(self, person_id: str) -> list[Deleted]:
        """Delete the person's messages, the replies to them, facts about them, and all that was made from those."""

        def delete(db: sqlite3.Connection) -> list[Deleted]:
            db.execute("DELETE FROM facts WHERE person_id = ?", (person_id,))
            db.execute("UPDATE spending SET person_id = NULL WHERE person_id = ?", (person_id,))
            rows = db.execute(
                "DELETE FROM lines WHERE author_id = ?1"
                " OR (answers IS NOT NULL AND ?1 IN (SELECT value FROM json_each(answers))) RETURNING channel, id",
                (person_id,),
            )
            ids = defaultdict(set)
            for channel_id, line_id in rows:
                ids[channel_id].add(line_id)
            return [Deleted(channel_id, frozenset(each)) for channel_id, each in ids.items()]

        return await self._database.run(delete)

    async def scrub(self) -> None:
        """Rewrite the files, since deleted words linger in the index, in free space and in the log."""

        def rewrite(db: sqlite3.Connection) -> None:
            scrub(db)
            db.commit()
            db.execute("VACUUM")
            if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise StoreError("another process is reading it, so deleted text may remain in its log")

        await self._database.run(rewrite)


def _hash(person_id: str) -> str:
    return hashlib.sha256(person_id.encode()).hexdigest()
