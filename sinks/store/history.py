"""What was said in each channel, in the order in which it happened."""

import asyncio
import json
import sqlite3
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import groupby, islice
from typing import Any

from operators.bridge import EPOCH
from operators.events import Revised
from operators.messages import (
    Author,
    Deleted,
    Edited,
    Input,
    Interrupt,
    Line,
    Message,
    Reposted,
    Transcript,
    Typing,
)
from operators.turn.turn import Turn
from sinks.store.database import Database

LINE = "id, role, author_id, author, text, time_us, position"
FAMILIAR_ID = "familiar"  # the author id of its own lines
IMPORT_BATCH = 2000  # lines a transaction, so that a running familiar can write in between

_INSERT = f"""
    INSERT INTO lines (channel, {LINE}, unread, answers, turn, confirmed)
    VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
"""
_UPSERT = _INSERT + "ON CONFLICT (channel, id) DO UPDATE SET text = excluded.text WHERE text != excluded.text"
_MICROSECOND = timedelta(microseconds=1)


class HistoryStore:
    def __init__(self, database: Database) -> None:
        self._database = database

    @property
    def database(self) -> Database:
        return self._database

    @property
    def revision(self) -> int:
        return self._database.revision

    def record(self, change: Input) -> None:
        """Queue the write and return, so that a slow disk never delays a cancellation."""
        if isinstance(change, Typing | Interrupt):
            return
        revises, loop = isinstance(change, Edited | Deleted), asyncio.get_running_loop()

        def write(db: sqlite3.Connection) -> None:
            before = db.total_changes
            _apply(db, change)
            if revises and db.total_changes > before:
                loop.call_soon_threadsafe(self._database.report, Revised(channel_id=change.channel_id))

        self._database.revision += revises
        self._database.post(write, "storing a message")

    async def is_empty(self, channel_id: str) -> bool:
        return not await self._database.run(lambda db: _last_position(db, channel_id))

    async def recent(self, up_to: Message, limit: int) -> Transcript:
        def read(db: sqlite3.Connection) -> Transcript:
            rows = db.execute(
                f"SELECT {LINE} FROM lines WHERE channel = ? AND position > ? AND position <= ?"
                " ORDER BY position DESC, seq DESC LIMIT ?",
                (up_to.channel_id, scene_start(db, up_to.channel_id), _position(db, up_to), limit + 1),
            ).fetchall()
            return Transcript(tuple(map(line_from, reversed(rows[:limit]))), complete=len(rows) <= limit)

        return await self._database.run(read)

    async def stage(self, turn: Turn, nonce: str, text: str) -> None:
        """Write a chunk down before it is sent, so that a crash cannot lose one that landed."""
        await self._database.run(lambda db: _write_reply(db, turn, nonce, text, turn.id))

    def record_speech(self, turn: Turn, line_id: str, heard: str) -> None:
        """Write down, or extend, as much of a spoken reply as was heard."""
        self._database.post(lambda db: _write_reply(db, turn, line_id, heard, None), "storing speech")

    def confirm(self, turn: Turn, nonce: str, message_id: str) -> None:
        update = "UPDATE OR REPLACE lines SET id = ?, confirmed = 1 WHERE channel = ? AND id = ?"
        values = (message_id, turn.channel.id, nonce)
        self._database.post(lambda db: db.execute(update, values).rowcount, "confirming a message")

    async def revise(self, turn: Turn, message_id: str, text: str, *, confirmed: bool) -> None:
        """Change a chunk's text, unless the chunk has been deleted."""
        update = "UPDATE lines SET text = ?, confirmed = ? WHERE channel = ? AND id = ?"
        values = (text, confirmed, turn.channel.id, message_id)
        await self._database.run(lambda db: db.execute(update, values).rowcount)

    async def add(self, channel_id: str, lines: Sequence[Line], *, unread: bool = False) -> int:
        """Merge lines into a channel by their time, keeping their order. Return how many ids were new."""

        def rows() -> Iterator[tuple[Any, ...]]:
            position = 0
            speakers: set[str] = set()
            for role, run in groupby(lines, lambda line: line.role):
                answers, speakers = speakers if role == "assistant" else set(), set()
                for line in run:
                    position = max(position + 1, microseconds(line.time))
                    speakers.add(line.author.id)
                    yield _row(channel_id, line, position, unread=unread, answers=answers)

        ordered = rows()
        added = 0
        for _ in range(0, len(lines), IMPORT_BATCH):
            added += await self._database.run(
                lambda db: (
                    db.executemany(_INSERT + "ON CONFLICT DO NOTHING", islice(ordered, IMPORT_BATCH)).rowcount
                )
            )
        return added

    async def each_turn(self, channel_id: str, visit: Callable[[Line, bool], None]) -> None:
        """Visit a channel's turns, a reply's chunks as one, with whether all of it is known to have landed."""

        def read(db: sqlite3.Connection) -> None:
            rows = db.execute(
                f"SELECT coalesce(turn, seq), confirmed, {LINE} FROM lines WHERE channel = ? ORDER BY position, seq",
                (channel_id,),
            )
            for _, group in groupby(rows, lambda row: row[0]):
                chunks = list(group)
                lines = [line_from(chunk[2:]) for chunk in chunks]
                text = "\n\n".join(line.text for line in lines)
                visit(replace(lines[0], text=text), all(chunk[1] for chunk in chunks))

        await self._database.run(read)


