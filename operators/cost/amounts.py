"""What is counted, and whom it is counted against."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Amount:
    usd: float = 0  # stays 0 where no price is known
    tokens: int = 0
    speech_s: float = 0

    def __add__(self, other: "Amount") -> "Amount":
        return Amount(self.usd + other.usd, self.tokens + other.tokens, self.speech_s + other.speech_s)


@dataclass(frozen=True, slots=True)
class Account:
    slot: str  # a model's, or `synthesiser` or `transcriber`
    model: str
    paid: bool
    channel_id: str = ""
    turn_id: str = ""
    person_id: str = ""
