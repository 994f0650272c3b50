"""The real graph, store and settings in virtual time, between a scripted model and a platform that takes notes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import looptime
from reactivex.subject import Subject

from flows.config.config import Config
from flows.config.home import Home
from flows.conversation import conversations
from flows.stages import Services
from operators.bridge import EPOCH, LoopScheduler, from_async
from operators.messages import Author, Channel, Deleted, Edited, Message
from operators.model import Request
from sinks.outbox import TextOutbox
from sinks.store.database import Database
from sinks.store.history import HistoryStore

HALL = Channel("1")


def now():
    return round(asyncio.get_running_loop().time(), 3)


@dataclass
class Call:
    request: Request
    started: float
    ended: float | None = None

    @property
    def text(self):
        return "\n".join(message.content for message in self.request.messages)


@dataclass
class Post:
    channel: Channel
    text: str
    reply_to: str | None
    started: float
    landed: float | None = None


@dataclass
class World:
    """A script gives the steps of a model's answer: text to emit, seconds to wait, or an error to raise."""

    home: Home
    script: Callable = lambda request: ["NO"] if request.slot == "decision" else [0.4, "Hello."]
    send_s: float = 0.0
    send_errors: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    typing: list = field(default_factory=list)
    marked: list = field(default_factory=list)
    events: list = field(default_factory=list)
    inputs: Subject = field(default_factory=Subject)
    ids: count = field(default_factory=lambda: count(1))

    def say(self, who, text, channel=HALL):
        time = EPOCH + timedelta(days=20_000, seconds=now())
        message = Message(
            channel=channel, id=f"m{next(self.ids)}", author=Author(who, who), text=text, time=time
        )
        self.inputs.on_next(message)
        return message

    def edit(self, message, text):
        self.inputs.on_next(Edited(replace(message, text=text)))

    def delete(self, message):
        self.inputs.on_next(Deleted(message.channel_id, frozenset({message.id})))

    def landed(self):
        return [(post.landed, post.text) for post in self.posts if post.landed is not None]

    def calls_to(self, slot):
        return [call for call in self.calls if call.request.slot == slot]

    def reported(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def stored(self, channel=HALL):
        turns = []
        await self.history.each_turn(channel.id, lambda line, _: turns.append((line.role, line.text)))
        return turns

    def model(self, request):
        async def answer():
            self.calls.append(call := Call(request, now()))
            try:
                for step in self.script(request):
                    if isinstance(step, Exception):
                        raise step
                    if isinstance(step, int | float):
                        await asyncio.sleep(step)
                    else:
                        yield step
            finally:
                call.ended = now()

        return from_async(answer)

    async def send(self, channel, text, *, nonce, reply_to):
        self.posts.append(post := Post(channel, text, reply_to, now()))
        await asyncio.sleep(self.send_s)
        if self.send_errors and (error := self.send_errors.pop(0)):
            raise error
        post.landed = now()
        return f"m{next(self.ids)}"

    async def show_typing(self, channel):
        self.typing.append(now())

    async def show_failure(self, message):
        self.marked.append(message.id)


def play(scene: Callable[[World], Awaitable[None]], settings="", files=None):
    """Run a scene to its end, and check that it left no task behind and no error in the loop."""

    async def main(home):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        world = World(home)
        async with Database(Path(":memory:")) as database, asyncio.TaskGroup() as tasks:
            scheduler = world.scheduler = LoopScheduler(tasks)
            world.history = HistoryStore(database, world.events.append)
            services = Services(Config(home), world.history, world.model, world.events.append)
            flow = conversations(world.inputs, services, TextOutbox(world, world.history, scheduler))
            with flow.subscribe(on_error=errors.append, scheduler=scheduler):
                await scene(world)
            await asyncio.sleep(5)
            assert asyncio.all_tasks() == {asyncio.current_task()}
        assert not errors
        return world

    with TemporaryDirectory() as root, asyncio.Runner(loop_factory=looptime.new_event_loop) as runner:
        home = Home(Path(root) / "aria")
        home.create({"character.toml": settings, **(files or {})})
        return runner.run(main(home))


def scene(settings="", files=None):
    """Make a test of an async function that takes a World."""

    def decorate(function):
        def test():
            play(function, settings, files)

        return test

    return decorate
