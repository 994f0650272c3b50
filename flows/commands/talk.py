"""`familiar talk`"""

import asyncio
import sys
from argparse import Namespace
from collections import Counter

from flows.commands.init import found_or_made
from flows.config.config import Config
from flows.config.environment import Environment
from flows.familiar import Familiar
from flows.life import Life, live
from flows.voice.rooms import in_a_call, require_extra
from operators.errors import FamiliarError
from operators.events import Ended, Event, Landed, Triggered
from operators.messages import Author, Channel
from sinks.tape import Tape
from sinks.terminal import TerminalPlatform
from sources.voice.recording import in_real_time, read_recording

TALK = Channel("talk")
SETTLE_S = 0.25


def talk(arguments: Namespace) -> None:
    require_extra()
    if arguments.out.resolve() == arguments.recording.resolve():
        raise FamiliarError("--out would overwrite the recording.")
    pcm = read_recording(arguments.recording)
    arguments.out.open("ab").close()  # a path that cannot be written fails now, not at the end
    environment = Environment.load()
    config = Config(found_or_made(environment))
    tally: Counter[str] = Counter()

    def note(event: Event) -> None:
        tally["live"] += isinstance(event, Triggered) - isinstance(event, Ended)
        tally["failed"] += isinstance(event, Ended) and event.outcome == "failed"
        if isinstance(event, Landed):
            print(f"{config.name} said: {event.text}", file=sys.stderr)

    async def main(life: Life) -> None:
        familiar = await Familiar.open(life, environment, config, starter_fallback=True)
        familiar.events.subscribe(note)
        familiar.converse(TerminalPlatform(""))
        config.overrides[TALK.id] = in_a_call(config.settings.voice)
        await familiar.wake(TALK)
        room = await familiar.rooms.open(TALK, lambda read: tape.play(read), is_alone=lambda: True)
        tape: Tape = Tape(life.scheduler)
        life.closing.callback(tape.save, arguments.out)
        async for frame in in_real_time(pcm, tape.start_s):
            room.hear(Author("terminal", arguments.name), frame)
        quiet = 0
        while quiet < 2:  # twice, since one turn can end just before the next begins
            await asyncio.sleep(SETTLE_S)
            quiet = quiet + 1 if room.floor.is_free and not tally["live"] else 0
        if tally["failed"]:
            raise FamiliarError(f"{tally['failed']} of the turns failed.")

    asyncio.run(live(main))
