"""Load the engines for hearing once, and give each call an ear."""

import asyncio
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

from reactivex import Observable, Subject

from operators.bridge import LoopScheduler, seconds
from operators.errors import FamiliarError
from operators.events import Report
from operators.messages import Author
from operators.voice.hearing import Heard
from operators.voice.transcriber import Dictation, Transcriber
from sources.llm.connections import Connections
from sources.llm.slots import Slot
from sources.voice.hearing.burst import Surroundings
from sources.voice.hearing.deepgram import DEEPGRAM, Deepgram
from sources.voice.hearing.listener import Listener
from sources.voice.hearing.openai import OPENAI, OpenAiTranscriber
from sources.voice.hearing.settings import HearingSettings
from sources.voice.hearing.silero import VoiceDetector, load_silero
from sources.voice.hearing.weights import whisper_folder

FORGET_AFTER_S = 120  # a speaker who sends no audio


class Ear:
    def __init__(
        self, listen: Callable[[Author, Callable[[Heard], None]], Listener], scheduler: LoopScheduler
    ) -> None:
        self._listen = listen
        self._scheduler = scheduler
        self._listeners: dict[str, Listener] = {}
        self._heard: Subject[Heard] = Subject()
        self.events: Observable[Heard] = self._heard

    def hear(self, speaker: Author, pcm: bytes) -> None:
        """Take one speaker's next samples, in real time. Silence may be sent or left out."""
        if self._heard.is_stopped:
            return
        if speaker.id not in self._listeners:
            self._forget(heard_before=seconds(self._scheduler) - FORGET_AFTER_S)
            self._listeners[speaker.id] = self._listen(speaker, self._heard.on_next)
        self._listeners[speaker.id].hear(speaker, pcm)

    async def aclose(self) -> None:
        """Complete the events, and drop the bursts under way."""
        self._heard.on_completed()
        self._forget(heard_before=float("inf"))

    def _forget(self, heard_before: float) -> None:
        for key, listener in list(self._listeners.items()):
            if listener.heard_at < heard_before:
                self._listeners.pop(key).close()


class Hearing:
    def __init__(
        self,
        settings: HearingSettings,
        silero: Any,
        transcriber: Transcriber,
        scheduler: LoopScheduler,
        report: Report,
    ) -> None:
        self._settings = settings
        self._silero = silero
        self._transcriber = transcriber
        self._scheduler = scheduler
        self._report = report

    @classmethod
    async def load(
        cls,
        settings: HearingSettings,
        secret: Callable[[str], str | None],
        scheduler: LoopScheduler,
        report: Report,
    ) -> Self:
        """Fetch, load and warm the engines, off the event loop."""
        try:
            silero = await asyncio.to_thread(load_silero)
            transcriber = await _transcriber(settings, secret, scheduler)
        except ImportError as error:
            raise FamiliarError(
                f"Hearing needs {error.name}. Install it with: pip install 'familiar-flow[voice]'"
            ) from error
        return cls(settings, silero, transcriber, scheduler, report)

    def ear(
        self,
        names: Sequence[str],
        metered: Callable[[Author, Callable[[], Dictation]], Dictation] = lambda _, dictate: dictate(),
        report: Report | None = None,
    ) -> Ear:
        """`names` are the familiar's, which the transcriber is told how to spell."""

        def listen(speaker: Author, emit: Callable[[Heard], None]) -> Listener:
            return Listener(
                VoiceDetector(self._silero, self._settings.speech_threshold),
                partial(metered, speaker, partial(self._transcriber.dictation, names)),
                Surroundings(self._settings, self._scheduler, report or self._report, emit),
            )

        return Ear(listen, self._scheduler)

    async def aclose(self) -> None:
        await self._transcriber.aclose()


async def _transcriber(
    settings: HearingSettings, secret: Callable[[str], str | None], scheduler: LoopScheduler
) -> Transcriber:
    given = Slot(
        model=settings.transcriber_model,
        base_url=settings.transcriber_url,
        api_key_env=settings.transcriber_key_env,
    )
    if settings.transcriber == "openai":
        service = OPENAI.service(given, settings.transcriber_timeout_s, secret)
        return OpenAiTranscriber(service, await asyncio.to_thread(Connections), settings.language)
    if settings.transcriber == "deepgram":
        service = DEEPGRAM.service(given, settings.transcriber_timeout_s, secret)
        return Deepgram(service, settings.language, scheduler)
    folder = await whisper_folder(settings.transcriber_model or "base")

    def load() -> Transcriber:
        from sources.voice.hearing.local import LocalTranscriber

        return LocalTranscriber.load(folder, settings.language)

    return await asyncio.to_thread(load)
