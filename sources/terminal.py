"""Lines typed or piped into the terminal."""

import asyncio
import os
import secrets
import sys
import threading
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import Future
from contextlib import suppress
from datetime import UTC, datetime
from typing import TextIO

from operators.errors import FamiliarError
from operators.messages import Author, Channel, Message
from sources.typos import ENCODING, NOT_UTF8

TERMINAL = Channel("terminal")
MAX_LINE_CHARS = 100_000


def terminal_message(name: str, line: str) -> Message:
    if len(line) > MAX_LINE_CHARS:
        raise FamiliarError(f"A line of input is longer than {MAX_LINE_CHARS:,} characters.")
    author, message_id, now = Author("terminal", name), secrets.token_hex(8), datetime.now(UTC)
    return Message(
        channel=TERMINAL, id=message_id, author=author, text=line.strip(), time=now, addressed=True
    )


async def typed_lines(status: Callable[[], str]) -> AsyncGenerator[str, None]:
    """Lines from a prompt that stays below whatever is printed, until Ctrl-C or Ctrl-D."""
    from prompt_toolkit import PromptSession
    from prompt_toolkit.patch_stdout import patch_stdout

    session: PromptSession[str] = PromptSession("> ", rprompt=status, refresh_interval=0.1)
    with patch_stdout(), suppress(EOFError, KeyboardInterrupt):
        while True:
            yield await session.prompt_async(handle_sigint=False)


async def piped_lines() -> AsyncGenerator[str, None]:
    """The next line is read only when asked for."""
    # A file object of our own: at exit Python would wait for the lock of a `sys.stdin` that is being read.
    stdin = os.fdopen(os.dup(sys.stdin.fileno()), encoding=ENCODING)
    while line := await _read_line(stdin):
        yield line


def _read_line(file: TextIO) -> asyncio.Future[str]:
    """On a daemon thread, since a read cannot be cancelled and must not keep the process alive."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(file.readline(MAX_LINE_CHARS + 1))
        except UnicodeError:
            line.set_exception(FamiliarError(f"The input {NOT_UTF8}"))
        except OSError as error:
            line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(line)
