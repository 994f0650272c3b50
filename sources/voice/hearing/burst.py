"""One burst of speech, from its onset until it is really over."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from operators.bridge import LoopScheduler, seconds
from operators.errors import ModelError
from operators.events import Report, Trouble
from operators.messages import Author
from operators.voice.endpointing import breaks_off
from operators.voice.hearing import HEARING_RATE, Finished, Heard, Transcribed, Voiced
from operators.voice.transcriber import Dictation, Reading
from sources.voice.hearing.settings import HearingSettings
from sources.voice.hearing.silero import FRAME_S

BYTES_PER_S = 2 * HEARING_RATE
VOICED_EVERY = 3  # frames
MIN_WORD_FRAMES = 3  # anything shorter is a click
LONG_S = 22  # from here on, any pause ends a burst
MAX_S = 28  # Whisper takes 30
HEAD_START_S = 0.55  # a text that breaks off is told so long before its burst ends, to prepare a reply


@dataclass(frozen=True, slots=True)
class Surroundings:
    settings: HearingSettings
    scheduler: LoopScheduler
    report: Report
    emit: Callable[[Heard], None]


class Burst:
    def __init__(
        self, speaker: Author, dictation: Dictation, around: Surroundings, before: "Burst | None"
    ) -> None:
        """A burst tells nothing until the speaker's one `before` has finished."""
        self.is_open = True  # to more audio
        self.over = asyncio.Event()
        self._speaker = speaker
        self._dictation = dictation
        self._around = around
        self._before = before
        self._length_s = self._quiet_s = 0.0
        self._voiced_frames = 0
        self._told: str | None = None
        self._text = ""
        self._ending: asyncio.Task[None] | None = None

    def add(self, pcm: bytes) -> None:
        self._length_s += len(pcm) / BYTES_PER_S
        self._dictation.add(pcm)

    def frame(self, is_voiced: bool) -> None:
        self._quiet_s = 0 if is_voiced else self._quiet_s + FRAME_S
        if is_voiced:
            self._go_on()
        if self._quiet_s >= self._around.settings.pause_in_force_s or self._length_s >= MAX_S:
            self.pause()

    def pause(self, unheard_s: float = 0) -> None:
        """Start to end, unless the voice comes back. `unheard_s` is how long no audio has come."""
        if not self._ending and self.is_open:
            self.is_open = self._length_s < LONG_S
            scheduler = self._around.scheduler
            self._ending = scheduler.spawn(self._end(seconds(scheduler) - self._quiet_s - unheard_s))

    def abandon(self) -> None:
        if self._before:
            self._before.abandon()
        if self._ending:
            self._ending.cancel()
        self._finish()

    def _go_on(self) -> None:
        if self._ending:
            self._ending.cancel()
            self._ending = None
        self._voiced_frames += 1
        if self._voiced_frames % VOICED_EVERY == 1 and (not self._before or self._before.over.is_set()):
            self._around.emit(Voiced(self._speaker, self._voiced_frames * FRAME_S))

    async def _end(self, quiet_since: float) -> None:
        settings = self._around.settings
        reading = await self._read()
        if self._before:
            await self._before.over.wait()
        wait_s = settings.finished_s if self.is_open else 0
        if self.is_open and breaks_off(reading, settings.language):
            wait_s = settings.unfinished_s
            await self._until(quiet_since + wait_s - HEAD_START_S)
        if reading.text != self._told:
            self._told = reading.text
            self._around.emit(Transcribed(self._speaker, reading.text))
        await self._until(quiet_since + wait_s)
        self._finish()

    async def _read(self) -> Reading:
        """If the transcriber fails, what it last made out stands."""
        if self._voiced_frames < MIN_WORD_FRAMES:
            return Reading("")
        try:
            reading = await self._dictation.read()
        except ModelError as error:
            self._around.report(Trouble(doing="transcribing speech", error=error))
            return Reading(self._text)
        self._text = reading.text
        return reading

    async def _until(self, time: float) -> None:
        await asyncio.sleep(time - seconds(self._around.scheduler))

    def _finish(self) -> None:
        if not self.over.is_set():
            self.is_open, self._before = False, None
            self.over.set()
            self._dictation.close()
            self._around.emit(Finished(self._speaker))
