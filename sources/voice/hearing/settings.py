"""The keys of `[voice]` that concern hearing."""

import re
from typing import Literal

from pydantic import Field, field_serializer

from operators.settings import Settings


class HearingSettings(Settings):
    language: str = Field(default="en", pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]+)*$")
    transcriber: Literal["whisper", "openai", "deepgram"] = "whisper"
    transcriber_model: str | None = Field(default=None, min_length=1)  # unset: base, whisper-1 or nova-3
    transcriber_url: str | None = Field(default=None, min_length=1)  # ends in /v1; unset: the vendor's own
    transcriber_key_env: str | None = Field(default=None, min_length=1)  # the variable's name, never the key
    transcriber_timeout_s: float = Field(default=10, gt=0)
    speech_threshold: float = Field(default=0.3, gt=0, lt=1)  # how sure the detector must be of a voice
    pause_s: float | None = Field(default=None, gt=0, le=5)  # the silence after which a burst is transcribed
    finished_s: float = Field(default=0.55, gt=0, le=5)  # the silence that ends a complete sentence
    unfinished_s: float = Field(default=1.3, gt=0, le=5)  # and one that breaks off

    @property
    def pause_in_force_s(self) -> float:
        """A server charges for each try, so it is not asked at every breath."""
        return self.pause_s or (0.06 if self.transcriber == "whisper" else 0.19)

    @field_serializer("transcriber_url", when_used="json-unless-none")
    def _transcriber_url_without_credentials(self, url: str) -> str:
        return re.sub(r"(?<=//).*@", "***@", url)

    @field_serializer("transcriber_key_env", when_used="json-unless-none")
    def _transcriber_key_env_unless_a_key(self, name: str) -> str:
        return name if re.fullmatch(r"[A-Z_][A-Z0-9_]*", name) else "***"
