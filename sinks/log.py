"""Events as log lines. None holds what anyone said."""

import logging

from operators.errors import FamiliarError, LimitError
from operators.events import (
    CapReached,
    Decided,
    Ended,
    Event,
    FellBack,
    Learned,
    ModelCalled,
    Prompted,
    Provided,
    Retrying,
    Skipped,
    Summarised,
    Trouble,
)

log = logging.getLogger("familiar")


def log_event(event: Event) -> None:
    match event:
        case _ if isinstance(limit := getattr(event, "error", None), LimitError):
            _say(logging.DEBUG, event, str(limit))  # or each thing that a limit stops would warn of it
        case CapReached():
            _say(logging.WARNING, event, f"reached {event.cap} in [cost]: no paid calls until midnight UTC")
        case FellBack():
            _say(logging.WARNING, event, f"turning to the {event.slot} fallback: {_cause(event.error)}")
        case Ended(error=Exception() as error):
            bug = None if isinstance(error, FamiliarError | OSError) else error
            log.error("#%s: the turn failed: %s", event.channel_id, _cause(error), exc_info=bug)
        case Ended():
            _say(logging.INFO, event, f"{event.outcome} after {event.duration_s:.2f} s")
        case Decided(error=Exception() as error):
            _say(logging.WARNING, event, f"the decision failed, which is a NO: {_cause(error)}")
        case Provided():
            cause = f": {_cause(event.error)}" if event.error else ""
            level = logging.DEBUG if event.status == "ok" else logging.WARNING
            _say(
                level, event, f"provider {event.provider}: {event.status} in {event.duration_s:.3f} s{cause}"
            )
        case Skipped():
            _say(logging.WARNING, event, f"skipped {event.processor}: {_cause(event.error)}")
        case Prompted(cut=cut) if cut:
            _say(logging.WARNING, event, f"no room for all of {', '.join(cut)}: raise limits.prompt_tokens")
        case Retrying():
            _say(logging.WARNING, event, f"trying again in {event.wait_s:.1f} s: {_cause(event.error)}")
        case Summarised():
            _say(logging.INFO, event, f"summarised {event.lines} messages")
        case Learned():
            _say(logging.INFO, event, f"learned {event.facts} facts from {event.lines} messages")
        case Trouble():
            _say(logging.ERROR, event, f"{event.doing} failed: {_cause(event.error)}")
        case ModelCalled():
            _say(logging.DEBUG, event, f"{event.slot} model: {event.status} in {event.duration_s:.2f} s")


def _say(level: int, event: Event, text: str) -> None:
    log.log(level, "%s%s", event.channel_id and f"#{event.channel_id}: ", text)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, FamiliarError) else f"{type(error).__name__}: {error}"
