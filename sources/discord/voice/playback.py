"""Send speech to a call in real time."""

import asyncio
from collections.abc import Callable

import numpy as np
from discord import opus

from operators.voice.speech import FRAME_BYTES, FRAME_S, ReadFrame
from sources.discord.voice.link import Link
from sources.discord.voice.rtp import SILENCE

_TRAILING_SILENCES = 5  # tell listeners that the speech is over, and not lost
_MAX_CATCH_UP_S = 0.1


class Playback:
    """It runs on the loop, so `play` cannot race with the end of a run, nor encrypting with a change of keys."""

    def __init__(self, link: Callable[[], Link | None]) -> None:
        self._link = link
        self._read: ReadFrame = lambda: None
        self._wanted = asyncio.Event()
        self._encoder = opus.Encoder(bitrate=64, signal_type="voice")

    def play(self, read: ReadFrame) -> None:
        """The `Play` port. No frame is read while it could not be heard."""
        self._read = read
        self._wanted.set()

    async def run(self) -> None:
        while await self._wanted.wait():
            if (link := self._link()) and link.can_send:
                await link.show_speaking(True)
                await self._send_run(link)
                await link.show_speaking(False)
            else:
                await asyncio.sleep(FRAME_S)

    async def _send_run(self, link: Link) -> None:
        clock = asyncio.get_running_loop().time
        due, silences = clock(), 0
        while link.can_send and silences < _TRAILING_SILENCES:
            frame = self._next_frame()
            link.send(frame or SILENCE)
            silences = 0 if frame else silences + 1
            due = max(due + FRAME_S, clock() - _MAX_CATCH_UP_S)
            await asyncio.sleep(due - clock())

    def _next_frame(self) -> bytes | None:
        if not self._wanted.is_set():
            return None
        self._wanted.clear()  # first, since reading may lead to `play`
        if (mono := self._read()) is None:
            return None
        self._wanted.set()
        samples = np.frombuffer(mono.ljust(FRAME_BYTES, b"\0"), np.int16)  # libopus reads a whole frame
        return self._encoder.encode(samples.repeat(2).tobytes(), opus.Encoder.SAMPLES_PER_FRAME)
