"""The keys of `[voice]` that say how the familiar sounds."""

import re
from typing import Literal

from pydantic import Field, field_serializer

from operators.settings import Settings


class SpeakingSettings(Settings):
    """What is unset follows the synthesiser's own default."""

    synthesiser: Literal["piper", "openai", "cartesia"] = "piper"
    voice: str | None = Field(default=None, min_length=1)  # for Piper, a voice's name or an .onnx file
    synthesiser_model: str | None = Field(default=None, min_length=1)
    synthesiser_url: str | None = Field(default=None, min_length=1)
    synthesiser_key_env: str | None = Field(default=None, min_length=1)  # the variable's name, never the key
    synthesiser_timeout_s: float = Field(default=10, gt=0)  # for one clause from a server
    speed: float = Field(default=1, ge=0.5, le=2)

    @field_serializer("synthesiser_url", when_used="json-unless-none")
    def _url_without_credentials(self, url: str) -> str:
        return re.sub(r"(?<=//).*@", "***@", url)

    @field_serializer("synthesiser_key_env", when_used="json-unless-none")
    def _name_unless_a_key(self, name: str) -> str:
        return name if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) else "***"
