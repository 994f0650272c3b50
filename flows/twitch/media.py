"""How a reply reaches a stream: as a line of chat and, on air, as speech."""

from collections.abc import Callable
from dataclasses import dataclass

import reactivex as rx
from reactivex import Observable

from flows.config.models import InForce
from flows.media import Voice
from operators.bridge import Operator, at_once
from operators.events import Landed, Trouble
from operators.model import Piece
from operators.ports import Outbox
from operators.text.chunk import chunk
from operators.text.clauses import clauses
from operators.turn.turn import Turn
from operators.twitch.picker import NARRATOR, Picker, is_from_twitch
from operators.twitch.safety import MAX_LINE, chat_line, is_blocked
from operators.voice.speak import speak

_RECHECK_S = 0.1
THANKS_DEADLINE_S = 4.5  # then a plain thank-you goes out, without the model


@dataclass(frozen=True, slots=True)
class StreamChat:
    outbox: Outbox
    picker: Picker
    wait_s: Callable[[], float]
    guidance = (
        "You co-host a live stream, and this is its chat. Write one short line of plain text, with no links."
    )

    def ready(self) -> Observable[bool]:
        return at_once(True)

    def split(self, settings: InForce) -> Operator[Piece, Piece]:
        return chunk(0)

    def deliver(
        self, turn: Turn, settings: InForce, may_post: Callable[[], bool] = lambda: True
    ) -> Operator[Piece, Landed]:
        thanked, address = self.picker.thanked_in(turn.messages), turn.address
        is_chat = address and is_from_twitch(address) and address.author.name != NARRATOR and not thanked

        def without_the_model(error: Exception, _: object) -> Observable[str]:
            turn.report(Trouble(doing="writing a thank-you", error=error))
            return at_once("")

        def apply(sentences: Observable[Piece]) -> Observable[Landed]:
            drafts = sentences.scan(
                lambda text, piece: f"{text} {piece}" if isinstance(piece, str) else "", ""
            )
            enough = drafts.take_while(lambda text: len(text) <= MAX_LINE, inclusive=True)
            if thanked:
                enough = enough.take_until(rx.timer(THANKS_DEADLINE_S)).catch(without_the_model)
            lines = enough.last_or_default("").map(
                lambda text: chat_line(text, settings.twitch.blocked_terms, thanked)
            )
            due = lines.filter(bool).flat_map(
                lambda line: (
                    rx.timer(self.wait_s(), _RECHECK_S)
                    .filter(lambda _: may_post())
                    .take(1)
                    .map(lambda _: line)
                )
            )
            return due.flat_map(
                lambda line: self.outbox.send(turn, line, address.id if address and is_chat else None)
            )

        return apply


@dataclass(frozen=True, slots=True)
class OnAir:
    """What answers Twitch is posted there and then read out. What answers only the call is just spoken."""

    chat: StreamChat
    voice: Voice
    guidance = "You co-host a live stream. You hear the streamer, and read lines from its chat. Be brief."

    @property
    def outbox(self) -> Outbox:
        return self.voice.outbox

    def ready(self) -> Observable[bool]:
        return self.voice.ready()

    def split(self, settings: InForce) -> Operator[Piece, Piece]:
        return clauses()

    def deliver(self, turn: Turn, settings: InForce) -> Operator[Piece, Landed]:
        allowed = _until_blocked(settings.twitch.blocked_terms)
        if not any(map(is_from_twitch, turn.messages)):
            return lambda pieces: pieces.pipe(allowed, self.voice.deliver(turn, settings))

        def read_out(landed: Landed) -> Observable[Landed]:
            echo = speak(turn, self.voice.synthesiser, self.voice.mouth, None)
            return rx.of(landed.text).pipe(clauses(), allowed, echo)

        def may_post() -> bool:  # what the streamer said may be half a sentence
            return self.voice.floor.is_free or all(map(is_from_twitch, turn.messages))

        return lambda pieces: pieces.pipe(self.chat.deliver(turn, settings, may_post)).flat_map(read_out)


def _until_blocked(terms: tuple[str, ...]) -> Operator[Piece, Piece]:
    """Complete at the clause that finishes a blocked term."""
    start: tuple[Piece, Piece] = ("", "")
    return lambda pieces: (
        pieces.scan(lambda pair, piece: (pair[1], piece), start)
        .take_while(
            lambda pair: not is_blocked(" ".join(each for each in pair if isinstance(each, str)), terms)
        )
        .map(lambda pair: pair[1])
    )
