"""Bring one familiar to life: open what it shares, and run its conversations."""

from dataclasses import dataclass

from reactivex import Observable
from reactivex.subject import Subject

from flows.config.config import Config
from flows.config.environment import Environment, secret
from flows.conversation import conversations
from flows.life import Life
from flows.stages import Services, standing_sections
from operators.bridge import LoopScheduler
from operators.context.prompt import pack, system_message
from operators.events import Event, Report
from operators.messages import Channel, Input
from operators.model import ChatMessage, Request
from operators.ports import Platform
from sinks.log import log_event
from sinks.outbox import TextOutbox
from sinks.store.database import Database
from sinks.store.history import HistoryStore
from sources.llm.models import Models

DRAIN_S = 3.0  # SIGTERM is promised an exit within five


@dataclass(frozen=True, slots=True)
class Familiar:
    life: Life
    services: Services
    models: Models
    events: Observable[Event]

    @classmethod
    async def open(
        cls, life: Life, environment: Environment, config: Config, *, starter_fallback: bool
    ) -> "Familiar":
        life.closing.enter_context(config.home.locked())
        events: Subject[Event] = Subject()
        events.subscribe(log_event)
        database = await life.closing.enter_async_context(Database(config.home.database))
        models = make_models(
            environment, config, life.scheduler, events.on_next, starter_fallback=starter_fallback
        )
        await life.closing.enter_async_context(models)
        services = Services(config, HistoryStore(database, events.on_next), models, events.on_next)
        return cls(life, services, models, events)

    async def prepare_models(self, channel: Channel) -> None:
        """Load the embedded model, if any, and have it read how prompts in the channel begin."""
        config = self.services.config
        settings = config.in_force(channel)
        sections, _ = pack(
            standing_sections(config.character(settings), settings), settings.limits.prompt_tokens
        )
        await self.models.prepare(Request("reply", (system_message(sections), ChatMessage("user", "Hello"))))

    def converse(self, inputs: Observable[Input], platform: Platform) -> None:
        """At shutdown the flow is disposed, then its sends drain, and only then does what came before close."""
        outbox = TextOutbox(platform, self.services.history, self.life.scheduler)
        self.life.closing.push_async_callback(outbox.drain, DRAIN_S)
        self.life.subscribe(conversations(inputs, self.services, outbox))


def make_models(
    environment: Environment,
    config: Config,
    scheduler: LoopScheduler,
    report: Report,
    *,
    starter_fallback: bool,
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
    )
