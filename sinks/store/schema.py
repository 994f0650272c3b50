"""The tables. `PRAGMA user_version` counts the migrations applied; a released one is never edited."""

import sqlite3

from operators.errors import StoreError

MIGRATIONS = (
    """
    CREATE TABLE lines (
        seq INTEGER PRIMARY KEY AUTOINCREMENT,
        channel TEXT NOT NULL,
        id TEXT NOT NULL,
        role TEXT NOT NULL CHECK (role IN ('user', 'assistant')),
        author_id TEXT NOT NULL,
        author TEXT NOT NULL,
        text TEXT NOT NULL,
        time_us INTEGER NOT NULL,
        position INTEGER NOT NULL,
        turn TEXT,  -- shared by the chunks of one reply
        confirmed INTEGER NOT NULL DEFAULT 1,
        UNIQUE (channel, id)
    );
    CREATE INDEX lines_in_order ON lines (channel, position);
    """,
)


def migrate(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(f"it has format {version}, and this release knows {len(MIGRATIONS)}. Upgrade first.")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
