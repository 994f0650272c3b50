"""What hosted transcribers share: where they are, which key may go there, and how their faults read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from operators.errors import ModelError
from sources.llm.endpoint import Endpoint
from sources.llm.slots import Slot
from sources.voice.hearing.settings import HearingSettings
from sources.voice.vendor import Vendor

MAX_ANSWER_BYTES = 2**20


@dataclass(frozen=True, slots=True)
class Service:
    endpoint: Endpoint
    language: str
    timeout_s: float

    @classmethod
    def of(cls, vendor: Vendor, settings: HearingSettings, secret: Callable[[str], str | None]) -> Self:
        given = Slot(
            model=settings.transcriber_model,
            base_url=settings.transcriber_url,
            api_key_env=settings.transcriber_key_env,
        )
        endpoint = vendor.endpoint("transcriber", given, secret)
        return cls(endpoint, settings.language, settings.transcriber_timeout_s)

    def fault(self, what: str, keys: str = "transcriber_url") -> ModelError:
        return ModelError(f"The transcriber at {self.endpoint.base_url} {what}. Check {keys} in [voice].")

    def refusal(self, status: int, said: str) -> ModelError:
        keys = (
            "transcriber_key_env"
            if status in (401, 403)
            else "transcriber_url, transcriber_model and language"
        )
        return self.fault(f"answered {status} ({self.endpoint.quote(said)})", keys)

    def failure(self, error: Exception) -> ModelError:
        if isinstance(error, TimeoutError):
            return self.fault(f"took over {self.timeout_s:g} s", "transcriber_timeout_s")
        return self.fault(f"could not be reached ({type(error).__name__})")
