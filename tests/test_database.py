"""The store on a full disk, which SQLite's own limit on pages stands in for."""

import pytest

from operators.errors import StoreError
from sinks.store.database import Database

BIG = 100_000


async def test_writes_that_the_disk_refused_are_done_in_order_before_anything_later(tmp_path):
    troubles, connections = [], []

    def post(statement):
        database.post(lambda db: db.execute(statement).rowcount, "writing")

    def read():
        return database.run(lambda db: [name for (name,) in db.execute("SELECT name FROM kept")])

    async with Database(tmp_path / "db", troubles.append) as database:
        await database.run(connections.append)
        post("CREATE TABLE kept (name UNIQUE, filling)")
        await database.run(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())

        post(f"INSERT INTO kept VALUES ('said', zeroblob({BIG})), ('withdrawn', 0)")
        post("INSERT INTO kept VALUES ('said', 'breaks a constraint')")
        post("DELETE FROM kept WHERE name = 'withdrawn'")
        with pytest.raises(StoreError, match="full"):
            await read()
        database._thread.submit(connections[0].execute, f"PRAGMA max_page_count = {BIG}")

        assert await read() == ["said"]
        assert len(troubles) == 3
