"""Where a hosted speech service is, and which key may go there."""

from collections.abc import Callable
from dataclasses import dataclass

from sources.llm.endpoint import Endpoint, Environment, Origin
from sources.llm.slots import Slot


@dataclass(frozen=True, slots=True)
class Vendor:
    """A service's defaults. Its usual key goes only to its own URL."""

    url: str
    model: str
    key_env: str

    def endpoint(self, role: str, given: Slot, secret: Callable[[str], str | None]) -> Endpoint:
        """Resolved as a model's slot is, so the same rules guard the keys. `role` begins the settings' names."""
        url = given.base_url or self.url
        key_env = given.api_key_env or (self.key_env if url.rstrip("/") == self.url else None)
        slot = Slot(model=given.model or self.model, base_url=url, api_key_env=key_env)
        environment = Environment(secret("LLM_BASE_URL"), None, secret("LLM_API_KEY"), secret)
        endpoint = environment.resolve("voice", slot, Origin("[voice]", f"{role}_url", f"{role}_key_env"))
        assert isinstance(endpoint, Endpoint)
        return endpoint
