"""The keys of `[cost]`, and the prices of a slot."""

from pydantic import Field

from operators.settings import Settings


class CostSettings(Settings):
    """Limits on paid endpoints. Free ones have none, and count towards none."""

    daily_usd: float = Field(default=10, ge=0)
    daily_tokens: int = Field(default=10_000_000, ge=0)
    daily_speech_minutes: float = Field(default=600, ge=0)
    person_replies: int = Field(default=40, ge=1)  # within the window
    person_window_s: float = Field(default=300, gt=0, le=86_400)


class Prices(Settings):
    """In dollars for a million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cached_input: float | None = Field(default=None, ge=0)

    def usd(self, prompt_tokens: int, cached_tokens: int, completion_tokens: int) -> float:
        cached = self.input if self.cached_input is None else self.cached_input
        read = (prompt_tokens - cached_tokens) * self.input + cached_tokens * cached
        return (read + completion_tokens * self.output) / 1e6
