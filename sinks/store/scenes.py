"""Where each channel's present scene begins, and the replies in it."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from operators.messages import Line
from sinks.store.database import Database
from sinks.store.history import LINE, line_from, scene_start

MAX_RETOLD = 20  # lines, on either side of a reply


@dataclass(frozen=True, slots=True)
class Reply:
    turn_id: str
    chunks: tuple[Line, ...]
    unconfirmed: tuple[Line, ...]  # of the chunks
    people: frozenset[str]  # whom it answered
    answered: tuple[Line, ...]
    since: tuple[Line, ...]  # what people have said after it


class SceneStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def begin(self, channel_id: str) -> None:
        """Leave everything said so far, and its summary, out of later prompts."""

        def write(db: sqlite3.Connection) -> None:
            db.execute(
                "INSERT OR REPLACE INTO scenes SELECT ?1, coalesce(max(position), -1) FROM lines WHERE channel = ?1",
                (channel_id,),
            )
            db.execute("DELETE FROM summaries WHERE channel = ?", (channel_id,))

        await self._database.run(write)

    async def reply(self, channel_id: str, turn_id: str | None = None) -> Reply | None:
        """What a turn posted; by default the scene's last reply, unless that was spoken, imported or a greeting."""
        return await self._database.run(
            lambda db: _reply(db, channel_id, turn_id or _last_turn(db, channel_id))
        )

    async def texts(self, channel_id: str, line_ids: Sequence[str]) -> dict[str, str]:
        """Of those that are still stored, by id."""
        query = "SELECT id, text FROM lines WHERE channel = ? AND id IN (SELECT value FROM json_each(?))"
        return await self._database.run(
            lambda db: dict(db.execute(query, (channel_id, json.dumps(line_ids))))
        )


def _last_turn(db: sqlite3.Connection, channel_id: str) -> str:
    row = db.execute(
        "SELECT turn FROM lines WHERE channel = ? AND position > ? AND role = 'assistant'"
        " ORDER BY position DESC, seq DESC LIMIT 1",
        (channel_id, scene_start(db, channel_id)),
    ).fetchone()
    return str(row[0] or "") if row else ""


def _reply(db: sqlite3.Connection, channel_id: str, turn_id: str) -> Reply | None:
    start = scene_start(db, channel_id)
    rows = db.execute(
        f"SELECT answers, confirmed, {LINE} FROM lines WHERE channel = ? AND position > ? AND turn = ? ORDER BY seq",
        (channel_id, start, turn_id),
    ).fetchall()
    if not rows:
        return None
    chunks = tuple(line_from(row[2:]) for row in rows)
    position, people = chunks[0].position, frozenset(json.loads(rows[0][0]))

    def latest(after: int, through: int) -> list[Line]:
        found = db.execute(
            f"SELECT {LINE} FROM lines WHERE channel = ? AND position > ? AND position <= ? AND turn IS NOT ?"
            " ORDER BY position DESC, seq DESC LIMIT ?",
            (channel_id, after, through, turn_id, MAX_RETOLD),
        )
        said: list[Line] = []
        for line in map(line_from, found):
            if line.role == "assistant":
                break
            said.insert(0, line)
        return said

    return Reply(
        turn_id,
        chunks,
        tuple(chunk for chunk, row in zip(chunks, rows, strict=True) if not row[1]),
        people,
        tuple(line for line in latest(start, position) if line.author.id in people),
        tuple(latest(position, 2**63 - 1)),
    )
