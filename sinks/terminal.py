"""Posting in the terminal: replies on stdout, all else on stderr."""

import re
import sys

from operators.errors import DeliveryError
from operators.messages import Channel, Message

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a reply must not steer the terminal


class TerminalPlatform:
    def __init__(self, name: str) -> None:
        self._name = _CONTROL.sub("", name)
        self._interactive = sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
        self._typing = False

    async def send(self, channel: Channel, text: str, *, nonce: str, reply_to: str | None) -> str:
        self._typing = False
        self._decorate(f"\x1b[1m{self._name}:\x1b[0m ")
        try:
            print(_CONTROL.sub("", text), flush=True)
        except OSError as error:
            raise DeliveryError(f"Cannot write to stdout: {error}") from error
        return nonce

    async def show_typing(self, channel: Channel) -> None:
        if not self._typing:
            self._typing = True
            self._decorate(f"\x1b[2m{self._name} is typing…\x1b[0m\r")

    async def show_failure(self, message: Message) -> None:
        """The log, which is on screen here, gives the cause."""
        self._typing = False

    def _decorate(self, text: str) -> None:
        """Replace the current line, if a person is watching."""
        if self._interactive:
            print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)
