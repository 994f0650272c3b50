"""`familiar replay`: what today's settings and extensions would send in a recorded conversation, and when."""

import sys
from argparse import Namespace
from itertools import pairwise

from flows.commands.history import read_turns
from flows.config.environment import Environment
from flows.config.home import Home
from flows.testing import rehearse
from operators.errors import FamiliarError
from operators.events import Event, Triggered
from operators.messages import Channel, Message
from operators.model import Request
from sinks.log import log_event
from sources.terminal import TERMINAL

LONGEST_GAP_S = 3600.0  # a longer silence is cut to this
AFTERWARDS_S = 600.0
UNRECORDED = "(a reply that the recording lacks)"


def replay(arguments: Namespace) -> None:
    """No model is called. The recording stands in: it decides YES where a reply followed, and writes that reply."""
    home, channel, lines = (
        Home.find(Environment.load()).require(),
        Channel(arguments.channel),
        read_turns(arguments.file),
    )
    if not (said := [line for line in lines if line.role == "user"]):
        raise FamiliarError(f"{arguments.file} holds nothing that a person said.")
    replies = {line.id: after.text for line, after in pairwise(lines) if after.role == "assistant"}
    times = [0.0]
    for line, after in pairwise(said):
        times.append(times[-1] + min(LONGEST_GAP_S, max(0.0, (after.time - line.time).total_seconds())))
    messages = [
        Message(
            channel=channel,
            id=line.id,
            author=line.author,
            text=line.text,
            time=line.time,
            addressed=channel == TERMINAL,
        )
        for line in said
    ]
    recorded: dict[str, str | None] = {}  # by turn

    def watch(event: Event) -> None:
        log_event(event)
        if isinstance(event, Triggered):
            recorded[event.turn_id] = next(
                (replies[m.id] for m in reversed(event.messages) if m.id in replies), None
            )

    def answer(request: Request) -> str:
        reply = recorded[request.turn_id]
        return {"decision": "YES" if reply else "NO", "reply": reply or UNRECORDED}.get(request.slot, "")

    timed = list(zip(times, messages, strict=True))
    done = rehearse(home.path, timed, answer, until_s=times[-1] + AFTERWARDS_S, watch=watch)
    rows = [(time, f"{message.author.name}: {message.text}") for time, message in timed]
    for time, text in sorted(
        [*rows, *((time, f"-> {text}") for time, text in done.sent)], key=lambda row: row[0]
    ):
        print(f"{time:9.2f}  {''.join(filter(str.isprintable, ' '.join(text.split())))}")
    print(f"{len(done.sent)} messages sent, after {len(done.requests)} model calls.", file=sys.stderr)
