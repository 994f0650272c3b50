"""One attempt at a streamed chat completion, from any OpenAI-compatible server."""

import asyncio
import json
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any

import httpx
from pydantic import ValidationError

from operators.errors import ModelError
from operators.model import Piece, Request, Truncated, estimate_tokens
from operators.text.reasoning import ReasoningFilter
from sources.llm.connections import Connections
from sources.llm.endpoint import Endpoint
from sources.llm.faults import rejected_parameters, server_error
from sources.llm.protocol import Choice, Chunk, Delta, Usage, request_body
from sources.llm.slots import Slot
from sources.llm.sse import EventParser

log = logging.getLogger(__name__)

HEADERS = {"Content-Type": "application/json", "Accept": "text/event-stream"}
MAX_STREAM_BYTES = 2**25
MAX_TEXT_CHARS = 2**18
MAX_ERROR_BYTES = 2**16
TRAILER_WAIT_S = 1  # for the usage and the body's end, once the answer is complete
HOLD_STREAMS = 10  # so that a model which once quoted a closing tag gets to stream again
SMALLEST_WINDOW_TOKENS = 4096


@dataclass(slots=True)
class Progress:
    """What an attempt has seen so far, kept outside it so that a failed one can be reported too."""

    first_token_at: float | None = None  # on the loop's clock
    finish_reason: str | None = None
    usage: Usage = field(default_factory=Usage)
    at_work: bool = False  # the server took the request on, and so may charge for it
    written_tokens: int = 0  # an estimate, with the reasoning


@dataclass(slots=True)
class Quirks:
    """What earlier calls taught about one model on one server."""

    rejected: set[str] = field(default_factory=set)
    streams_to_hold: int = 0
    warned_of_truncation: bool = False


