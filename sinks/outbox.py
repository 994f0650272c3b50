"""The one way out: a chunk that has begun to leave is finished and recorded, whatever becomes of its turn."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from copy import copy

import reactivex as rx
from reactivex import Observable
from reactivex.subject import AsyncSubject

from operators.bridge import LoopScheduler
from operators.errors import DeliveryError
from operators.events import Landed, Trouble
from operators.messages import Deleted, Message
from operators.ports import Platform
from operators.turn.turn import Turn
from sinks.store.history import HistoryStore

SEND_TIMEOUT_S = 45.0


class TextOutbox:
    def __init__(self, platform: Platform, history: HistoryStore, scheduler: LoopScheduler) -> None:
        self._platform = platform
        self._history = history
        self._scheduler = scheduler
        self._in_flight: set[asyncio.Task[None]] = set()

    def to(self, platform: Platform) -> "TextOutbox":
        """The same outbox, drained as one, for another platform."""
        other = copy(self)
        other._platform = platform
        return other

    def send(self, turn: Turn, text: str, reply_to: str | None) -> Observable[Landed]:
        def commit(_: object) -> Observable[Landed]:
            receipt: AsyncSubject[Landed] = AsyncSubject()
            turn.state.sending.on_next(True)
            self._start(self._deliver(turn, text, reply_to, receipt))
            return receipt

        return rx.defer(commit)

    def show_typing(self, turn: Turn) -> None:
        self._start(self._try(turn, "showing typing", lambda: self._platform.show_typing(turn.channel)))

    def react(self, turn: Turn, message: Message, emoji: str) -> None:
        self._start(self._try(turn, "adding a reaction", lambda: self._platform.react(message, emoji)))

    async def drain(self, timeout_s: float) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=timeout_s)

    async def _deliver(
        self, turn: Turn, text: str, reply_to: str | None, receipt: AsyncSubject[Landed]
    ) -> None:
        try:
            landed = Landed(message_id=await self._post(turn, text, reply_to), text=text)
        except Exception as error:
            if not receipt.observers:  # its turn was cancelled, so nobody else will say so
                turn.report(Trouble(doing="sending a message", error=error))
            receipt.on_error(error)
            turn.state.sending.on_next(False)
        else:
            turn.report(landed)
            turn.state.land(turn.messages)
            turn.state.sending.on_next(False)
            receipt.on_next(landed)
            receipt.on_completed()

    async def _post(self, turn: Turn, text: str, reply_to: str | None) -> str:
        """If it is unknown whether the chunk landed, it stays in history as unconfirmed."""
        nonce = secrets.token_hex(12)
        await self._history.stage(turn, nonce, text)
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                message_id = await self._platform.send(turn.channel, text, nonce=nonce, reply_to=reply_to)
        except DeliveryError:
            self._history.record(Deleted(turn.channel.id, frozenset({nonce})))
            raise
        await self._try(turn, "confirming a message", lambda: self._history.confirm(turn, nonce, message_id))
        return message_id

    async def _try(self, turn: Turn, doing: str, effect: Callable[[], Awaitable[None]]) -> None:
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                await effect()
        except Exception as error:
            turn.report(Trouble(doing=doing, error=error))

    def _start(self, work: Coroutine[None, None, None]) -> None:
        task = self._scheduler.spawn(work)
        self._in_flight.add(task)
        task.add_done_callback(self._in_flight.discard)
