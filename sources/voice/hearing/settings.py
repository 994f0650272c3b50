"""The keys of `[voice]` that concern hearing."""

from typing import Literal

from pydantic import Field

from operators.settings import KeyVariable, Settings, Url


class HearingSettings(Settings):
    language: str = Field(default="en", pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]+)*$")
    transcriber: Literal["whisper", "openai", "deepgram"] = "whisper"
    transcriber_model: str | None = Field(default=None, min_length=1)  # unset: base, whisper-1 or nova-3
    transcriber_url: Url | None = None  # ends in /v1; unset: the vendor's own
    transcriber_key_env: KeyVariable | None = None
    transcriber_timeout_s: float = Field(default=10, gt=0)
    transcriber_paid: bool | None = None  # unset means that a server is, unless on loopback
    transcriber_usd_per_minute: float = Field(default=0, ge=0)
    speech_threshold: float = Field(default=0.3, gt=0, lt=1)  # how sure the detector must be of a voice
    pause_s: float | None = Field(default=None, gt=0, le=5)  # the silence after which a burst is transcribed
    finished_s: float = Field(default=0.55, gt=0, le=5)  # the silence that ends a complete sentence
    unfinished_s: float = Field(default=1.3, gt=0, le=5)  # and one that breaks off

    @property
    def pause_in_force_s(self) -> float:
        """A server charges for each try, so it is not asked at every breath."""
        return self.pause_s or (0.06 if self.transcriber == "whisper" else 0.19)
