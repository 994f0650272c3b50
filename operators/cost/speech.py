"""The ports for speaking and hearing, metered."""

from collections.abc import Callable
from dataclasses import dataclass

from operators.cost.amounts import Account, Amount
from operators.cost.meter import Meter
from operators.errors import LimitError
from operators.voice.hearing import HEARING_RATE
from operators.voice.speech import SPEECH_RATE, Speech, Synthesiser
from operators.voice.transcriber import Dictation, Reading

CHARS_PER_S = 15  # of speech that never arrived


@dataclass(frozen=True, slots=True)
class MeteredSynthesiser:
    synthesiser: Synthesiser
    meter: Meter
    account: Callable[[], Account]
    usd_per_million_chars: float

    async def synthesise(self, text: str) -> Speech:
        usd = len(text) * self.usd_per_million_chars / 1e6
        async with self.meter.tab(self.account(), Amount(usd, speech_s=len(text) / CHARS_PER_S)) as tab:
            speech = await self.synthesiser.synthesise(text)
            tab.amount, tab.estimated = Amount(usd, speech_s=len(speech.pcm) / 2 / SPEECH_RATE), False
        return speech


class MeteredDictation:
    """A service that `streams` charges once for the audio; any other, for all of it at each reading."""

    def __init__(
        self,
        dictate: Callable[[], Dictation],
        meter: Meter,
        account: Account,
        usd_per_minute: float,
        *,
        streams: bool,
    ) -> None:
        self._meter, self._account = meter, account
        self._usd_per_minute, self._streams = usd_per_minute, streams
        self._amount = Amount()
        self._dictation: Dictation
        try:
            meter.check(account)
        except LimitError as error:
            self._dictation = _Refusal(error)
        else:
            self._dictation = dictate()

    def add(self, pcm: bytes) -> None:
        length_s = len(pcm) / 2 / HEARING_RATE
        self._amount += Amount(length_s / 60 * self._usd_per_minute, speech_s=length_s)
        self._dictation.add(pcm)

    async def read(self) -> Reading:
        if self._streams or isinstance(self._dictation, _Refusal):
            return await self._dictation.read()
        async with self._meter.tab(self._account, self._amount) as tab:
            reading = await self._dictation.read()
            tab.estimated = False
        return reading

    def close(self) -> None:
        self._dictation.close()
        if self._streams and not isinstance(self._dictation, _Refusal):
            self._meter.charge(self._account, self._amount, estimated=False)


@dataclass(frozen=True, slots=True)
class _Refusal:
    error: LimitError

    def add(self, pcm: bytes) -> None:
        """The audio goes nowhere."""

    async def read(self) -> Reading:
        raise self.error

    def close(self) -> None:
        """Nothing was opened."""
