"""Share one Whisper among all speakers: readings take their turn, and drafts fill the time between them."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, Self

from operators.errors import ModelError, SettingsError
from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Reading
from sources.voice.hearing.whisper import Hypothesis, Whisper
from sources.voice.runtime import stoppable_run
from sources.voice.samples import samples_of

DRAFT_EVERY_BYTES = HEARING_RATE  # half a second


class LocalTranscriber:
    def __init__(self, whisper: Whisper) -> None:
        self._whisper = whisper
        self._worker = ThreadPoolExecutor(1, "whisper")
        self._jobs: dict[Future[Hypothesis], Any] = {}
        self._drafting = stoppable_run()

    @classmethod
    def load(cls, folder: Path, language: str) -> Self:
        """Blocks until the model is loaded and warm."""
        try:
            whisper = Whisper(folder, language)
            whisper.transcribe(samples_of(bytes(DRAFT_EVERY_BYTES)), (), (), stoppable_run())
        except SettingsError:
            raise
        except Exception as error:  # the runtime's and the tokenizer's errors share no base
            raise ModelError(
                f"Whisper could not be loaded ({error}). Delete {folder} to fetch it anew."
            ) from error
        return cls(whisper)

    def dictation(self, names: Sequence[str]) -> "_Dictation":
        return _Dictation(self, names)

    async def aclose(self) -> None:
        for run in list(self._jobs.values()):
            run.terminate = True
        self._worker.shutdown(wait=False, cancel_futures=True)

    def draft(self, dictation: "_Dictation") -> None:
        if not self._jobs:
            self._drafting = stoppable_run()
            self._submit(dictation, self._drafting)

    async def read(self, dictation: "_Dictation") -> Reading:
        self._drafting.terminate = True
        run = stoppable_run()
        try:
            return (await asyncio.wrap_future(self._submit(dictation, run))).reading
        except Exception as error:  # the runtime's errors share no base
            raise ModelError(f"Whisper failed ({error}).") from error
        finally:
            run.terminate = True

    def _submit(self, dictation: "_Dictation", run: Any) -> Future[Hypothesis]:
        pcm = bytes(dictation.pcm)

        def transcribe() -> Hypothesis:
            found = self._whisper.transcribe(samples_of(pcm), dictation.names, dictation.draft, run)
            dictation.draft, dictation.drafted_bytes = found.tokens, len(pcm)
            return found

        job = self._worker.submit(transcribe)
        self._jobs[job] = run
        job.add_done_callback(self._jobs.pop)
        return job


class _Dictation:
    def __init__(self, transcriber: LocalTranscriber, names: Sequence[str]) -> None:
        self._transcriber = transcriber
        self.names = names
        self.pcm = bytearray()
        self.draft: list[int] = []
        self.drafted_bytes = 0

    def add(self, pcm: bytes) -> None:
        self.pcm += pcm
        if len(self.pcm) - self.drafted_bytes >= DRAFT_EVERY_BYTES:
            self._transcriber.draft(self)

    async def read(self) -> Reading:
        return await self._transcriber.read(self)

    def close(self) -> None:
        self.pcm.clear()
