"""The line for one server's places: replies first, then the rest of a turn's calls, then background work."""

import asyncio
from bisect import insort
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from enum import IntEnum

from operators.errors import ModelError
from operators.model import Request

MAX_WAITING = 1024
MAX_BACKGROUND = 4  # at once


class Rank(IntEnum):
    REPLY, TURN, BACKGROUND = range(3)

    @classmethod
    def of(cls, request: Request) -> "Rank":
        return (
            cls.REPLY if request.slot.startswith("reply") else cls.TURN if request.turn_id else cls.BACKGROUND
        )


class GaveWay(Exception):
    """A background call was cut for one that somebody is waiting on. It should line up again."""


@dataclass(slots=True, eq=False)
class _Ticket:
    rank: Rank
    admitted: asyncio.Event = field(default_factory=asyncio.Event)
    cut: asyncio.Timeout = field(default_factory=lambda: asyncio.timeout(None))


class Line:
    def __init__(self) -> None:
        self._places = 1
        self._waiting: list[_Ticket] = []
        self._served: set[_Ticket] = set()
        self._background: set[_Ticket] = set()  # those of the served that can give way

    @asynccontextmanager
    async def place(self, rank: Rank, places: int, patience_s: float) -> AsyncIterator[None]:
        """Hold one of so many places. Background work waits for as long as it takes, and may raise GaveWay."""
        if len(self._waiting) >= MAX_WAITING:
            raise ModelError("Too many model calls are waiting already.", transient=True)
        self._places, ticket = places, _Ticket(rank)
        try:
            async with ticket.cut:
                insort(self._waiting, ticket, key=lambda each: each.rank)
                self._advance()
                if not ticket.admitted.is_set():
                    async with asyncio.timeout(None if rank is Rank.BACKGROUND else patience_s):
                        await ticket.admitted.wait()
                yield
        except TimeoutError:
            if ticket.cut.expired():
                raise GaveWay from None
            raise ModelError(
                f"The model was busy with other calls for {patience_s:g} s.", outage=True
            ) from None
        finally:
            if not ticket.admitted.is_set():
                self._waiting.remove(ticket)
            self._served.discard(ticket)
            self._background.discard(ticket)
            self._advance()

    def _advance(self) -> None:
        while self._waiting:
            ticket, is_full = self._waiting[0], len(self._served) >= self._places
            if ticket.rank is Rank.BACKGROUND:
                if is_full or len(self._background) >= MAX_BACKGROUND:
                    return
                self._background.add(ticket)
            elif is_full:
                if not self._background:
                    return
                self._served.discard(yielding := self._background.pop())
                yielding.cut.reschedule(0)
                continue
            self._served.add(self._waiting.pop(0))
            ticket.admitted.set()
