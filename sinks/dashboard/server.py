"""HTTP on loopback: who may ask what, and the routes."""

import json
import secrets
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Annotated, Literal, Protocol

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import BaseModel, StringConstraints, TypeAdapter, ValidationError

from operators.desk import Command
from operators.errors import FamiliarError
from sinks.dashboard.feed import Item

LOOPBACK = "127.0.0.1"
CLOSE_S = 0.1
STATIC = Path(__file__).with_name("static")

_HOSTS = (LOOPBACK, "localhost")  # on any port, so that a tunnel works
_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self';"
    " connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none';"
    " require-trusted-types-for 'script'",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Correction(BaseModel):
    kind: Literal["turn", "fact"]
    channel: str
    id: str
    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)] | None  # None deletes


class Backend(Protocol):
    def events(self) -> AsyncGenerator[list[Item], None]: ...
    def captions(self) -> AsyncGenerator[list[Item], None]: ...
    def health(self) -> Item: ...
    def metrics(self) -> str: ...
    def obey(self, command: Command) -> None: ...
    async def state(self) -> Item: ...
    async def turns(self) -> list[Item]: ...
    async def channels(self) -> list[Item]: ...
    async def channel(self, channel_id: str) -> Item: ...
    async def prompt(self, turn_id: str) -> list[Item] | None: ...
    async def search(self, channel_id: str, query: str) -> list[Item]: ...
    async def correct(self, correction: Correction) -> bool: ...


class Server:
    def __init__(self, backend: Backend, token: str, overlay_token: str) -> None:
        self._backend, self._token, self._overlay_token = backend, token, overlay_token
        assets = [each.name for each in STATIC.iterdir() if each.suffix in (".css", ".js", ".svg")]
        self._public = {"/health", *(f"/static/{name}" for name in assets)}
        app = web.Application(middlewares=[self._guard])
        app.on_response_prepare.append(_harden)
        app.add_routes(
            [
                *(web.get(f"/static/{name}", _file(name)) for name in assets),
                web.get("/", _file("index.html")),
                web.get("/overlay", _file("overlay.html")),
                web.get("/overlay/events", _stream(backend.captions)),
                web.get("/health", self._health),
                web.get("/metrics", self._metrics),
                web.get("/api/events", _stream(backend.events)),
                web.get("/api/state", _json(backend.state)),
                web.get("/api/turns", _json(backend.turns)),
                web.get("/api/channels", _json(backend.channels)),
                web.get("/api/channel", _json(backend.channel, "id")),
                web.get("/api/prompt", _json(backend.prompt, "turn")),
                web.get("/api/memory", _json(backend.search, "channel", "query")),
                web.post("/api/memory", self._correct),
                web.post("/api/desk", self._command),
            ]
        )
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=CLOSE_S, handler_cancellation=True
        )

    async def start(self, port: int) -> str:
        """Listen on the port, or else on a free one, and return the address."""
        await self._runner.setup()
        try:
            await web.TCPSite(self._runner, LOOPBACK, port).start()
        except OSError:
            await web.TCPSite(self._runner, LOOPBACK, 0).start()
        return f"http://{LOOPBACK}:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()

    @web.middleware
    async def _guard(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        host = request.headers.get("Host", "")
        own = f"http://{host}"
        if host.rsplit(":", 1)[0] not in _HOSTS or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text="The dashboard answers only its own pages, on this machine.")
        given = request.query.get("token") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        needed = self._overlay_token if request.path in ("/overlay", "/overlay/events") else self._token
        if request.path not in self._public and not (
            given.isascii() and secrets.compare_digest(given, needed)
        ):
            raise web.HTTPUnauthorized(text="Open the link that the familiar printed when it started.")
        try:
            return await handler(request)
        except ValidationError as error:
            raise web.HTTPBadRequest(text=error.errors()[0]["msg"]) from error
        except FamiliarError as error:
            raise web.HTTPServiceUnavailable(text=str(error)) from error

    async def _health(self, _: web.Request) -> web.Response:
        return web.json_response(self._backend.health())

    async def _metrics(self, _: web.Request) -> web.Response:
        kind = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=self._backend.metrics().encode(), headers=kind)

    async def _command(self, request: web.Request) -> web.Response:
        self._backend.obey(TypeAdapter(Command).validate_json(await request.read()))
        return web.json_response(await self._backend.state())

    async def _correct(self, request: web.Request) -> web.Response:
        if not await self._backend.correct(Correction.model_validate_json(await request.read())):
            raise web.HTTPNotFound(text="That memory is gone already.")
        return web.json_response({})


async def _harden(_: web.Request, response: web.StreamResponse) -> None:
    response.headers.update(_HEADERS)


def _file(name: str) -> Handler:
    path = STATIC / name
    body = path.read_bytes()

    async def handle(_: web.Request) -> web.Response:
        return web.Response(body=body, content_type=_TYPES[path.suffix], charset="utf-8")

    return handle


def _json(answer: Callable[..., Awaitable[object]], *parameters: str) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        return web.json_response(await answer(*(request.query.get(name, "") for name in parameters)))

    return handle


def _stream(source: Callable[[], AsyncGenerator[list[Item], None]]) -> Handler:
    async def handle(request: web.Request) -> web.StreamResponse:
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            async with aclosing(source()) as batches:
                async for batch in batches:
                    await response.write(f"data: {json.dumps(batch)}\n\n".encode())
        return response

    return handle
