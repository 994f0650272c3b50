"""A stand-in for an OpenAI-compatible server that streams scripted answers."""

import asyncio
import json
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from aiohttp import web

CHARS_PER_TOKEN = 4


@dataclass(frozen=True)
class Answer:
    text: str = ""
    first_token_s: float = 0
    tokens_per_s: float = math.inf
    reasoning: str = ""  # streamed before the text, in a field of its own
    reasoning_field: str = "reasoning_content"
    finish_reason: str | None = "stop"  # None ends the body cleanly, with no finish chunk or [DONE]
    prompt_tokens: int | None = None  # counted from the prompt unless given
    keep_alive_s: float = math.inf  # how often a comment is sent while waiting
    # Faults, each after so many tokens: drop the connection, send `error` inside the 200, or go quiet.
    cut_after: int | None = None
    error_after: int | None = None
    stall_after: int | None = None
    error: Any = field(default_factory=lambda: {"message": "The provider failed.", "code": 502})
    # Another status or a body replaces the stream. A body that is not text or bytes is sent as JSON.
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: Any = None


@dataclass
class Call:
    """One request. Times are `time.monotonic()`."""

    body: dict[str, Any]
    headers: Mapping[str, str]
    client_port: int
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None
    closed_early: bool = False  # the client hung up before the answer's end

    @property
    def messages(self) -> list[dict[str, str]]:
        return list(self.body["messages"])

    @property
    def model(self) -> str:
        return str(self.body["model"])


class ModelServer:
    """`async with ModelServer(script) as model` serves `model.url` on 127.0.0.1."""

    url: str

    def __init__(self, script: Callable[[Call], Answer | str] = lambda _: "Hello.") -> None:
        self.script = script
        self.calls: list[Call] = []

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/chat/completions", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        _, port = request.get_extra_info("peername", ("", 0))
        call = Call(await request.json(), request.headers, port)
        self.calls.append(call)
        try:
            answer = self.script(call)
            answer = Answer(answer) if isinstance(answer, str) else answer
            if answer.status == 200 and answer.body is None:
                return await _stream(request, call, answer)
            await asyncio.sleep(answer.first_token_s)
            return _plain(answer)
        except ConnectionError:
            call.closed_early = True
            return web.Response()
        except asyncio.CancelledError:
            call.closed_early = True
            raise
        finally:
            call.ended = time.monotonic()


def _plain(answer: Answer) -> web.Response:
    if isinstance(answer.body, str | bytes):
        return web.Response(body=answer.body, status=answer.status, headers=answer.headers)
    body = {"error": {"message": f"Scripted {answer.status}."}} if answer.body is None else answer.body
    return web.json_response(body, status=answer.status, headers=answer.headers)


def _tokens(text: str) -> list[str]:
    return [text[start : start + CHARS_PER_TOKEN] for start in range(0, len(text), CHARS_PER_TOKEN)]


async def _stream(request: web.Request, call: Call, answer: Answer) -> web.StreamResponse:
    response = web.StreamResponse(headers={"Content-Type": "text/event-stream", **answer.headers})

    async def send(**event: Any) -> None:
        await response.write(f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode())

    async def send_delta(delta: dict[str, str], finish_reason: str | None = None) -> None:
        await send(model=call.model, choices=[{"index": 0, "delta": delta, "finish_reason": finish_reason}])

    async def wait_until(due: float) -> None:
        while (left_s := due - time.monotonic()) > 0:
            await asyncio.sleep(min(left_s, answer.keep_alive_s, 3600))
            if left_s > answer.keep_alive_s:
                await response.write(b": still working\n\n")

    deltas = [{answer.reasoning_field: token} for token in _tokens(answer.reasoning)]
    deltas += [{"content": token} for token in _tokens(answer.text)]
    faults = (answer.cut_after, answer.error_after, answer.stall_after)
    fault_after = min((count for count in faults if count is not None), default=None)

    await response.prepare(request)
    await send_delta({"role": "assistant", "content": ""})
    await wait_until(call.started + answer.first_token_s)
    for index, delta in enumerate(deltas[:fault_after]):
        await wait_until(call.started + answer.first_token_s + index / answer.tokens_per_s)
        await send_delta(delta)

    if fault_after is None:
        if answer.finish_reason:
            await send_delta({}, answer.finish_reason)
            prompt_tokens = answer.prompt_tokens or sum(len(_tokens(m["content"])) for m in call.messages)
            await send(choices=[], usage={"prompt_tokens": prompt_tokens, "completion_tokens": len(deltas)})
            await response.write(b"data: [DONE]\n\n")
    elif fault_after == answer.stall_after:
        await wait_until(math.inf)
    elif fault_after == answer.error_after:
        await send(error=answer.error)
        await response.write(b"data: [DONE]\n\n")
    elif request.transport:
        request.transport.close()
    return response
