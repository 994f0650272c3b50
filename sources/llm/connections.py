"""Kept-alive HTTP connections for httpx that are cheap in their hundreds, and safe to cancel at any moment.

httpx's own transport loses a place in its pool when a request is cancelled just after connecting, slows down
quadratically with the pool's size, and parses in Python. So aiohttp, which discord.py brings, carries the bytes.
"""

import ipaddress
import ssl
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cached_property, lru_cache
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx

CONNECT_TIMEOUT_S = 10
KEEP_ALIVE_S = 30

_url = lru_cache(maxsize=64)(httpx.URL)


class Connections:
    def __init__(self) -> None:
        """Blocks while it reads the certificates."""
        self._transport = _Transport(httpx.create_ssl_context())

    @asynccontextmanager
    async def post(self, url: str, headers: Mapping[str, str], body: bytes) -> AsyncIterator[httpx.Response]:
        """Stream a response, or raise an httpx.HTTPError. The caller sets the deadline."""
        request = httpx.Request("POST", _url(url), headers=headers, content=body)
        async with aclosing(await self._transport.handle_async_request(request)) as response:
            yield response

    async def aclose(self) -> None:
        await self._transport.aclose()


class _Transport(httpx.AsyncBaseTransport):
    def __init__(self, tls: ssl.SSLContext) -> None:
        self._tls = tls

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=self._tls, limit=0, keepalive_timeout=KEEP_ALIVE_S),
            timeout=aiohttp.ClientTimeout(sock_connect=CONNECT_TIMEOUT_S),
            cookie_jar=aiohttp.DummyCookieJar(),
            auto_decompress=False,
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        with _as_httpx_errors():
            try:
                response = await self._send(request)
            except aiohttp.ClientConnectorError:
                raise
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                response = await self._send(request)  # a server may close a kept connection as it is reused
        return httpx.Response(response.status, headers=response.raw_headers, stream=_Body(response))

    async def aclose(self) -> None:
        await self._session.close()

    async def _send(self, request: httpx.Request) -> aiohttp.ClientResponse:
        return await self._session.post(
            str(request.url),
            headers={
                "Accept-Encoding": "identity",
                **{k.decode(): v.decode() for k, v in request.headers.raw},
            },
            data=request.content,
            proxy=_proxy_for(request.url),
            allow_redirects=False,
        )


class _Body(httpx.AsyncByteStream):
    def __init__(self, response: aiohttp.ClientResponse) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        """Each piece is all that has arrived, so a busy process reads less often and not later."""
        with _as_httpx_errors():
            while piece := await self._response.content.readany():
                yield piece

    async def aclose(self) -> None:
        self._response.release()  # which closes the connection, unless the body was read to its end


@contextmanager
def _as_httpx_errors() -> Iterator[None]:
    try:
        yield
    except aiohttp.ClientResponseError as error:  # its own text holds the URL, with a proxy's password
        raise httpx.RemoteProtocolError(error.message) from None
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise httpx.ConnectError(str(error)) from None
    except (aiohttp.ClientError, OSError) as error:
        raise httpx.ReadError(str(error)) from None


def _proxy_for(url: httpx.URL) -> str | None:
    if _is_local(url.host) or proxy_bypass(url.host):
        return None
    proxies = getproxies()
    if not (proxy := proxies.get(url.scheme) or proxies.get("all")):
        return None
    try:
        parsed = _url(proxy if "://" in proxy else f"http://{proxy}")
        if parsed.scheme in ("http", "https") and parsed.host:
            return str(parsed)
    except httpx.InvalidURL:
        pass
    raise httpx.ProxyError("HTTP_PROXY, HTTPS_PROXY or ALL_PROXY is not an http:// or https:// address")


def is_paid(url: str | None, marked: bool | None) -> bool:
    """As the operator marked it, or else unless it is on loopback. No URL means a vendor's own."""
    return not (url and _is_local(_url(url.strip()).host)) if marked is None else marked


@lru_cache(maxsize=64)
def _is_local(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host.rpartition(".")[2] == "localhost"
    return address.is_loopback or address.is_unspecified
