"""The real graph, store and settings in virtual time, between a scripted model and a platform that takes notes."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from reactivex.subject import Subject

from flows.config.home import Home
from flows.conversation import conversations
from flows.media import Text
from flows.memory.background import remember_in_background
from flows.testing import in_virtual_time, staged
from operators.bridge import from_async
from operators.messages import Author, Channel, Deleted, Edited, Message
from operators.model import Request
from sinks.outbox import TextOutbox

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

    @property
    def last_words(self):
        """The final user message, without the notes that follow it."""
        return self.request.messages[-1].content.split("\n\n[Notes")[0]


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
    background_script: Callable = lambda request: [
        '{"facts": []}' if request.slot == "memory" else "They talked."
    ]
    background_calls: list = field(default_factory=list)
    send_s: float = 0.0
    send_errors: list = field(default_factory=list)
    calls: list = field(default_factory=list)
    posts: list = field(default_factory=list)
    typing: list = field(default_factory=list)
    marked: list = field(default_factory=list)
    events: list = field(default_factory=list)
    began: datetime = field(default_factory=lambda: datetime.now(UTC))
    inputs: Subject = field(default_factory=Subject)
    ids: count = field(default_factory=lambda: count(1))

    def clock(self):
        return self.began + timedelta(seconds=now())

    def say(self, who, text, channel=HALL):
        time = self.clock()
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
        return [call for call in (*self.calls, *self.background_calls) if call.request.slot == slot]

    def reported(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def stored(self, channel=HALL):
        turns = []
        await self.history.each_turn(channel.id, lambda line, _: turns.append((line.role, line.text)))
        return turns

    def model(self, request):
        async def answer():
            call = Call(request, now())
            behind = request.slot in ("summary", "memory")
            (self.background_calls if behind else self.calls).append(call)
            try:
                for step in (self.background_script if behind else self.script)(request):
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

    async def react(self, message, emoji):
        self.marked.append(message.id if emoji == "⚠️" else (message.id, emoji))


def play(scene: Callable[[World], Awaitable[None]], settings="", files=None):
    """Run a scene to its end, and check that it left no task behind and no error in the loop."""

    async def main(home):
        errors = []
        asyncio.get_running_loop().set_exception_handler(lambda _, context: errors.append(context))
        world = World(home)
        async with staged(home, world.model) as (life, services, events):
            world.life, world.services, world.event_stream, world.scheduler = (
                life,
                services,
                events,
                life.scheduler,
            )
            world.config, world.memory, world.history = (
                services.config,
                services.memory,
                services.memory.history,
            )
            world.medium = Text(TextOutbox(world, world.history, life.scheduler))
            events.subscribe(world.events.append)
            remember_in_background(life, services, events, world.clock)
            life.subscribe(conversations(world.inputs, services, lambda _: world.medium))
            life.subscribe(services.side_inputs(events).do_action(world.inputs.on_next))
            await asyncio.sleep(0)
            await scene(world)
        assert asyncio.all_tasks() == {asyncio.current_task()}
        assert not errors
        return world

    with TemporaryDirectory() as root:
        home = Home(Path(root) / "aria")
        home.create({"character.toml": settings, **(files or {})})
        return in_virtual_time(main(home))


def scene(settings="", files=None):
    """Make a test of an async function that takes a World."""

    def decorate(function):
        def test():
            play(function, settings, files)

        return test

    return decorate
