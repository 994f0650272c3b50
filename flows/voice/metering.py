"""Put one call's hosted speech services on the meter."""

from collections.abc import Callable
from dataclasses import replace

from flows.config.models import VoiceSettings
from operators.cost.amounts import Account
from operators.cost.meter import Meter
from operators.cost.speech import MeteredDictation, MeteredSynthesiser
from operators.errors import LimitError
from operators.events import Event, Prompted, Refused, Report, Trouble
from operators.messages import Author, Channel
from operators.voice.speech import Synthesiser
from operators.voice.transcriber import Dictation
from sources.llm.connections import is_paid


class Metering:
    def __init__(self, meter: Meter, settings: VoiceSettings, channel: Channel, report: Report) -> None:
        self._meter, self._settings, self._channel, self._report = meter, settings, channel, report
        self._speaking = Account(
            "synthesiser",
            settings.synthesiser_model or settings.synthesiser,
            is_paid(settings.synthesiser_url, settings.synthesiser_paid),
            channel.id,
        )
        self._hearing = Account(
            "transcriber",
            settings.transcriber_model or settings.transcriber,
            is_paid(settings.transcriber_url, settings.transcriber_paid),
            channel.id,
        )

    def notice(self, event: Event) -> None:
        """Speech is charged to the turn that was last prompted here."""
        if isinstance(event, Prompted) and event.channel_id == self._channel.id:
            self._speaking = replace(self._speaking, turn_id=event.turn_id, person_id=event.request.person_id)

    def report_hearing(self, event: Event) -> None:
        """Someone who goes unheard at a cap starts no turn, so the refusal is reported from here."""
        if isinstance(event, Trouble) and isinstance(event.error, LimitError):
            event = Refused(channel_id=self._channel.id, channel=self._channel, error=event.error)
        self._report(event)

    def synthesiser(self, plain: Synthesiser) -> Synthesiser:
        if self._settings.synthesiser == "piper":
            return plain
        price = self._settings.synthesiser_usd_per_million_chars
        return MeteredSynthesiser(plain, self._meter, lambda: self._speaking, price)

    def dictation(self, speaker: Author, dictate: Callable[[], Dictation]) -> Dictation:
        kind, price = self._settings.transcriber, self._settings.transcriber_usd_per_minute
        if kind == "whisper":
            return dictate()
        account = replace(self._hearing, person_id=speaker.id)
        return MeteredDictation(dictate, self._meter, account, price, streams=kind == "deepgram")
