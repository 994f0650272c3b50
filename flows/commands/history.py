"""`familiar history export` and `import`: JSON Lines, a turn a line."""

import asyncio
import json
import sys
from argparse import Namespace
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import groupby, pairwise
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, field_validator

from flows.commands.init import found_or_made
from flows.config.environment import Environment
from flows.config.files import explain, reading
from flows.config.home import Home
from operators.errors import FamiliarError
from operators.messages import Author, Line
from operators.settings import AnyCase
from sinks.store.database import Database
from sinks.store.history import HistoryStore
from sinks.store.people import People
from sources.typos import ENCODING, JSON, advice

MAX_LINE_CHARS = 1_000_000

_TYPOS = {r"^\s*(\[|\{\s*$)|\},\s*$": "Write one whole turn a line, as `jq -c '.[]'` does from a list"} | JSON


class _Turn(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(min_length=1)
    role: Annotated[Literal["user", "assistant"], AnyCase]
    author: str
    author_id: str | None = None
    text: str
    time: Annotated[
        datetime,
        BeforeValidator(
            lambda value: datetime.fromisoformat(value.strip() if isinstance(value, str) else "")
        ),
    ]

    @field_validator("time")
    @classmethod
    def _in_range(cls, time: datetime) -> datetime:
        if not 1970 <= time.year < 3000:
            raise ValueError("the year must be from 1970 to 2999")
        return time

    def line(self) -> Line:
        time = self.time if self.time.tzinfo else self.time.replace(tzinfo=UTC)
        return Line(self.id, self.role, Author(self.author_id or self.author, self.author), self.text, time)


def export(arguments: Namespace) -> None:
    def write(line: Line, confirmed: bool) -> None:
        turn = {"id": line.id, "role": line.role, "author": line.author.name, "author_id": line.author.id}
        doubt = {} if confirmed else {"unconfirmed": True}
        print(json.dumps({**turn, "text": line.text, "time": line.time.isoformat(), **doubt}))

    async def main(home: Home) -> None:
        async with Database(home.database) as database:
            await HistoryStore(database).each_turn(arguments.channel, write)

    asyncio.run(main(Home.find(Environment.load()).require()))


def import_(arguments: Namespace) -> None:
    lines = read_turns(arguments.file)

    async def main(home: Home) -> None:
        async with Database(home.database) as database:
            allowed = list(_without_opted_out(lines, await People(database).load()))
            added = await HistoryStore(database).add(arguments.channel, allowed, unread=arguments.learn)
        print(f"Imported {added} turns; {len(allowed) - added} were there already.", file=sys.stderr)
        if left_out := len(lines) - len(allowed):
            print(f"Left out {left_out} by, or in reply to, people who opted out.", file=sys.stderr)

    asyncio.run(main(found_or_made(Environment.load())))


def read_turns(path: Path) -> list[Line]:
    lines = list(_read(path))  # all of it, so that a fault anywhere imports nothing
    # A reply may be stamped later than the input after it, so only people's turns show a file to be unsorted.
    if any(a > b for a, b in pairwise(line.time for line in lines if line.role == "user")):
        lines.sort(key=lambda line: line.time)
    return lines


def _without_opted_out(lines: list[Line], people: People) -> Iterator[Line]:
    answers_them = False
    for role, run in groupby(lines, lambda line: line.role):
        turns = list(run)
        if role == "user":
            allowed = [line for line in turns if not people.has_opted_out(line.author.id)]
            answers_them = len(allowed) < len(turns)
            yield from allowed
        elif not answers_them:
            yield from turns


def _read(path: Path) -> Iterator[Line]:
    seen: dict[str, Line] = {}
    with reading(path), path.open(encoding=ENCODING) as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE_CHARS + 1), ""), 1):
            if text.strip():
                line = _parse(text, f"{path}, line {number}")
                if seen.setdefault(line.id, line) != line:
                    raise FamiliarError(f"{path}, line {number}: another turn has the id {line.id!r} too.")
                yield line


def _parse(text: str, place: str) -> Line:
    if len(text) > MAX_LINE_CHARS:
        raise FamiliarError(f"{place} is longer than {MAX_LINE_CHARS:,} characters.")
    try:
        return _Turn.model_validate_json(text.rstrip()).line()
    except ValidationError as error:
        fault = explain(error, _Turn).replace("at line 1 column", "at column")
        cure = advice(_TYPOS, text) if error.errors()[0]["type"] in ("json_invalid", "model_type") else ""
        raise FamiliarError(f"{place}: {fault}.{cure} Nothing was imported.") from None
