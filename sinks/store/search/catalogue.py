"""What a search must know of every entry, kept in memory: its channel, and the signs of its vector."""

import sqlite3
from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from operators.memory.embedder import DIMENSIONS, Vector

LOAD_BATCH = 10_000
_GONE, _EVERYWHERE = 0, 1


class Catalogue:
    """Arrays by entry id, 53 bytes an entry. It learns of deletions only by `drop`, so it merely proposes."""

    def __init__(self, model: str | None) -> None:
        self._model = model
        self._codes: dict[str | None, int] = {None: _EVERYWHERE}
        self._channels = np.zeros(0, np.int32)
        self._embedded = np.zeros(0, np.bool_)
        self._signs = np.zeros((DIMENSIONS // 64, 0), np.uint64)
        self._last_entry = self._last_vector = 0

    def load_entries(self, db: sqlite3.Connection) -> bool:
        """Read a batch of new entries, and return whether there were any."""
        query = "SELECT id, channel FROM entries WHERE id > ? ORDER BY id LIMIT ?"
        if rows := db.execute(query, (self._last_entry, LOAD_BATCH)).fetchall():
            ids, channels = zip(*rows, strict=True)
            self._make_room(ids[-1])
            self._channels[list(ids)] = [self._codes.setdefault(c, len(self._codes) + 1) for c in channels]
            self._last_entry = ids[-1]
        return bool(rows)

    def load_vectors(self, db: sqlite3.Connection) -> bool:
        """Read a batch of new vectors, and return whether there were any."""
        query = "SELECT id, entry, vector FROM vectors WHERE id > ? AND model = ? ORDER BY id LIMIT ?"
        if self._model and (
            rows := db.execute(query, (self._last_vector, self._model, LOAD_BATCH)).fetchall()
        ):
            ids, entries, vectors = zip(*rows, strict=True)
            self._make_room(max(entries))
            self._signs[:, list(entries)] = _signs(np.frombuffer(b"".join(vectors), np.int8)).T
            self._embedded[list(entries)] = True
            self._last_vector = ids[-1]
            return True
        return False

    def drop(self, entries: Collection[int]) -> None:
        self._channels[list(entries)] = _GONE
        self._signs[:, list(entries)] = 0

    def visible(self, audience: frozenset[str]) -> NDArray[np.bool_]:
        allowed = np.zeros(len(self._codes) + 1, np.bool_)
        allowed[[self._codes.get(channel, _EVERYWHERE) for channel in (None, *audience)]] = True
        return allowed[self._channels]

    def agreement(self, vector: Vector) -> NDArray[np.int16]:
        """How many signs each entry's vector shares with this one, which follows their cosine closely."""
        shared = np.full(len(self._channels), DIMENSIONS, np.int16)
        for theirs, ours in zip(self._signs, _signs(vector)[0], strict=True):
            shared -= np.bitwise_count(theirs ^ ours)
        return shared * self._embedded

    def _make_room(self, entry: int) -> None:
        if entry >= len(self._channels):
            more = (0, entry + entry // 8 + 1 - len(self._channels))
            self._channels, self._embedded = np.pad(self._channels, more), np.pad(self._embedded, more)
            self._signs = np.pad(self._signs, ((0, 0), more))


def _signs(vectors: Vector) -> NDArray[np.uint64]:
    return np.packbits(vectors > 0).view(np.uint64).reshape(-1, DIMENSIONS // 64)
