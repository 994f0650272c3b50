"""What hosted transcribers share: where they are, which key may go there, and how their faults read."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

from operators.errors import ModelError, SettingsError
from sources.llm.endpoint import Endpoint, Environment
from sources.llm.slots import Slot
from sources.voice.hearing.settings import HearingSettings

MAX_ANSWER_BYTES = 2**20
_OUR_KEYS = {"base_url in": "transcriber_url in", "api_key_env in": "transcriber_key_env in", "[llm.": "["}


@dataclass(frozen=True, slots=True)
class Vendor:
    """A service's defaults. Its usual key goes only to its own URL."""

    url: str
    model: str
    key_env: str


@dataclass(frozen=True, slots=True)
class Service:
    endpoint: Endpoint
    language: str
    timeout_s: float

    @classmethod
    def of(cls, vendor: Vendor, settings: HearingSettings, secret: Callable[[str], str | None]) -> Self:
        """Resolved as a model's slot is, so the same rules guard the keys."""
        url = settings.transcriber_url or vendor.url
        key_env = settings.transcriber_key_env or (vendor.key_env if url.rstrip("/") == vendor.url else None)
        slot = Slot(model=settings.transcriber_model or vendor.model, base_url=url, api_key_env=key_env)
        environment = Environment(secret("LLM_BASE_URL"), None, secret("LLM_API_KEY"), secret)
        try:
            endpoint = environment.resolve("voice", slot)
        except SettingsError as error:
            message = str(error)
            for theirs, ours in _OUR_KEYS.items():
                message = message.replace(theirs, ours)
            raise SettingsError(message) from None
        assert isinstance(endpoint, Endpoint)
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
