"""One attempt to answer, as it passes from stage to stage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from reactivex import Observable

from operators.events import Event, Reason, Report
from operators.memory.recall import Memories
from operators.messages import Author, Channel, Message, Transcript
from operators.model import ChatMessage, Request
from operators.turn.state import ChannelState


@dataclass(frozen=True, slots=True)
class Character:
    name: str
    aliases: tuple[str, ...] = ()
    persona: str = ""

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name, *self.aliases)


@dataclass(frozen=True, slots=True)
class Section:
    """Text for the prompt. When room is short, the lowest priority goes first."""

    name: str
    text: str
    priority: int = 50
    stable: bool = False  # the same from turn to turn, so it belongs in the cached prefix


Contribution: TypeAlias = Section | Transcript | Memories


@dataclass(frozen=True, slots=True)
class Provider:
    name: str
    provide: Callable[["Turn"], Observable[Contribution]]
    deadline_s: float | None = None  # the turn's own deadline applies in any case
    cheap: bool = False  # worth starting before the familiar has decided to answer


@dataclass(frozen=True, slots=True, kw_only=True)
class Turn:
    id: str
    reason: Reason
    messages: tuple[Message, ...]  # what was pending when it began; never empty
    character: Character
    state: ChannelState
    events: Report
    providers: tuple[Provider, ...] = ()
    context: tuple[Contribution, ...] = ()

    @property
    def channel(self) -> Channel:
        return self.messages[-1].channel

    @property
    def address(self) -> Message | None:
        """The latest message that is owed an answer."""
        return next((message for message in reversed(self.messages) if message.addressed), None)

    @property
    def asker(self) -> Author:
        return (self.address or self.messages[-1]).author

    def adding(self, *contributions: Contribution) -> "Turn":
        return replace(self, context=(*self.context, *contributions))

    def report(self, event: Event) -> None:
        self.events(replace(event, channel_id=self.channel.id, turn_id=self.id))

    def request(self, slot: str, system: str, user: str, *, temperature: float | None = None) -> Request:
        """A side question to a model, accounted to this turn."""
        messages = (ChatMessage("system", system), ChatMessage("user", user))
        return Request(
            slot, messages, self.channel.id, self.id, temperature=temperature, person_id=self.asker.id
        )
