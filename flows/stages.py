"""Choose a turn's providers and processors from the settings in force."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import reactivex as rx
from reactivex import Observable

from flows.config.config import Config
from flows.config.models import InForce
from flows.extensions import Extensions
from flows.memory.memory import Memory
from flows.persona import Persona
from operators.context.modes import MAY_STAY_SILENT, instructions
from operators.context.processors import PostProcessor, PreProcessor
from operators.context.rewrites import stepped_thinking, style_rewrite
from operators.desk import Desk
from operators.events import Event, Reason, Report
from operators.messages import Channel, Input
from operators.model import Model
from operators.turn.state import ChannelState
from operators.turn.turn import Provider, Section, Turn
from sources.providers import calendar, fixed, recent_history


@dataclass(frozen=True, slots=True)
class Services:
    """What all channels share."""

    config: Config
    persona: Persona
    memory: Memory
    model: Model
    report: Report
    desk: Desk = field(default_factory=Desk)

    @property
    def extensions(self) -> Extensions:
        return Extensions(self.config.home.path)

    def side_inputs(self, events: Observable[Event]) -> Observable[Input]:
        """The desk's and the extensions' inputs. Subscribing also starts their sinks."""
        flow = self.config.settings.flow
        sinks = events.do_action(self.desk.notice), self.extensions.sinks(flow, events, self.report)
        inputs = self.desk.inputs(), self.extensions.inputs(flow, self.report)
        return rx.merge(*(sink.ignore_elements() for sink in sinks), *inputs)


@dataclass(frozen=True, slots=True)
class Stages:
    services: Services
    settings: InForce
    pre_processors: Mapping[str, PreProcessor]
    post_processors: Mapping[str, PostProcessor]

    @classmethod
    def of(cls, channel: Channel, services: Services) -> "Stages":
        settings = services.config.in_force(channel)
        before = {"stepped_thinking": partial(stepped_thinking, services.model, services.memory.history)}
        after = {"style_rewrite": partial(style_rewrite, services.model)}
        call = services.extensions.call
        if services.desk.needs_approval:
            settings = settings.model_copy(update={"live_edits": False})
        return cls(
            services,
            settings,
            {
                name: before.get(name, partial(call, name, gives=Turn))
                for name in settings.flow.pre_processors
            },
            {name: after.get(name, partial(call, name, gives=str)) for name in settings.flow.post_processors},
        )

    def begin(self, reason: Reason, state: ChannelState, guidance: str) -> Turn:
        return Turn(
            id=secrets.token_hex(8),
            reason=reason,
            messages=tuple(state.pending),
            character=self.services.persona.character(self.settings),
            state=state,
            events=self.services.report,
            providers=self.providers(guidance),
            context=() if reason == "address" else (Section("silence", MAY_STAY_SILENT, priority=100),),
        )

    def standing_sections(self) -> list[Section]:
        """How every prompt in the channel begins."""
        mode, backdrop = self.settings.mode, self.settings.backdrop
        return [
            *self.services.persona.standing(self.settings),
            Section("mode", instructions(mode, self.services.config.name), priority=100, stable=True),
            Section("backdrop", backdrop and f"The setting: {backdrop}", priority=80, stable=True),
        ]

    def providers(self, guidance: str) -> tuple[Provider, ...]:
        memory = self.services.memory
        return (
            *map(fixed, self.standing_sections()),
            *([fixed(Section("medium", guidance, priority=100, stable=True))] if guidance else []),
            recent_history(memory.history, memory.summaries if self.settings.memory.summaries else None),
            *memory.providers(self.settings, self.services.model),
            calendar(),
            *self.services.persona.providers(self.settings, memory.history),
            *map(self.services.extensions.provider, self.settings.flow.providers),
        )


def layout(services: Services, channel: Channel) -> list[dict[str, object]]:
    """A channel's stages in order, with the parts that its settings give them. Optional ones show only if used."""
    stages = Stages.of(channel, services)
    flow = stages.settings.flow
    parts: dict[str, Sequence[str] | None] = {
        "input": flow.inputs,
        "hold": (),
        "trigger": (),
        "decide": (),
        "pre-process": flow.pre_processors or None,
        "providers": [provider.name for provider in stages.providers("")],
        "prompt": (),
        "model": (),
        "clean": (),
        "post-process": flow.post_processors[::-1] or None,
        "chunk": (),
        "transform": flow.transforms or None,
        "approval": () if services.desk.needs_approval else None,
        "deliver": flow.sinks,
    }
    return [{"stage": stage, "parts": list(names)} for stage, names in parts.items() if names is not None]
