"""Lines typed or piped into the terminal."""

import asyncio
import os
import secrets
import sys
import threading
from collections.abc import AsyncGenerator
from concurrent.futures import Future
from datetime import UTC, datetime
from typing import TextIO

from operators.errors import FamiliarError
from operators.messages import Author, Channel, Message

TERMINAL = Channel("terminal")
MAX_LINE_CHARS = 100_000


async def terminal_messages(name: str) -> AsyncGenerator[Message, None]:
    """Each line that is not blank, as a direct address. The next is read only when asked for."""
    author = Author("terminal", name)
    # A file object of our own: at exit Python would wait for the lock of a `sys.stdin` that is being read.
    stdin = os.fdopen(os.dup(sys.stdin.fileno()), encoding="utf-8-sig", errors="replace")
    while line := await _read_line(stdin):
        if len(line) > MAX_LINE_CHARS:
            raise FamiliarError(f"A line of input is longer than {MAX_LINE_CHARS:,} characters.")
        if text := line.strip():
            now = datetime.now(UTC)
            yield Message(
                channel=TERMINAL, id=secrets.token_hex(8), author=author, text=text, time=now, addressed=True
            )


def _read_line(file: TextIO) -> asyncio.Future[str]:
    """On a daemon thread, since a read cannot be cancelled and must not keep the process alive."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(file.readline(MAX_LINE_CHARS + 1))
        except OSError as error:
            line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(line)
