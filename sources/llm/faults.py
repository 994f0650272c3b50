"""Turn what a server says went wrong into advice, and decide whether trying again can help."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from operators.errors import ModelError
from sources.llm.endpoint import Endpoint
from sources.llm.protocol import SAMPLING

ADDRESS_ADVICE = "Check the model's name, and that the base URL ends in /v1."
ADVICE = {
    401: "Check LLM_API_KEY, or the variable that the slot's api_key_env names.",
    403: "The key may lack access to this model, or the provider's moderation refused the prompt.",
    404: ADDRESS_ADVICE,
    405: ADDRESS_ADVICE,
}
_TOO_LONG = re.compile(r"context_length_exceeded|exceed_context_size|maximum context length")
_UNSUPPORTED = re.compile(r"unsupported|not support|not permitted|unknown|unrecognized|deprecated", re.I)


def server_error(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: str) -> ModelError:
    """For an error status, or for a 200 that holds an error or is not a stream."""
    message, code = _read_error(body)
    if status == 200 and code is not None:
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 500
    transient = status in (408, 409, 429) or status >= 500
    advice = ADDRESS_ADVICE if status < 400 else ADVICE.get(status, "")
    outage = transient or status in (401, 404)
    if status == 402 or "insufficient_quota" in body:
        transient, outage, advice = False, True, "The account is out of credit."
    elif _TOO_LONG.search(body):
        transient, outage, advice = (
            False,
            False,
            "Use a smaller prompt budget, or a model with a larger context.",
        )
    said = f"{endpoint.model} at {endpoint.base_url} answered {status} ({endpoint.quote(message)})."
    return ModelError(
        f"{said} {advice}".strip(), transient=transient, retry_after_s=_retry_after_s(headers), outage=outage
    )


def rejected_parameters(status: int, body: str, sent: Mapping[str, object]) -> set[str]:
    """The parameters that a refusal blames, among those that a request can do without or rename."""
    if status not in (400, 422) or not _UNSUPPORTED.search(body):
        return set()
    blamed = {name for name in (*SAMPLING, "stream_options") if name in body}
    if "max_completion_tokens" in body:
        blamed.add("max_tokens")
    return blamed & sent.keys()


def _read_error(body: str) -> tuple[str, str | None]:
    """An error's message and code. The code is None if the body holds no `error`."""
    try:
        parsed: Any = json.loads(body)
    except (ValueError, RecursionError):
        return body, None
    match parsed[0] if isinstance(parsed, list) and parsed else parsed:
        case {"error": dict(error)}:
            return str(error.get("message") or error), str(error.get("code"))
        case {"error": str(message)}:
            return message, ""
        case other:
            return str(other), None


def _retry_after_s(headers: Mapping[str, str]) -> float | None:
    for name, unit_s in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(wait_s := float(headers[name]) * unit_s):
                return max(wait_s, 0)
    with suppress(KeyError, ValueError, OverflowError):
        date = parsedate_to_datetime(headers["retry-after"])
        return max((date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds(), 0)
    return None
