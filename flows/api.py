"""All that an extension needs to import. See docs/extending.md."""

import secrets
from datetime import UTC, datetime

from operators.errors import PreProcessorError
from operators.events import Ended, Event, Landed, Triggered
from operators.messages import Author, Channel, Message
from operators.turn.turn import Section, Turn

__all__ = [
    "Ended",
    "Event",
    "Landed",
    "Message",
    "PreProcessorError",
    "Section",
    "Triggered",
    "Turn",
    "message",
]


def message(channel_id: str, author: str, text: str, *, addressed: bool = True) -> Message:
    """Something said in a channel, for an input to emit. If it is addressed, it is owed an answer."""
    return Message(
        channel=Channel(str(channel_id)),
        id=f"input-{secrets.token_hex(8)}",
        author=Author(f"input:{author}", author),
        text=text,
        time=datetime.now(UTC),
        addressed=addressed,
    )
