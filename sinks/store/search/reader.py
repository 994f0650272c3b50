"""Find a search's candidates, on a connection that only reads. All of this blocks."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.errors import StoreError
from operators.memory.embedder import DIMENSIONS, Vector
from operators.memory.ranking import Candidates, Matches, rank, rarity
from operators.memory.recall import Hit
from operators.memory.terms import Query
from sinks.store.database import BUSY_TIMEOUT_S
from sinks.store.search.catalogue import Catalogue
from sinks.store.search.indexing import moment

SEEDS = 100  # entries proposed by keywords, and as many by vectors

Ids = NDArray[np.int64]


def _beside(line: str, side: str, count: int) -> str:
    """SQL for the nearest lines before (`<`) or after (`>`) the `line` of an outer query, in its channel."""
    order = "DESC" if side == "<" else "ASC"
    return f"""
        SELECT seq FROM lines WHERE channel = {line}.channel
        AND position {side}= {line}.position AND (position != {line}.position OR seq {side} {line}.line)
        ORDER BY position {order}, seq {order} LIMIT {count}"""


_CANDIDATES = f"""
WITH seed AS (SELECT * FROM entry_texts WHERE id IN (SELECT value FROM json_each(:seeds))),
    audience AS (SELECT value FROM json_each(:audience))
SELECT it.id, it.line, ({_beside("it", "<", 1)}) AS previous, it.name, it.text, it.channel, it.author, it.time_us,
    CASE WHEN it.line THEN 'turn' WHEN it.fact THEN 'fact' ELSE 'note' END AS kind,
    (SELECT vector FROM vectors WHERE entry = it.id AND model = :model) AS vector
