"""Let the model answer with just an emoji."""

import regex

from operators.bridge import Operator
from operators.model import Piece
from operators.ports import Outbox
from operators.turn.turn import Turn

EXAMPLE = "[react: 👍]"

_MARKER = regex.compile(r"[*_`]*\[react:?\s*([^\[\]]{0,40})\][*_`]*", regex.IGNORECASE)
_EMOJI = regex.compile(r"(?=[\p{Extended_Pictographic}\p{Regional_Indicator}]|.\ufe0f?\u20e3)\X")


def react(turn: Turn, outbox: Outbox) -> Operator[Piece, Piece]:
    """Take reaction markers out of finished chunks, and put the first one's emoji on the message being answered."""
    has_reacted = False

    def take(piece: Piece) -> Piece:
        nonlocal has_reacted
        if not isinstance(piece, str) or not (marker := _MARKER.search(piece)):
            return piece
        if not has_reacted and (emoji := _EMOJI.search(marker[1])):
            has_reacted = True
            outbox.react(turn, turn.address or turn.messages[-1], emoji[0])
        return _MARKER.sub("", piece).strip()

    return lambda chunks: chunks.map(take).filter(lambda piece: piece != "")
