"""The one way out: a chunk that has begun to leave is finished and recorded, whatever becomes of its turn."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Coroutine
from copy import copy
from dataclasses import replace
from functools import partial

from reactivex import Observable
from reactivex.subject import AsyncSubject

from operators.bridge import LoopScheduler
from operators.errors import DeliveryError
from operators.events import Landed, Report, Trouble
from operators.messages import Channel, Deleted, Message
from operators.ports import Editor, Platform
from operators.stream import defer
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

    @property
    def can_edit(self) -> bool:
        return isinstance(self._platform, Editor)

    def send(self, turn: Turn, text: str, reply_to: str | None) -> Observable[Landed]:
        async def post() -> Landed:
            landed = Landed(message_id=await self._post(turn, text, reply_to), text=text)
            turn.report(landed)
            turn.state.land(turn.messages)
            return landed

        return self._commit(turn, "sending a message", post)

    def edit(self, turn: Turn, shown: Landed, text: str) -> Observable[Landed]:
        async def revise() -> Landed:
            """If it is unknown whether the edit landed, its text stays in history as unconfirmed."""
            record = partial(self._history.revise, turn, shown.message_id)
            await record(text, confirmed=False)
            try:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    await self._editor.edit_post(turn.channel, shown.message_id, text)
            except DeliveryError:
                await record(shown.text, confirmed=True)
                raise
            await self._try(turn, "confirming an edit", lambda: record(text, confirmed=True))
            return replace(shown, text=text)

        return self._commit(turn, "editing a message", revise)

    def remove(self, turn: Turn, shown: Landed) -> Observable[Landed]:
        async def delete() -> Landed:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                await self._editor.delete_post(turn.channel, shown.message_id)
            self._history.record(Deleted(turn.channel.id, frozenset({shown.message_id})))
            return replace(shown, text="")

        return self._commit(turn, "deleting a message", delete)

    def show_typing(self, turn: Turn) -> None:
        self._start(self._try(turn, "showing typing", lambda: self._platform.show_typing(turn.channel)))

    def react(self, turn: Turn, message: Message, emoji: str) -> None:
        self._start(self._try(turn, "adding a reaction", lambda: self._platform.react(message, emoji)))

    def announce(self, channel: Channel, text: str, report: Report) -> None:
        async def post() -> None:
            try:
                async with asyncio.timeout(SEND_TIMEOUT_S):
                    await self._platform.send(channel, text, nonce=secrets.token_hex(12), reply_to=None)
            except Exception as error:
                report(Trouble(channel_id=channel.id, doing="posting a notice", error=error))

        self._start(post())

    async def drain(self, timeout_s: float) -> None:
        if self._in_flight:
            await asyncio.wait(self._in_flight, timeout=timeout_s)

    @property
    def _editor(self) -> Editor:
        if not isinstance(self._platform, Editor):
            raise DeliveryError("Messages cannot be changed here.")
        return self._platform

    def _commit(self, turn: Turn, doing: str, write: Callable[[], Awaitable[Landed]]) -> Observable[Landed]:
        async def deliver(receipt: AsyncSubject[Landed]) -> None:
            try:
                landed = await write()
            except Exception as error:
                if not receipt.observers:  # its turn was cancelled, so nobody else will say so
                    turn.report(Trouble(doing=doing, error=error))
                receipt.on_error(error)
                turn.state.sending.on_next(False)
            else:
                turn.state.sending.on_next(False)
                receipt.on_next(landed)
                receipt.on_completed()

        def commit(_: object) -> Observable[Landed]:
            receipt: AsyncSubject[Landed] = AsyncSubject()
            turn.state.sending.on_next(True)
            self._start(deliver(receipt))
            return receipt

        return defer(commit)

    async def _post(self, turn: Turn, text: str, reply_to: str | None) -> str:
        """If it is unknown whether the chunk landed, it counts as said, and stays in history as unconfirmed."""
        nonce = secrets.token_hex(12)
        await self._history.stage(turn, nonce, text)
        try:
            async with asyncio.timeout(SEND_TIMEOUT_S):
                message_id = await self._platform.send(turn.channel, text, nonce=nonce, reply_to=reply_to)
        except DeliveryError:
            self._history.record(Deleted(turn.channel.id, frozenset({nonce})))
            raise
        except Exception:
            turn.state.land(turn.messages)  # or the next turn might answer them a second time
            raise
        self._history.confirm(turn, nonce, message_id)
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
