"""What hosted synthesisers share: where a key may go, and one bounded request."""

import asyncio
import json
import ssl
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import httpx

from operators.errors import ModelError
from sources.llm.connections import Connections
from sources.llm.endpoint import Endpoint
from sources.llm.slots import Slot
from sources.voice.speaking.settings import SpeakingSettings
from sources.voice.vendor import Vendor

MAX_BYTES = 2**23  # about a minute of speech, in the bulkiest encoding
_HEADERS = {"Content-Type": "application/json", "Accept-Encoding": "identity"}


def endpoint_of(vendor: Vendor, settings: SpeakingSettings, secret: Callable[[str], str | None]) -> Endpoint:
    given = Slot(
        model=settings.synthesiser_model,
        base_url=settings.synthesiser_url,
        api_key_env=settings.synthesiser_key_env,
    )
    return vendor.endpoint("synthesiser", given, secret)


@dataclass(frozen=True, slots=True)
class Service:
    endpoint: Endpoint
    connections: Connections
    timeout_s: float

    async def post(
        self, path: str, body: object, headers: Mapping[str, str] | None = None
    ) -> tuple[str, bytes]:
        """The answer's content type and its whole body."""
        headers = {**_HEADERS, **self.endpoint.headers, **(headers or {})}
        answer = bytearray()
        try:
            async with (
                asyncio.timeout(self.timeout_s),
                self.connections.post(
                    self.endpoint.base_url + path, headers, json.dumps(body).encode()
                ) as response,
            ):
                async for data in response.aiter_raw():
                    answer += data
                    if len(answer) > MAX_BYTES:
                        raise self.fault(f"sent over {MAX_BYTES >> 20} MiB for one clause")
        except TimeoutError:
            raise self.fault(f"took over {self.timeout_s:g} s", "synthesiser_timeout_s") from None
        except (httpx.HTTPError, ssl.SSLError) as error:
            raise self.fault(f"could not be reached ({type(error).__name__})", "synthesiser_url") from None
        if response.status_code != 200:
            is_refused = response.status_code in (401, 403)
            keys = "synthesiser_key_env" if is_refused else "voice, synthesiser_model and synthesiser_url"
            said = self.endpoint.quote(answer.decode(errors="replace"))
            raise self.fault(f"answered {response.status_code} ({said})", keys)
        return response.headers.get("content-type", ""), bytes(answer)

    def fault(self, what: str, keys: str = "") -> ModelError:
        advice = f" Check {keys} in [voice]." if keys else ""
        return ModelError(f"The synthesiser at {self.endpoint.base_url} {what}.{advice}")