def line_from(row: Sequence[Any]) -> Line:
    line_id, role, author_id, author, text, time_us, position = row
    return Line(line_id, role, Author(author_id, author), text, time_from(time_us), position)


def are_unchanged(db: sqlite3.Connection, channel_id: str, lines: Sequence[Line]) -> bool:
    """Whether the lines are still stored as they were read."""
    query = "SELECT 1 FROM lines WHERE channel = ? AND id = ? AND text = ?"
    return all(db.execute(query, (channel_id, line.id, line.text)).fetchone() for line in lines)


def scene_start(db: sqlite3.Connection, channel_id: str) -> int:
    """The position after which the channel's present scene begins."""
    row = db.execute("SELECT start FROM scenes WHERE channel = ?", (channel_id,)).fetchone()
    return int(row[0]) if row else -1


def time_from(time_us: int) -> datetime:
    return EPOCH + time_us * _MICROSECOND


def microseconds(time: datetime) -> int:
    return (time - EPOCH) // _MICROSECOND


def _apply(db: sqlite3.Connection, change: Input) -> None:
    match change:
        case Message():
            position = max(microseconds(change.time), _last_position(db, change.channel_id) + 1)
            db.execute(_UPSERT, _row(change.channel_id, Line.of(change), position))
        case Edited(message):
            db.execute(
                "UPDATE lines SET text = ?1 WHERE channel = ?2 AND id = ?3 AND text != ?1",
                (message.text, message.channel_id, message.id),
            )
        case Reposted(original_id, message):
            db.execute(
                "UPDATE OR IGNORE lines SET id = ?, author = ?, text = ? WHERE channel = ? AND id = ?",
                (message.id, message.author.name, message.text, message.channel_id, original_id),
            )
        case Deleted(channel_id, ids):
            db.executemany(
                "DELETE FROM lines WHERE channel = ? AND id = ?", [(channel_id, each) for each in ids]
            )


def _write_reply(db: sqlite3.Connection, turn: Turn, line_id: str, text: str, turn_id: str | None) -> None:
    line = Line(line_id, "assistant", Author(FAMILIAR_ID, turn.character.name), text, datetime.now(UTC))
    answers = {message.author.id for message in turn.messages}
    position = _position(db, turn.messages[-1])
    db.execute(_UPSERT, _row(turn.channel.id, line, position, answers=answers, turn_id=turn_id))


def _row(
    channel_id: str,
    line: Line,
    position: int,
    *,
    unread: bool = True,
    answers: Collection[str] = (),
    turn_id: str | None = None,  # only a chunk that is about to be sent has one
) -> tuple[Any, ...]:
    said = (line.id, line.role, line.author.id, line.author.name, line.text, microseconds(line.time))
    answered = json.dumps(sorted(answers)) if answers else None
    return (channel_id, *said, position, unread, answered, turn_id, turn_id is None)


def _position(db: sqlite3.Connection, message: Message) -> int:
    """Where the message stands, or the channel's end if it is gone."""
    query = "SELECT position FROM lines WHERE channel = ? AND id = ?"
    row = db.execute(query, (message.channel_id, message.id)).fetchone()
    return int(row[0]) if row else _last_position(db, message.channel_id)


def _last_position(db: sqlite3.Connection, channel_id: str) -> int:
    return db.execute("SELECT max(position) FROM lines WHERE channel = ?", (channel_id,)).fetchone()[0] or 0
