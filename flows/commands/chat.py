"""`familiar chat`"""

import asyncio
import logging
import sys
from argparse import Namespace
from contextlib import aclosing

from flows.commands.init import found_or_made
from flows.config.config import Config
from flows.config.environment import Environment
from flows.dashboard import open_dashboard
from flows.familiar import Familiar
from flows.life import Life, live
from operators.errors import FamiliarError
from operators.events import Ended, Event
from sinks.terminal import TerminalPlatform
from sources.terminal import TERMINAL, piped_lines, terminal_message, typed_lines

log = logging.getLogger("familiar")


def chat(arguments: Namespace) -> None:
    environment = Environment.load()
    config = Config(found_or_made(environment))
    interactive = sys.stdin.isatty() and sys.stdout.isatty()
    screen = TerminalPlatform(f"{config.name}: " if interactive else "")

    def status() -> str:
        return f"{config.name} is typing…" if screen.is_typing else ""

    async def main(life: Life) -> None:
        familiar = await Familiar.open(life, environment, config, starter_fallback=True)
        await familiar.wake(TERMINAL)
        if arguments.dashboard:
            await open_dashboard(familiar)
        answered = asyncio.Event()
        failures = 0

        def note_end(event: Event) -> None:
            nonlocal failures
            if isinstance(event, Ended):
                screen.is_typing = False
                failures += event.outcome == "failed"
                if event.outcome == "silent":
                    log.warning("(%s says nothing.)", config.name)
                answered.set()

        familiar.events.subscribe(note_end)
        familiar.converse(screen)
        if interactive:
            print(f"{config.name} is listening. Type a line; Ctrl-C leaves.", file=sys.stderr)
            await familiar.greet(screen, TERMINAL, arguments.name)
        async with aclosing(typed_lines(status) if interactive else piped_lines()) as lines:
            async for line in lines:
                if (message := terminal_message(arguments.name, line)).text:
                    answered.clear()
                    familiar.inputs.on_next(message)
                    if not interactive:
                        await answered.wait()
        if failures and not interactive:
            raise FamiliarError(f"{failures} of the lines got no answer.")

    asyncio.run(live(main))
