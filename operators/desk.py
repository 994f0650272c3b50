"""The co-host desk: an operator's hand on the flow."""

from dataclasses import dataclass
from typing import Literal

import reactivex as rx
from reactivex import Observable
from reactivex.subject import Subject

from operators.bridge import Operator
from operators.events import AwaitingApproval, Ended, Event, Triggered
from operators.messages import Channel, Hush, Input
from operators.model import Piece, Retract
from operators.turn.turn import Turn

APPROVAL_WAIT_S = 300.0


@dataclass(frozen=True, slots=True)
class Command:
    action: Literal["mute", "unmute", "skip", "approval_on", "approval_off", "approve", "reject"]
    turn_id: str = ""  # to approve or reject


class Desk:
    def __init__(self) -> None:
        self.commands: Subject[Command] = Subject()
        self.muted = False  # input is stored, but not answered
        self.needs_approval = False
        self._live: dict[str, Channel] = {}  # by turn

    def notice(self, event: Event) -> None:
        if isinstance(event, Triggered):
            self._live[event.turn_id] = event.messages[-1].channel
        elif isinstance(event, Ended):
            self._live.pop(event.turn_id, None)

    def inputs(self) -> Observable[Input]:
        """Obey the commands, and emit the inputs that they amount to."""

        def obey(command: Command) -> list[Input]:
            if command.action in ("mute", "unmute"):
                self.muted = command.action == "mute"
            elif command.action in ("approval_on", "approval_off"):
                self.needs_approval = command.action == "approval_on"
            stopped = self._live.values() if command.action in ("mute", "skip") else ()
            return [Hush(channel) for channel in stopped]

        return self.commands.map(obey).flat_map(lambda hushes: rx.from_iterable(hushes))

    def approval(self, turn: Turn) -> Operator[Piece, Piece]:
        """If approval is needed, hold the whole reply until it is given, and emit nothing if it never is."""

        def ask(chunks: list[Piece]) -> Observable[Piece]:
            verdicts = self.commands.filter(lambda command: command.turn_id == turn.id).take(1)
            approved = verdicts.take_until(rx.timer(APPROVAL_WAIT_S)).filter(
                lambda each: each.action == "approve"
            )
            turn.report(
                AwaitingApproval(text="\n\n".join(chunk for chunk in chunks if isinstance(chunk, str)))
            )
            return approved.flat_map(lambda _: rx.from_iterable(chunks))

        def gather(kept: list[Piece], piece: Piece) -> list[Piece]:
            return [] if isinstance(piece, Retract) else [*kept, piece]

        if not self.needs_approval:
            return lambda chunks: chunks
        nothing: list[Piece] = []
        return lambda chunks: chunks.reduce(gather, nothing).filter(bool).flat_map(ask)
