"""Events as log lines. None holds what anyone said."""

import json
import logging
from datetime import UTC, datetime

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
from operators.trace import Trace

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
            _say(logging.ERROR, event, f"the turn failed: {_cause(error)}", bug)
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


def log_turn(trace: Trace) -> None:
    if log.isEnabledFor(logging.INFO):
        line = f"{trace.outcome} after {trace.duration_s:.2f} s ({trace.figures()}). {trace.why}"
        log.info("#%s: %s", trace.channel_id, line, extra={"fields": trace.plain()})


class JsonLines(logging.Formatter):
    """A record as one line of JSON, with the fields of the turn that it is about."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": record.getMessage(),
            **getattr(record, "fields", {}),
        }
        if record.exc_info:
            entry["traceback"] = self.formatException(record.exc_info)
        return json.dumps(entry)


def _say(level: int, event: Event, text: str, bug: Exception | None = None) -> None:
    if log.isEnabledFor(level):
        ids = {"channel_id": event.channel_id, "turn_id": event.turn_id}
        extra = {"fields": {key: value for key, value in ids.items() if value}}
        log.log(level, "%s%s", event.channel_id and f"#{event.channel_id}: ", text, exc_info=bug, extra=extra)


def _cause(error: Exception) -> str:
    return str(error) if isinstance(error, FamiliarError) else f"{type(error).__name__}: {error}"
