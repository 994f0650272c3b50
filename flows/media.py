"""How a reply leaves: the only part of a turn that differs between text and voice."""

from dataclasses import dataclass
from typing import Protocol

from reactivex import Observable

from flows.config.models import InForce
from operators.bridge import Operator, at_once
from operators.events import Landed
from operators.model import Piece
from operators.ports import EditingOutbox, Outbox
from operators.text.chunk import chunk
from operators.text.clauses import clauses
from operators.turn.live import drafts, live
from operators.turn.pace import pace
from operators.turn.turn import Turn
from operators.voice.floor import Floor
from operators.voice.speak import Mouth, speak
from operators.voice.speech import Synthesiser


class Medium(Protocol):
    @property
    def outbox(self) -> Outbox: ...

    @property
    def guidance(self) -> str:
        """What the model should know of the place."""

    def ready(self) -> Observable[bool]:
        """Emit once a turn may begin."""

    def split(self, settings: InForce) -> Operator[Piece, Piece]: ...

    def deliver(self, turn: Turn, settings: InForce) -> Operator[Piece, Landed]: ...


@dataclass(frozen=True, slots=True)
class Text:
    outbox: EditingOutbox
    guidance = ""

    def ready(self) -> Observable[bool]:
        return at_once(True)

    def split(self, settings: InForce) -> Operator[Piece, Piece]:
        return drafts() if self._is_live(settings) else chunk(settings.typing_simulation.split_threshold)

    def deliver(self, turn: Turn, settings: InForce) -> Operator[Piece, Landed]:
        if self._is_live(settings):
            return live(turn, self.outbox)
        return pace(turn, self.outbox, settings.typing_simulation)

    def _is_live(self, settings: InForce) -> bool:
        return settings.live_edits and not settings.typing_simulation.enabled and self.outbox.can_edit


@dataclass(frozen=True, slots=True)
class Voice:
    outbox: Outbox  # for what cannot be spoken
    floor: Floor
    synthesiser: Synthesiser
    mouth: Mouth
    guidance = ""

    def ready(self) -> Observable[bool]:
        return self.floor.ready()

    def split(self, settings: InForce) -> Operator[Piece, Piece]:
        return clauses()

    def deliver(self, turn: Turn, settings: InForce) -> Operator[Piece, Landed]:
        return speak(turn, self.synthesiser, self.mouth, self.outbox)
