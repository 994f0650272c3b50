"""A player that puts frames on a timeline instead of into a call."""

import asyncio
import wave
from pathlib import Path

from operators.bridge import LoopScheduler
from operators.voice.speech import FRAME_S, SPEECH_RATE, ReadFrame


class Tape:
    def __init__(self, scheduler: LoopScheduler) -> None:
        self._scheduler = scheduler
        self._now = asyncio.get_running_loop().time
        self._playing = False
        self._audio = bytearray()
        self.start_s = self._now()

    def play(self, read: ReadFrame) -> None:
        if not self._playing:
            self._playing = True
            self._scheduler.spawn(self._pull(read))

    def save(self, path: Path) -> None:
        self._pad_to(self._now())
        with wave.open(str(path), "wb") as out:
            out.setparams((1, 2, SPEECH_RATE, 0, "NONE", ""))
            out.writeframes(self._audio)

    async def _pull(self, read: ReadFrame) -> None:
        self._pad_to(due_s := self._now())
        while (frame := read()) is not None:
            self._audio += frame
            due_s += FRAME_S
            await asyncio.sleep(due_s - self._now())
        self._playing = False

    def _pad_to(self, time_s: float) -> None:
        self._audio += bytes(max(0, int((time_s - self.start_s) * SPEECH_RATE) * 2 - len(self._audio)))
