"""Posting in the terminal: replies on stdout, all else on stderr."""

import re
import sys

from operators.errors import DeliveryError
from operators.messages import Channel, Message

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a reply must not steer the terminal


class TerminalPlatform:
    def __init__(self, label: str) -> None:
        self._label = _CONTROL.sub("", label)
        self.is_typing = False

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        self.is_typing = False
        try:
            print(self._label + _CONTROL.sub("", text), flush=True)
        except OSError as error:
            raise DeliveryError(f"Cannot write to stdout: {error}") from error
        return nonce

    async def show_typing(self, channel: Channel) -> None:
        self.is_typing = True

    async def react(self, message: Message, emoji: str) -> None:
        print(self._label + emoji, file=sys.stderr)
