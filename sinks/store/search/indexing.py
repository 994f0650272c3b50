"""The short jobs that fill the index. Each may run in two processes at once, and tolerates the other's work."""

import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from operators.bridge import EPOCH
from operators.memory.embedder import Vector
from operators.memory.terms import MAX_INDEXED_CHARS, index_terms
from sinks.store.search.schema import EMBEDDED, NEW, WORDED

BATCH_ENTRIES = 50
BATCH_CHARS = 10_000

_AT_STAGE = f"stage < {EMBEDDED} AND stage = ?"  # spelled so that the partial index applies


def moment(time_us: int | None) -> datetime | None:
    return None if time_us is None else EPOCH + timedelta(microseconds=time_us)


def add_keywords(db: sqlite3.Connection) -> int:
    """Make a batch of new entries searchable by keyword, and return how many."""
    batch = sorted(
        (entry, index_terms(text, author, time)) for entry, text, author, time in _waiting(db, NEW)
    )
    for entry, terms in batch:
        if _advance(db, entry, WORDED):
            db.execute("INSERT INTO keywords (rowid, terms) VALUES (?, ?)", (entry, terms))
    return len(batch)


def texts_to_embed(db: sqlite3.Connection) -> dict[int, str]:
    return {entry: f"{author}: {text}" if author else text for entry, text, author, _ in _waiting(db, WORDED)}


def add_vectors(db: sqlite3.Connection, model: str, vectors: Mapping[int, Vector]) -> None:
    insert = "INSERT OR REPLACE INTO vectors (entry, model, vector) VALUES (?, ?, ?)"
    for entry, vector in vectors.items():
        if _advance(db, entry, EMBEDDED):
            db.execute(insert, (entry, model, vector.tobytes()))


def retire_vectors(db: sqlite3.Connection, model: str) -> int:
    """Queue again a batch of entries that another model embedded, and return how many. Such vectors are the oldest."""
    oldest = db.execute("SELECT entry, model FROM vectors ORDER BY id LIMIT ?", (BATCH_ENTRIES,))
    if stale := [(entry,) for entry, maker in oldest if maker != model]:
        db.executemany("DELETE FROM vectors WHERE entry = ?", stale)
        db.executemany(f"UPDATE entries SET stage = {WORDED} WHERE id = ?", stale)
    return len(stale)


def backlog(db: sqlite3.Connection) -> tuple[int, int]:
    """How many entries lack keywords, and how many lack a vector."""
    query = f"SELECT count(*) FROM entries WHERE {_AT_STAGE}"
    new, worded = (db.execute(query, (stage,)).fetchone()[0] for stage in (NEW, WORDED))
    return new, new + worded


def stored_notes(db: sqlite3.Connection) -> dict[str, str]:
    return dict(db.execute("SELECT name, text FROM notes"))


def change_notes(db: sqlite3.Connection, changes: Sequence[tuple[str, str | None]]) -> None:
    """Set passages by name; None removes one."""
    db.executemany("DELETE FROM notes WHERE name = ?", [(name,) for name, _ in changes])
    db.executemany("INSERT INTO notes (name, text) VALUES (?, ?)", [each for each in changes if each[1]])


def _waiting(db: sqlite3.Connection, stage: int) -> Iterator[tuple[int, str, str | None, datetime | None]]:
    """A batch of the entries at a stage: notes first, then the newest."""
    rows = db.execute(
        f"SELECT id, text, author, time_us FROM entry_texts WHERE {_AT_STAGE} ORDER BY -time_us LIMIT ?",
        (stage, BATCH_ENTRIES),
    ).fetchall()
    room = BATCH_CHARS
    for entry, text, author, time_us in rows:
        yield entry, text[:MAX_INDEXED_CHARS], author, moment(time_us)
        if (room := room - len(text)) <= 0:
            return


def _advance(db: sqlite3.Connection, entry: int, stage: int) -> bool:
    """False if the entry has gone, or another process got there first."""
    return bool(
        db.execute("UPDATE entries SET stage = ?2 WHERE id = ?1 AND stage = ?2 - 1", (entry, stage)).rowcount
    )
