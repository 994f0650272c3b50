"""The settings of one `[llm.<slot>]` table."""

import re

from pydantic import Field, JsonValue, field_serializer

from operators.settings import Settings


class Slot(Settings):
    """Which model does one job, and how it samples. What is unset follows the environment or the server."""

    model: str | None = Field(default=None, min_length=1)
    base_url: str | None = Field(default=None, min_length=1)
    api_key_env: str | None = Field(default=None, min_length=1)  # the variable's name, never the key
    max_tokens: int | None = Field(default=None, gt=0)
    temperature: float | None = Field(default=None, ge=0, le=2)
    top_p: float | None = Field(default=None, gt=0, le=1)
    presence_penalty: float | None = Field(default=None, ge=-2, le=2)
    frequency_penalty: float | None = Field(default=None, ge=-2, le=2)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    timeout_s: float = Field(default=120, gt=0)  # to the first token, and between tokens
    unmarked_reasoning: bool | None = None  # it reasons with only a closing tag; unset means find out

    @field_serializer("base_url", when_used="json-unless-none")
    def _without_credentials(self, url: str) -> str:
        return re.sub(r"(?<=//).*@", "***@", url)

    @field_serializer("api_key_env", when_used="json-unless-none")
    def _unless_a_key(self, name: str) -> str:
        return name if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) else "***"
