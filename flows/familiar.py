"""Bring one familiar to life: open what it shares, and run its conversations."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from reactivex import Observable
from reactivex.subject import Subject

from flows.config.config import Config
from flows.config.environment import Environment, secret
from flows.conversation import conversations
from flows.cost import Costs
from flows.extensions import check
from flows.life import Life
from flows.media import Medium, Text
from flows.memory.background import remember_in_background
from flows.memory.index import keep_indexed, open_index
from flows.memory.memory import Memory
from flows.persona import Persona
from flows.stages import Services, Stages
from flows.voice.rooms import Rooms
from operators.bridge import LoopScheduler
from operators.context.prompt import pack, system_message
from operators.cost.fallback import with_fallback
from operators.cost.meter import Meter
from operators.desk import Desk
from operators.events import Event, Refused, Report
from operators.messages import Author, Channel, Input, Line
from operators.model import ChatMessage, Request
from operators.ports import Platform
from operators.text.chunk import split
from sinks.log import log_event, log_turn
from sinks.outbox import TextOutbox
from sinks.store.database import Database
from sinks.store.history import FAMILIAR_ID
from sinks.store.traces import StoredTraces
from sinks.traces import Traces
from sources.llm.models import Models

DRAIN_S = 3.0  # SIGTERM is promised an exit within five


@dataclass(frozen=True, slots=True)
class Familiar:
    life: Life
    services: Services
    models: Models
    events: Observable[Event]
    inputs: Subject[Input]  # every source feeds this
    rooms: Rooms
    costs: Costs
    traces: Traces
    routes: list[Callable[[Channel, Medium], Medium]] = field(default_factory=list)  # each may swap a medium

    @classmethod
    async def open(
        cls, life: Life, environment: Environment, config: Config, *, starter_fallback: bool
    ) -> "Familiar":
        life.closing.enter_context(config.home.locked())
        events: Subject[Event] = Subject()
        events.subscribe(log_event)
        persona = Persona(config)
        check(config)
        database = await life.closing.enter_async_context(Database(config.home.database, events.on_next))
        traces = Traces(StoredTraces(database), life.scheduler)
        traces.finished.subscribe(log_turn)
        life.closing.callback(traces.flush)
        life.closing.callback(events.subscribe(traces.note).dispose)
        index = await open_index(
            life, database, config.home, embeddings=config.settings.memory.embeddings, report=events.on_next
        )
        memory = await Memory.open(config, database, index)
        life.background(keep_indexed(index, config.home, events.on_next))
        costs = await Costs.open(config, database, events)
        models = make_models(
            environment,
            config,
            life.scheduler,
            events.on_next,
            starter_fallback=starter_fallback,
            meter=costs.meter,
        )
        await life.closing.enter_async_context(models)
        model = with_fallback(models, models.has_fallback, events.on_next)
        services, inputs = Services(config, persona, memory, model, events.on_next), Subject[Input]()
        rooms = Rooms(life, services, inputs.on_next, costs.meter, events)
        return cls(life, services, models, events, inputs, rooms, costs, traces)

    @property
    def desk(self) -> Desk:
        return self.services.desk

    async def wake(self, channel: Channel) -> None:
        """Load the embedded model, if any, have it read how the channel's prompts begin, and start the services."""
        stages = Stages.of(channel, self.services)
        sections, _ = pack(stages.standing_sections(), stages.settings.limits.prompt_tokens)
        await self.models.prepare(Request("reply", (system_message(sections), ChatMessage("user", "Hello"))))
        remember_in_background(self.life, self.services, self.events)

    async def greet(self, platform: Platform, channel: Channel, person: str) -> None:
        """Open a conversation that has no history with the character's greeting, if it has one."""
        config, history = self.services.config, self.services.memory.history
        if await history.is_empty(channel.id):
            for text in split(self.services.persona.greeting(config.in_force(channel), person), None):
                message_id = await platform.send(channel, text, nonce=secrets.token_hex(12), reply_to=None)
                said = Line(
                    message_id, "assistant", Author(FAMILIAR_ID, config.name), text, datetime.now(UTC)
                )
                await history.add(channel.id, [said])

    def converse(self, platform: Platform) -> TextOutbox:
        """At shutdown the flow is disposed, then its sends drain, and only then does what came before close."""
        outbox = TextOutbox(platform, self.services.memory.history, self.life.scheduler)

        def medium(channel: Channel) -> Medium:
            chosen = self.rooms.medium(channel, Text(outbox))
            for route in self.routes:
                chosen = route(channel, chosen)
            return chosen

        def explain(event: Event) -> None:
            if isinstance(event, Refused):
                self.costs.explain(event, medium(event.channel).outbox)

        self.life.closing.push_async_callback(outbox.drain, DRAIN_S)
        self.life.subscribe(self.events.do_action(explain))
        self.life.subscribe(conversations(self.inputs, self.services, medium))
        self.life.subscribe(self.services.side_inputs(self.events).do_action(self.inputs.on_next))
        return outbox


def make_models(
    environment: Environment,
    config: Config,
    scheduler: LoopScheduler,
    report: Report,
    *,
    starter_fallback: bool,
    meter: Meter | None = None,
) -> Models:
    return Models(
        base_url=environment.llm_base_url,
        model=environment.llm_model,
        api_key=environment.llm_api_key.get_secret_value() if environment.llm_api_key else None,
        slots=lambda: {str(name): slot for name, slot in config.settings.llm.items()},
        secret=secret,
        scheduler=scheduler,
        report=report,
        starter_fallback=starter_fallback,
        meter=meter,
    )
