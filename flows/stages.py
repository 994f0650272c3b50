"""Choose a turn's providers and processors from the settings in force."""

import secrets
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from flows.config.config import Config
from flows.config.models import InForce
from operators.context.modes import MAY_STAY_SILENT, instructions
from operators.context.processors import PostProcessor, PreProcessor
from operators.context.rewrites import stepped_thinking, style_rewrite
from operators.events import Reason, Report
from operators.messages import Channel
from operators.model import Model
from operators.turn.state import ChannelState
from operators.turn.turn import Character, Section, Turn
from sinks.store.history import HistoryStore
from sources.providers import fixed, recent_history


@dataclass(frozen=True, slots=True)
class Services:
    """What all channels share."""

    config: Config
    history: HistoryStore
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
        before = {"stepped_thinking": partial(stepped_thinking, services.model, services.history)}
        after = {"style_rewrite": partial(style_rewrite, services.model)}
        return cls(
            services,
            settings,
            {name: before[name] for name in settings.flow.pre_processors},
            {name: after[name] for name in settings.flow.post_processors},
        )

    def begin(self, reason: Reason, state: ChannelState) -> Turn:
        character = self.services.config.character(self.settings)
        standing = map(fixed, standing_sections(character, self.settings))
        return Turn(
            id=secrets.token_hex(8),
            reason=reason,
            messages=tuple(state.pending),
            character=character,
            state=state,
            events=self.services.report,
            providers=(*standing, recent_history(self.services.history)),
            context=() if reason == "address" else (Section("silence", MAY_STAY_SILENT, priority=100),),
        )


def standing_sections(character: Character, settings: InForce) -> list[Section]:
    """How every prompt in a channel begins."""
    return [
        Section("persona", character.persona, priority=90, stable=True),
        Section("mode", instructions(settings.mode, character.name), priority=100, stable=True),
        Section(
            "backdrop", settings.backdrop and f"The setting: {settings.backdrop}", priority=80, stable=True
        ),
    ]
