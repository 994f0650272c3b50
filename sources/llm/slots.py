"""The settings of one `[llm.<slot>]` table."""

from pydantic import Field, JsonValue

from operators.cost.settings import Prices
from operators.settings import KeyVariable, Settings, Url


class ModelSettings(Settings):
    """Which model does one job, and how it samples. What is unset follows the environment or the server."""

    model: str | None = Field(default=None, min_length=1)
    base_url: Url | None = None
    api_key_env: KeyVariable | None = None
    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    vision: bool | None = None  # whether it can see images; unset means find out
    timeout_s: float = Field(default=120, gt=0)  # to the first token, and between tokens
    concurrency: int | None = Field(default=None, gt=0)  # calls at once to its server; the lowest holds
    unmarked_reasoning: bool | None = None  # it reasons with only a closing tag; unset means find out
    paid: bool | None = None  # unset means that it is, unless on loopback
    prices: Prices | None = None


class Slot(ModelSettings):
    fallback: ModelSettings | None = None

    def spare(self) -> "Slot | None":
        """The fallback as a slot. One with no server of its own shares this one's, and its key."""
        if self.fallback is None:
            return None
        shared = () if self.fallback.base_url else ("base_url", "api_key_env", "paid")
        own = self.fallback.model_dump(exclude_unset=True)
        return Slot.model_validate({key: getattr(self, key) for key in shared} | own)
