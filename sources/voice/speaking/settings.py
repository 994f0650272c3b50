"""The keys of `[voice]` that say how the familiar sounds."""

from typing import Literal

from pydantic import Field

from operators.settings import KeyVariable, Settings, Url


class SpeakingSettings(Settings):
    """What is unset follows the synthesiser's own default."""

    synthesiser: Literal["piper", "openai", "cartesia"] = "piper"
    voice: str | None = Field(default=None, min_length=1)  # for Piper, a voice's name or an .onnx file
    synthesiser_model: str | None = Field(default=None, min_length=1)
    synthesiser_url: Url | None = None
    synthesiser_key_env: KeyVariable | None = None
    synthesiser_timeout_s: float = Field(default=10, gt=0)  # for one clause from a server
    synthesiser_paid: bool | None = None  # unset means that a server is, unless on loopback
    synthesiser_usd_per_million_chars: float = Field(default=0, ge=0)
    speed: float = Field(default=1, ge=0.5, le=2)
