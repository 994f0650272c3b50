"""Discord's answers as they look on the wire, and ways to make a request go wrong."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web


def respond(body: Any, status: int = 200, headers: dict[str, str] | None = None) -> web.Response:
    """discord.py parses JSON only under this exact content type, and takes a 429 without Via for a ban."""
    if body is None:
        return web.Response(status=204)
    headers = {"Content-Type": "application/json", "Via": "1.1 loopback", **(headers or {})}
    return web.Response(body=json.dumps(body).encode(), status=status, headers=headers)


class Refusal(Exception):
    def __init__(self, status: int, code: int, message: str) -> None:
        self.response = respond({"code": code, "message": message}, status)


@dataclass
class Fault:
    """What happens to one request. With no status and no reset, it succeeds after the wait."""

    status: int | None = None
    code: int = 0
    retry_after_s: float = 0.05
    is_global: bool = False
    reset: bool = False  # drop the connection instead of answering
    delay_s: float = 0.0
    held: bool = False  # wait for release()
    lands: bool = False  # the request takes effect at once, and only its response suffers
    struck: bool = field(default=False, init=False)
    _released: asyncio.Event = field(default_factory=asyncio.Event, init=False)

    def release(self) -> None:
        self._released.set()

    async def strike(self, request: web.Request, answer: Callable[[], web.Response]) -> web.Response:
        landed = answer() if self.lands else None
        self.struck = True
        await asyncio.sleep(self.delay_s)
        if self.held:
            await self._released.wait()
        if self.reset and request.transport:
            request.transport.abort()
            return respond(None)
        if self.status:
            return self._error(self.status)
        return answer() if landed is None else landed

    def _error(self, status: int) -> web.Response:
        body = {"code": self.code, "message": "Injected fault"}
        if status != 429:
            return respond(body, status)
        limit = {"retry_after": self.retry_after_s, "global": self.is_global}
        return respond(body | limit, status, {"X-RateLimit-Scope": "global" if self.is_global else "user"})
