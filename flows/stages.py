"""Choose a turn's providers and processors from the settings in force."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from flows.config.config import Config
from flows.config.models import InForce
from flows.memory.memory import Memory
from flows.persona import Persona
from operators.context.modes import MAY_STAY_SILENT, instructions
from operators.context.processors import PostProcessor, PreProcessor
from operators.context.rewrites import stepped_thinking, style_rewrite
from operators.events import Reason, Report
from operators.messages import Channel
from operators.model import Model
from operators.turn.state import ChannelState
from operators.turn.turn import Provider, Section, Turn
from sources.providers import clock, fixed, recent_history


@dataclass(frozen=True, slots=True)
class Services:
    """What all channels share."""

    config: Config
    persona: Persona
    memory: Memory
    model: Model
    report: Report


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
        return cls(
            services,
            settings,
            {name: before[name] for name in settings.flow.pre_processors},
            {name: after[name] for name in settings.flow.post_processors},
        )

    def begin(self, reason: Reason, state: ChannelState, guidance: str) -> Turn:
        return Turn(
            id=secrets.token_hex(8),
            reason=reason,
            messages=tuple(state.pending),
            character=self.services.persona.character(self.settings),
            state=state,
            events=self.services.report,
            providers=self._providers(guidance),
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

    def _providers(self, guidance: str) -> tuple[Provider, ...]:
        memory = self.services.memory
        return (
            *map(fixed, self.standing_sections()),
            *([fixed(Section("medium", guidance, priority=100, stable=True))] if guidance else []),
            recent_history(memory.history, memory.summaries if self.settings.memory.summaries else None),
            *memory.providers(self.settings, self.services.model),
            clock(),
            *self.services.persona.providers(self.settings, memory.history),
        )