FROM entry_texts AS it
WHERE it.id IN (
    SELECT id FROM seed
    UNION SELECT near.id FROM seed JOIN entries AS near ON near.line IN ({_beside("seed", "<", 2)})
    UNION SELECT near.id FROM seed JOIN entries AS near ON near.line IN ({_beside("seed", ">", 2)})
) AND (it.note OR it.channel IN audience) AND NOT EXISTS (
    SELECT 1 FROM replacements JOIN facts ON facts.id = newer WHERE older = it.fact AND facts.channel IN audience
)
ORDER BY it.id DESC
"""
_GONE = "SELECT value FROM json_each(?) WHERE NOT EXISTS (SELECT 1 FROM entries WHERE entries.id = value)"


class Reader:
    def __init__(self, path: Path, model: str | None) -> None:
        self._path = path
        self._model = model
        self._catalogue = Catalogue(model)
        self._connection: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()

    def load(self) -> bool:
        """Bring the catalogue a step nearer to the database, and return whether it was behind."""
        with self._snapshot() as db:
            return self._catalogue.load_entries(db) or self._catalogue.load_vectors(db)

    def known(self, audience: frozenset[str], terms: Sequence[str]) -> set[str]:
        """Those of the terms that occur where the audience can see."""
        with self._snapshot() as db:
            visible = self._visible(db, audience)
            return {term for term in terms if _postings(db, [term], visible)}

    def search(self, audience: frozenset[str], query: Query, vector: Vector | None, limit: int) -> list[Hit]:
        with self._snapshot() as db:
            visible = self._visible(db, audience)
            self._catalogue.load_vectors(db)
            words, speakers, dates = (
                _postings(db, terms, visible) for terms in (query.words, query.speakers, query.dates)
            )
            seeds = self._seeds(db, visible, [*words, *speakers, *dates], vector)
            named = {"seeds": json.dumps(seeds), "audience": json.dumps(list(audience)), "model": self._model}
            rows = db.execute(_CANDIDATES, named).fetchall()
        if not rows:
            return []
        ids, total = np.array([row["id"] for row in rows]), int(visible.sum())
        places = {row["line"]: place for place, row in enumerate(rows) if row["line"]}
        candidates = Candidates(
            hits=[_hit(row) for row in rows],
            previous=np.array([places.get(row["previous"], -1) for row in rows]),
            words=_matches(words, ids, total),
            speakers=_matches(speakers, ids, total),
            dates=_matches(dates, ids, total),
            similarity=_cosines([row["vector"] for row in rows], vector),
        )
        return rank(candidates, limit)

    def _visible(self, db: sqlite3.Connection, audience: frozenset[str]) -> NDArray[np.bool_]:
        while self._catalogue.load_entries(db):
            pass
        return self._catalogue.visible(audience)

    def _seeds(
        self, db: sqlite3.Connection, visible: NDArray[np.bool_], postings: list[Ids], vector: Vector | None
    ) -> list[int]:
        """The visible entries with the rarest terms, and those with the nearest vectors."""
        by_terms, total = np.zeros(len(visible), np.float32), int(visible.sum())
        for posting in postings:
            by_terms[posting] += rarity(len(posting), total)
        measures: list[NDArray[Any]] = [by_terms]
        if vector is not None and vector.any():
            measures.append(self._catalogue.agreement(vector))
        while True:
            seeds = [entry for measure in measures for entry in _highest(measure, visible)]
            if not (gone := [entry for (entry,) in db.execute(_GONE, (json.dumps(seeds),))]):
                return seeds
            self._catalogue.drop(gone)
            visible[gone] = False

    @contextmanager
    def _snapshot(self) -> Iterator[sqlite3.Connection]:
        try:
            if not self._connection:
                self._connection = sqlite3.connect(self._path, timeout=BUSY_TIMEOUT_S)
                self._connection.row_factory = sqlite3.Row
                self._connection.execute("PRAGMA query_only = ON")
            with self._connection as db:
                db.execute("BEGIN")
                yield db
        except sqlite3.Error as error:
            raise StoreError(f"{self._path}: {error}") from error


def _postings(db: sqlite3.Connection, terms: Sequence[str], visible: NDArray[np.bool_]) -> list[Ids]:
    """For each term that occurs, the visible entries that hold it, in ascending order."""
    query = "SELECT coalesce(group_concat(rowid), '') FROM keywords WHERE keywords MATCH ?"
    found = (
        np.fromstring(db.execute(query, (f'"{term}"',)).fetchone()[0], np.int64, sep=",") for term in terms
    )
    return [seen for posting in found if len(seen := posting[visible[posting]])]


def _highest(measure: NDArray[Any], visible: NDArray[np.bool_]) -> list[int]:
    """The visible entries that measure highest, above zero. Of equals, the newest win."""
    entries = np.flatnonzero(visible & (measure > 0))
    if len(entries) > SEEDS:
        entries = entries[measure[entries] >= np.partition(measure[entries], -SEEDS)[-SEEDS]]
    return list(map(int, entries[np.argsort(measure[entries], kind="stable")[-SEEDS:]]))


def _matches(postings: list[Ids], ids: Ids, total: int) -> Matches:
    held = [posting.take(posting.searchsorted(ids), mode="clip") == ids for posting in postings]
    rarities = [rarity(len(posting), total) for posting in postings]
    return Matches(np.array(held, np.bool_).reshape(-1, len(ids)), np.array(rarities))


def _cosines(blobs: list[bytes | None], vector: Vector | None) -> NDArray[np.float64]:
    if vector is None:
        return np.full(len(blobs), np.nan)
    joined = b"".join(blob or bytes(DIMENSIONS) for blob in blobs)
    theirs = np.frombuffer(joined, np.int8).reshape(-1, DIMENSIONS).astype(np.float32)
    with np.errstate(invalid="ignore"):
        lengths = np.linalg.norm(theirs, axis=1) * np.linalg.norm(vector)
        return np.asarray(
            np.einsum("ij,j", theirs, vector) / lengths, np.float64
        )  # `@` would wake BLAS's threads


def _hit(row: sqlite3.Row) -> Hit:
    return Hit(
        kind=row["kind"],
        id=row["name"],
        text=row["text"],
        score=0,
        channel_id=row["channel"],
        author=row["author"],
        time=moment(row["time_us"]),
    )