class ChatClient:
    def __init__(self, connections: Connections) -> None:
        self._connections = connections
        self._quirks: defaultdict[Endpoint, Quirks] = defaultdict(Quirks)

    async def answer(
        self, endpoint: Endpoint, slot: Slot, request: Request, progress: Progress
    ) -> AsyncGenerator[Piece, None]:
        """Yield the answer without its reasoning, or raise ModelError."""
        quirks = self._quirks[endpoint]
        hold = True if slot.unmarked_reasoning is None and quirks.streams_to_hold else slot.unmarked_reasoning
        reasoning = ReasoningFilter(hold)
        body = request_body(endpoint, slot, request, quirks.rejected)
        answered, chars = False, 0
        async with aclosing(self.tokens(endpoint, body, slot.timeout_s, progress)) as tokens:
            async for token in tokens:
                if (chars := chars + len(token)) > MAX_TEXT_CHARS:
                    raise ModelError(f"{endpoint.model} wrote far past its max_tokens.")
                pieces = reasoning.feed(token)
                if reasoning.unmarked:
                    quirks.streams_to_hold = HOLD_STREAMS
                if progress.finish_reason:
                    pieces += reasoning.finish(cut_short=progress.finish_reason == "length")
                for piece in pieces:
                    answered = isinstance(piece, str)
                    yield piece
        if progress.finish_reason == "length" and not answered:
            raise ModelError(
                f"{endpoint.model} used up its tokens before it answered. "
                f"Raise max_tokens in [llm.{request.slot}], or turn its reasoning off in extra_body."
            )
        if not reasoning.unmarked:
            quirks.streams_to_hold = max(quirks.streams_to_hold - 1, 0)
        self._warn_of_truncation(endpoint, request, progress.usage)
        if progress.finish_reason == "length":
            log.warning(
                "%s was cut off. To let it finish, raise max_tokens in [llm.%s].",
                endpoint.model,
                request.slot,
            )
            yield Truncated()

    async def tokens(
        self, endpoint: Endpoint, body: dict[str, Any], timeout_s: float, progress: Progress
    ) -> AsyncGenerator[str, None]:
        """Yield the content, all that has arrived at a time; the last comes with `progress.finish_reason` set.

        The deadline spans the yields, so the consumer must not await between tokens.
        """
        now = asyncio.get_running_loop().time
        url, where = f"{endpoint.base_url}/chat/completions", f"{endpoint.model} at {endpoint.base_url}"
        content = json.dumps(body, ensure_ascii=False).encode(errors="replace")
        failure = ModelError(f"{where} ended its stream before the answer's end.", transient=True)
        try:
            async with (
                asyncio.timeout(timeout_s) as deadline,
                self._connections.post(url, HEADERS | endpoint.headers, content) as response,
            ):
                kind = response.headers.get("content-type", "")
                if response.status_code != 200 or kind.startswith(("application/json", "text/html")):
                    raise await self._refusal(endpoint, body, response)
                parser = EventParser()
                async for data in response.aiter_bytes():  # past [DONE], or the connection could not be kept
                    if response.num_bytes_downloaded > MAX_STREAM_BYTES:
                        raise ModelError(f"{endpoint.base_url} sent a stream of over 32 MiB.")
                    tokens, fault = _read(endpoint, parser.feed(data), progress)
                    if tokens:
                        progress.first_token_at = progress.first_token_at or now()
                        deadline.reschedule(now() + (TRAILER_WAIT_S if progress.finish_reason else timeout_s))
                        yield "".join(tokens)
                    if fault:
                        raise fault
        except TimeoutError:
            progress.at_work = True
            failure = ModelError(
                f"{where} sent no token for {timeout_s:g} s (the slot's timeout_s).", outage=True
            )
        except httpx.HTTPError as error:
            cause = endpoint.quote(str(error)) or type(error).__name__
            advice = " Is the server running?" if isinstance(error, httpx.ConnectError) else ""
            failure = ModelError(f"The connection to {where} failed ({cause}).{advice}", transient=True)
        if not progress.finish_reason:
            raise failure

    async def _refusal(
        self, endpoint: Endpoint, sent: dict[str, Any], response: httpx.Response
    ) -> ModelError:
        start = await anext(response.aiter_bytes(MAX_ERROR_BYTES), b"")
        text = start.decode(errors="replace")
        if rejected := rejected_parameters(response.status_code, text, sent):
            self._quirks[endpoint].rejected |= rejected
            message = f"{endpoint.model} rejects {', '.join(sorted(rejected))}. Later calls will adapt."
            return ModelError(message, transient=True, retry_after_s=0, outage=False)
        return server_error(endpoint, response.status_code, response.headers, text)

    def _warn_of_truncation(self, endpoint: Endpoint, request: Request, usage: Usage) -> None:
        quirks = self._quirks[endpoint]
        sent = sum(estimate_tokens(message.content) for message in request.messages)
        read = usage.prompt_tokens or sent
        if sent > SMALLEST_WINDOW_TOKENS and read < 0.6 * sent and not quirks.warned_of_truncation:
            quirks.warned_of_truncation = True
            log.warning(
                "%s read %d tokens of a prompt of about %d, so its server may be dropping history. "
                "With Ollama, raise OLLAMA_CONTEXT_LENGTH.",
                *(endpoint.model, read, sent),
            )


def _read(endpoint: Endpoint, events: list[str], progress: Progress) -> tuple[list[str], ModelError | None]:
    """The content of each event that shows the model at work, up to the first fault."""
    tokens = []
    try:
        for chunk in (_parse_chunk(endpoint, event) for event in events if event.strip() != "[DONE]"):
            progress.usage, progress.at_work = chunk.usage or progress.usage, True
            if progress.finish_reason or not chunk.choices:
                continue
            delta = _checked_delta(endpoint, chunk.choices[0])
            progress.finish_reason = chunk.choices[0].finish_reason
            if written := delta.content or delta.reasoning or delta.reasoning_content:
                progress.written_tokens += max(1, estimate_tokens(str(written)) - 1)
            if written or progress.finish_reason:
                tokens.append(delta.content or "")
    except ModelError as fault:
        return tokens, fault
    return tokens, None


def _parse_chunk(endpoint: Endpoint, event: str) -> Chunk:
    try:
        chunk = Chunk.model_validate_json(event)
    except ValidationError:
        message = f"{endpoint.base_url} sent an event that makes no sense ({endpoint.quote(event)})."
        raise ModelError(message, transient=True) from None
    if chunk.error:
        raise server_error(endpoint, 200, {}, event)
    return chunk


def _checked_delta(endpoint: Endpoint, choice: Choice) -> Delta:
    delta = choice.delta or Delta()
    if delta.refusal or choice.finish_reason == "content_filter":
        raise ModelError(f"{endpoint.model}, or its provider's filter, refused to answer.")
    if choice.finish_reason == "error":
        raise ModelError(f"{endpoint.model} failed in the middle of its answer.", transient=True)
    return delta
