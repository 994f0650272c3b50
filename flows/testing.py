"""Run an operator, or a familiar's whole flow, in virtual time: an hour passes in a moment."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import looptime
import reactivex as rx
from reactivex import Observable
from reactivex.subject import Subject

from flows.api import message
from flows.config.config import Config
from flows.config.home import Home
from flows.conversation import conversations
from flows.extensions import check
from flows.life import Life
from flows.media import Text
from flows.memory.index import Notes, open_index
from flows.memory.memory import Memory
from flows.persona import Persona
from flows.stages import Services
from operators.bridge import LoopScheduler, Operator, T, U, from_async
from operators.events import Event
from operators.messages import Channel, Input, Message
from operators.model import Model, Piece, Request
from sinks.outbox import TextOutbox
from sinks.store.database import Database

MODEL_S = 0.4  # that a scripted model takes


def feed(
    operator: Operator[T, U], items: Iterable[tuple[float, T]], until_s: float = 3600
) -> list[tuple[float, U]]:
    """Give an operator each item at its time in seconds, and return what it emits, and when."""

    async def main() -> list[tuple[float, U]]:
        async with asyncio.TaskGroup() as tasks:
            emitted = (
                operator(_at_their_times(items))
                .take_until(rx.timer(until_s))
                .map(lambda item: (_now(), item))
            )
            return await LoopScheduler(tasks).last(emitted.to_list())

    return in_virtual_time(main())


@dataclass
class Rehearsal:
    """What the flow did. It is also the platform that the flow posts to."""

    sent: list[tuple[float, str]] = field(default_factory=list)
    requests: list[Request] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        self.sent.append((_now(), text))
        return nonce

    async def show_typing(self, channel: Channel) -> None: ...

    async def react(self, message: Message, emoji: str) -> None:
        self.sent.append((_now(), f"(reacts with {emoji})"))


def rehearse(
    folder: Path,
    said: Iterable[tuple[float, Input | str]],
    answer: Callable[[Request], str],
    *,
    until_s: float = 60,
    watch: Callable[[Event], None] = lambda _: None,
) -> Rehearsal:
    """Run the flow of the familiar in a folder, with its extensions but an empty memory, and `answer` as its model.

    Each input comes at its time in seconds; plain text is a direct address in the channel `1`.
    """
    rehearsal = Rehearsal()

    def model(request: Request) -> Observable[Piece]:
        rehearsal.requests.append(request)
        return rx.timer(MODEL_S).map(lambda _: answer(request))

    def as_input(change: Input | str) -> Input:
        now = datetime.now(UTC) + timedelta(seconds=_now())
        return replace(message("1", "Friend", change), time=now) if isinstance(change, str) else change

    async def main() -> None:
        async with staged(Home(folder), model) as (life, services, events):
            events.subscribe(rehearsal.events.append)
            events.subscribe(watch)
            text, inputs = (
                Text(TextOutbox(rehearsal, services.memory.history, life.scheduler)),
                Subject[Input](),
            )
            life.subscribe(conversations(inputs, services, lambda _: text))
            life.subscribe(services.side_inputs(events).do_action(inputs.on_next))
            life.subscribe(_at_their_times(said).map(as_input).do_action(inputs.on_next))
            await asyncio.sleep(until_s)

    in_virtual_time(main())
    return rehearsal


@asynccontextmanager
async def staged(home: Home, model: Model) -> AsyncIterator[tuple[Life, Services, Subject[Event]]]:
    """A familiar's services around a given model, with a database that is thrown away."""
    config, events = Config(home), Subject[Event]()
    check(config)
    async with asyncio.TaskGroup() as tasks:
        life = Life(tasks)
        async with life.closing:
            scratch = Home(Path(life.closing.enter_context(TemporaryDirectory())))
            database = await life.closing.enter_async_context(Database(scratch.database, events.on_next))
            index = await open_index(life, database, scratch, embeddings=False, report=events.on_next)
            await Notes(home, index).sync()
            memory = await Memory.open(config, database, index)
            life.closing.push_async_callback(asyncio.sleep, 5)  # for the sends in flight
            yield life, Services(config, Persona(config), memory, model, events.on_next), events
    if life.error:
        raise life.error


def in_virtual_time(main: Coroutine[Any, Any, T]) -> T:
    with asyncio.Runner(loop_factory=looptime.new_event_loop) as runner:
        return runner.run(main)


def _at_their_times(items: Iterable[tuple[float, T]]) -> Observable[T]:
    async def wait_for_each() -> AsyncGenerator[T, None]:
        for time_s, item in sorted(items, key=lambda pair: pair[0]):
            await asyncio.sleep(time_s - _now())
            yield item

    return from_async(wait_for_each)


def _now() -> float:
    return round(asyncio.get_running_loop().time(), 3)
