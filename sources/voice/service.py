"""A hosted speech service: where it is, which key may go there, one bounded request, and how its faults read."""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

import httpx

from operators.errors import ModelError
from sources.llm.connections import Connections
from sources.llm.endpoint import Endpoint, Environment, Origin
from sources.llm.slots import Slot


@dataclass(frozen=True, slots=True)
class Role:
    name: Literal["transcriber", "synthesiser"]  # it begins the names of its settings
    request_keys: str  # the settings to check when a request is refused
    max_answer_bytes: int


TRANSCRIBER = Role("transcriber", "transcriber_url, transcriber_model and language", 2**20)
SYNTHESISER = Role("synthesiser", "voice, synthesiser_model and synthesiser_url", 2**23)  # about a minute


@dataclass(frozen=True, slots=True)
class Service:
    role: Role
    endpoint: Endpoint
    timeout_s: float

    async def post(
        self, connections: Connections, path: str, headers: Mapping[str, str], body: bytes
    ) -> tuple[str, bytes]:
        """The content type and whole body of a successful answer."""
        headers = {"Accept-Encoding": "identity", **self.endpoint.headers, **headers}
        answer, most = bytearray(), self.role.max_answer_bytes
        try:
            async with (
                asyncio.timeout(self.timeout_s),
                connections.post(self.endpoint.base_url + path, headers, body) as response,
            ):
                async for data in response.aiter_raw():
                    answer += data
                    if len(answer) > most:
                        raise self.fault(f"sent over {most >> 20} MiB in one answer")
        except (TimeoutError, httpx.HTTPError, ssl.SSLError) as error:
            raise self.failure(error) from None
        if response.status_code != 200:
            raise self.refusal(response.status_code, answer.decode(errors="replace"))
        return response.headers.get("content-type", ""), bytes(answer)

    def fault(self, what: str, keys: str = "") -> ModelError:
        name, url = self.role.name, self.endpoint.base_url
        return ModelError(f"The {name} at {url} {what}. Check {keys or f'{name}_url'} in [voice].")

    def refusal(self, status: int, said: str) -> ModelError:
        keys = f"{self.role.name}_key_env" if status in (401, 403) else self.role.request_keys
        return self.fault(f"answered {status} ({self.endpoint.quote(said)})", keys)

    def failure(self, error: Exception) -> ModelError:
        if isinstance(error, TimeoutError):
            return self.fault(f"took over {self.timeout_s:g} s", f"{self.role.name}_timeout_s")
        return self.fault(f"could not be reached ({type(error).__name__})")


@dataclass(frozen=True, slots=True)
class Vendor:
    """A service's defaults. Its usual key goes only to its own URL."""

    role: Role
    url: str
    model: str
    key_env: str

    def service(self, given: Slot, timeout_s: float, secret: Callable[[str], str | None]) -> Service:
        """Resolved as a model's slot is, so the same rules guard the keys."""
        url, name = given.base_url or self.url, self.role.name
        key_env = given.api_key_env or (self.key_env if url.rstrip("/") == self.url else None)
        slot = Slot(model=given.model or self.model, base_url=url, api_key_env=key_env)
        environment = Environment(secret("LLM_BASE_URL"), None, secret("LLM_API_KEY"), secret)
        endpoint = environment.resolve("voice", slot, Origin("[voice]", f"{name}_url", f"{name}_key_env"))
        assert isinstance(endpoint, Endpoint)
        return Service(self.role, endpoint, timeout_s)
