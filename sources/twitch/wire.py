"""HTTP and WebSocket to Twitch, with every passing fault turned into an Outage."""

import asyncio
from dataclasses import dataclass
from http import HTTPStatus
from typing import Any, TypeVar

import aiohttp
from pydantic import BaseModel, ValidationError

from operators.errors import FamiliarError

M = TypeVar("M", bound=BaseModel)

TIMEOUT_S = 10.0
CLOSE_S = 1.0


class Outage(FamiliarError):
    """A fault that may pass by itself."""

    def __init__(self, message: str, *, maybe_done: bool = False) -> None:
        super().__init__(message)
        self.maybe_done = maybe_done  # Twitch may have acted on the request all the same


class _Complaint(BaseModel):
    message: str


@dataclass(frozen=True, slots=True, repr=False)
class Answer:
    status: int
    body: bytes

    @property
    def ok(self) -> bool:
        return self.status < HTTPStatus.MULTIPLE_CHOICES

    @property
    def complaint(self) -> str:
        try:
            return _Complaint.model_validate_json(self.body).message[:200]
        except ValidationError:
            return f"HTTP {self.status}"

    def read(self, shape: type[M]) -> M:
        if not self.ok:
            raise Outage(f"Twitch refused: {self.complaint}")
        try:
            return shape.model_validate_json(self.body)
        except ValidationError:  # its text would quote the body, which may hold tokens
            raise Outage("Twitch's answer made no sense.", maybe_done=True) from None


class Wire:
    def __init__(self, client_id: str, *, auth_url: str, api_url: str, eventsub_url: str) -> None:
        self.client_id = client_id
        self.auth_url, self.api_url = auth_url.rstrip("/"), api_url.rstrip("/")
        self.eventsub_url = eventsub_url
        self._http = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=TIMEOUT_S))

    async def request(self, method: str, url: str, **options: Any) -> Answer:
        try:
            async with self._http.request(method, url, allow_redirects=False, **options) as response:
                answer = Answer(response.status, await response.read())
        except (aiohttp.ClientError, OSError) as error:
            raise _unreachable(error) from None
        if answer.status == HTTPStatus.TOO_MANY_REQUESTS:
            raise Outage(f"Twitch asks for fewer requests: {answer.complaint}")
        if answer.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
            raise Outage(f"Twitch is in trouble: {answer.complaint}", maybe_done=True)
        return answer

    async def connect(self, url: str) -> aiohttp.ClientWebSocketResponse:
        """Open a socket that sends nothing but pongs, as Twitch demands."""
        try:
            async with asyncio.timeout(TIMEOUT_S):
                return await self._http.ws_connect(url, timeout=aiohttp.ClientWSTimeout(ws_close=CLOSE_S))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise _unreachable(error) from None

    async def aclose(self) -> None:
        await self._http.close()


def _unreachable(error: Exception) -> Outage:
    sent = not isinstance(error, aiohttp.ClientConnectorError)
    return Outage(f"Twitch cannot be reached ({type(error).__name__}).", maybe_done=sent)
