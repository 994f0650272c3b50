"""Kept-alive HTTP connections that are safe to cancel at any moment.

httpx's own pool loses a place for good when a request is cancelled just after connecting, and slows down
quadratically with its size. So each connection here has a pool to itself, and is thrown away with it
unless its request ran to the end.
"""

import asyncio
import ipaddress
import ssl
from collections import defaultdict
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from importlib import import_module

import httpx

from operators.errors import ModelError

MAX_OPEN = 512
MAX_WAITING = 1024
MAX_IDLE = 32  # for each server
CONNECT_TIMEOUT_S = 10
KEEP_ALIVE_S = 30
LAZY_IMPORTS = ("httpcore", "anyio._backends._asyncio", "encodings.idna")


class Connections:
    def __init__(self, max_open: int = MAX_OPEN, max_waiting: int = MAX_WAITING) -> None:
        """Blocks while it loads what the first request would otherwise wait for."""
        for module in LAZY_IMPORTS:
            import_module(module)
        self._tls: ssl.SSLContext = httpx.create_ssl_context()
        self._open = asyncio.Semaphore(max_open)
        self._admitted = asyncio.Semaphore(max_open + max_waiting)
        self._idle: defaultdict[str, list[httpx.AsyncClient]] = defaultdict(list)

    @asynccontextmanager
    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> AsyncIterator[httpx.Response]:
        """Stream a response. The caller sets the deadline, for the wait in line too."""
        if self._admitted.locked():
            raise ModelError("Too many model calls are waiting already.", transient=True)
        async with self._admitted, self._open, AsyncExitStack() as discard:
            idle = self._idle[url]
            for is_kept in (True, False) if idle else (False,):
                client = idle.pop() if is_kept else self._client(url)
                discard.push_async_callback(client.aclose)
                try:
                    request = client.build_request("POST", url, headers=headers, content=body)
                    response = await client.send(request, stream=True)
                    break
                except (httpx.RemoteProtocolError, httpx.ReadError, httpx.WriteError):
                    if not is_kept:  # a server may close a kept connection just as it is used again
                        raise
                    await discard.aclose()
            async with aclosing(response):
                yield response
            if len(idle) < MAX_IDLE:
                idle.append(client)
                discard.pop_all()

    async def aclose(self) -> None:
        for idle in list(self._idle.values()):
            while idle:
                await idle.pop().aclose()

    def _client(self, url: str) -> httpx.AsyncClient:
        try:
            return httpx.AsyncClient(
                verify=self._tls,
                trust_env=not _is_local(httpx.URL(url).host),
                timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT_S),
                limits=httpx.Limits(max_connections=1, keepalive_expiry=KEEP_ALIVE_S),
            )
        except (ImportError, ValueError, httpx.InvalidURL):
            raise ModelError(
                "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY or NO_PROXY cannot be used. SOCKS needs httpx[socks]."
            ) from None


def is_paid(url: str | None, marked: bool | None) -> bool:
    """As the operator marked it, or else unless it is on loopback. No URL means a vendor's own."""
    return not (url and _is_local(httpx.URL(url.strip()).host)) if marked is None else marked


def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
