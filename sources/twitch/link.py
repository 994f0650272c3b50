"""One EventSub socket, and its frames."""

import asyncio
import logging
from typing import Any

import aiohttp
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from sources.twitch.wire import Outage, Wire

DEFAULT_KEEPALIVE_S = 10.0
SLACK_S = 3.0

log = logging.getLogger("familiar")


class _Metadata(BaseModel):
    message_id: str
    message_type: str


class _Session(BaseModel):
    id: str = ""
    keepalive_timeout_seconds: float | None = None
    reconnect_url: str | None = None


class _Subscription(BaseModel):
    type: str = ""
    status: str = ""


class _Payload(BaseModel):
    session: _Session = _Session()
    subscription: _Subscription = _Subscription()
    event: dict[str, Any] = Field(default_factory=dict)


class Frame(BaseModel):
    model_config = ConfigDict(cache_strings="keys")  # or the parser keeps thousands of ids and chat lines

    metadata: _Metadata
    payload: _Payload


class Link:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket = socket
        self._session = _Session()

    @classmethod
    async def open(cls, wire: Wire, url: str) -> "Link":
        """Connect, and wait for the welcome."""
        link = cls(await wire.connect(url))
        try:
            while not link.session_id:
                link._session = (await link.receive()).payload.session
        except BaseException:
            await link.aclose()
            raise
        return link

    @property
    def session_id(self) -> str:
        return self._session.id

    async def receive(self) -> Frame:
        """The next frame that makes sense. A closed or silent socket is an Outage."""
        patience_s = (self._session.keepalive_timeout_seconds or DEFAULT_KEEPALIVE_S) + SLACK_S
        while True:
            try:
                async with asyncio.timeout(patience_s):  # aiohttp's own would count pings as life
                    message = await self._socket.receive()
            except (aiohttp.ClientError, OSError):
                raise Outage("Twitch's event socket went silent.") from None
            if message.type not in (aiohttp.WSMsgType.TEXT, aiohttp.WSMsgType.BINARY):
                raise Outage(f"Twitch's event socket closed (code {self._socket.close_code}).")
            try:
                return Frame.model_validate_json(message.data)
            except ValidationError:
                log.warning("Skipped a malformed frame from Twitch.")

    async def aclose(self) -> None:
        await self._socket.close()
