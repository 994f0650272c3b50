"""Deliver a reply by voice."""

from collections.abc import Sequence
from typing import Protocol

import reactivex as rx
from reactivex import Notification, Observable
from reactivex.notification import OnError, OnNext

from operators.bridge import Operator, from_call
from operators.errors import ModelError
from operators.events import Landed, Trouble
from operators.model import Piece
from operators.ports import Outbox
from operators.text.chunk import split
from operators.turn.drafts import by_draft
from operators.turn.turn import Turn
from operators.voice.speech import Speech, Synthesiser

AHEAD_S = 4.0  # audio made beyond this may well be cancelled unheard


class Performance(Protocol):
    """One reply's audio on its way out."""

    def add(self, words: Sequence[str], speech: Speech) -> None: ...

    async def down_to(self, seconds: float) -> None:
        """Wait until no more than so much is left to play."""

    async def finish(self) -> None:
        """Wait until all is played and nobody holds the floor, then stop."""

    def stop(self) -> None:
        """Fall silent, and record the words that were heard."""


class Mouth(Protocol):
    @property
    def is_speaking(self) -> bool:
        """A reply has begun to sound and has not ended, though it may be paused."""

    def hold(self, held: bool) -> None:
        """Pause, or keep from starting; then go on from the start of the word."""

    def begin(self, turn: Turn, *, recorded: bool) -> Performance: ...


def speak(
    turn: Turn, synthesiser: Synthesiser, mouth: Mouth, outbox: Outbox | None
) -> Operator[Piece, Landed]:
    """Synthesise each clause a little ahead of playback. Disposal or a Retract stops the voice.

    An error waits behind the clauses before it. If synthesis fails, the rest of the reply goes to the outbox as text.
    With no outbox it only reads out what is in history already.
    """

    def perform(clauses: Observable[str]) -> Observable[Landed]:
        performance = mouth.begin(turn, recorded=outbox is not None)
        unspoken: list[str] = []

        async def say(clause: str) -> list[str]:
            if not unspoken:
                await performance.down_to(AHEAD_S)
                try:
                    performance.add(clause.split(), await synthesiser.synthesise(clause))
                    return []
                except ModelError as error:
                    turn.report(Trouble(doing="speaking", error=error))
            unspoken.append(clause)
            return []

        async def finish() -> list[str]:
            await performance.finish()
            return split(" ".join(unspoken), None)

        def step(item: Notification[str]) -> Observable[Landed]:
            texts = from_call(lambda: say(item.value) if isinstance(item, OnNext) else finish())
            posted = texts.flat_map(rx.from_iterable).concat_map(
                lambda text: outbox.send(turn, text, None) if outbox else rx.empty()
            )
            return posted.concat(rx.throw(item.exception)) if isinstance(item, OnError) else posted

        return clauses.materialize().concat_map(step).finally_action(performance.stop)

    return by_draft(perform)
