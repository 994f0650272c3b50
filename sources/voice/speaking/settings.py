"""The keys of `[voice]` that say how the familiar sounds."""

from typing import Literal

from pydantic import Field

from operators.settings import Settings


class SpeakingSettings(Settings):
    """What is unset follows the synthesiser's own default."""

    synthesiser: Literal["piper", "openai", "cartesia"] = "piper"
    voice: str | None = Field(default=None, min_length=1)  # for Piper, a voice's name or an .onnx file
    synthesiser_model: str | None = Field(default=None, min_length=1)
    synthesiser_url: str | None = Field(default=None, min_length=1)
    synthesiser_key_env: str | None = Field(default=None, min_length=1)  # the variable's name, never the key
    speed: float = Field(default=1, ge=0.5, le=2)
