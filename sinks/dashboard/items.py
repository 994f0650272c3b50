"""What the pages are told of events, traces and memories."""

import time

from operators import events
from operators.memory.recall import Hit
from operators.messages import Interrupt, Message
from operators.trace import Trace
from operators.twitch.events import TWITCH
from sinks.dashboard.feed import Item

MAX_TEXT = 240


def marble(event: events.Event) -> Item | None:
    match event:
        case events.Received(change=Message() as said):
            return _marble(said.channel_id, "input", "input", who=said.author.name, text=said.text[:MAX_TEXT])
        case events.Revised():
            return _marble(event.channel_id, "input", "change", "edited or deleted")
        case events.Received(change=Interrupt() as change):
            return _marble(change.channel_id, "input", "cancel", "interruption")
        case events.Triggered():
            return _marble(event.channel_id, "trigger", "decision", event.reason)
        case events.Decided():
            return _marble(event.channel_id, "decide", "decision", "speak" if event.speak else "stay silent")
        case events.Provided():
            tone = "provider" if event.status == "ok" else "cancel"
            return _marble(event.channel_id, "providers", tone, f"{event.provider}: {event.status}")
        case events.Prompted():
            return _marble(event.channel_id, "prompt", "provider", "prompt")
        case events.Writing():
            return _marble(event.channel_id, "model", "token", "first token")
        case events.ModelCalled(slot="reply", status="ok"):
            return _marble(event.channel_id, "model", "token", f"{event.completion_tokens or 'all'} tokens")
        case events.Retrying():
            return _marble(event.channel_id, "model", "cancel", "retry")
        case events.AwaitingApproval():
            return _marble(event.channel_id, "approval", "decision", "awaits approval")
        case events.Landed() | events.Speaking():
            return _marble(event.channel_id, "deliver", "chunk", text=event.text[:MAX_TEXT])
        case events.Ended(outcome="cancelled" | "interrupted" | "failed"):
            return _marble(event.channel_id, "deliver", "cancel", event.outcome)
    return None


def _marble(channel_id: str, stage: str, tone: str, label: str = "", **words: str) -> Item:
    where = {"channel": channel_id, "stage": stage, "at": time.time()}
    return {"kind": "marble", "tone": tone, "label": label, **where, **words}


def caption(event: events.Event, on_air: str | None) -> Item | None:
    """Only what the stream's audience can read or hear anyway."""
    posted = isinstance(event, events.Landed) and event.channel_id == TWITCH.id
    spoken = isinstance(event, events.Speaking) and event.channel_id == on_air
    if isinstance(event, events.Landed | events.Speaking) and (posted or spoken):
        return {"kind": "caption", "text": event.text}
    return None


def turn(trace: Trace) -> Item:
    spans = [
        (each.name, round(each.start_s, 4), round(each.duration_s, 4), each.status) for each in trace.spans
    ]
    return {"kind": "turn", **trace.plain(), "at": trace.time.timestamp(), "spans": spans}


def prompt(trace: Trace | None) -> list[Item] | None:
    if trace is None or trace.prompt is None:
        return None
    return [{"role": each.role, "text": each.content} for each in trace.prompt]


def memory(hit: Hit) -> Item:
    where = {"id": hit.id, "channel": hit.channel_id, "at": hit.time and hit.time.timestamp()}
    return {"kind": hit.kind, "who": hit.author, "text": hit.text, **where}
