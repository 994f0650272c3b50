"""A Pipecat transport that hears one WAV file in real time and records another on the same clock."""

import asyncio
import time
from pathlib import Path

import numpy as np
from pipecat.frames.frames import InputAudioRawFrame, OutputAudioRawFrame, StartFrame
from pipecat.transports.base_input import BaseInputTransport
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams

from tests.benchmarks.voice import audio

OUTPUT_RATE = 48_000
WAKE_EARLY_S = 0.005  # so that a late timer leaves no gap between frames
PARAMS = TransportParams(
    audio_in_enabled=True,
    audio_in_sample_rate=audio.RATE,
    audio_out_enabled=True,
    audio_out_sample_rate=OUTPUT_RATE,
    audio_out_10ms_chunks=2,
)


class Microphone(BaseInputTransport):
    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def play(self, recording: Path, began: float) -> None:
        async for frame in audio.in_real_time(audio.read(recording)[0], began):
            await self.push_audio_frame(InputAudioRawFrame(frame.tobytes(), audio.RATE, 1))


class Speaker(BaseOutputTransport):
    def __init__(self, params: TransportParams) -> None:
        super().__init__(params)
        self._played: list[tuple[float, np.ndarray]] = []
        self._free_at = 0.0

    async def start(self, frame: StartFrame) -> None:
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame: OutputAudioRawFrame) -> bool:
        samples = np.frombuffer(frame.audio, np.int16)
        at = max(time.monotonic(), self._free_at)
        self._played.append((at, samples))
        self._free_at = at + len(samples) / OUTPUT_RATE
        await asyncio.sleep(self._free_at - WAKE_EARLY_S - time.monotonic())
        return True

    def save(self, path: Path, began: float) -> None:
        track = audio.silence(time.monotonic() - began + 1, OUTPUT_RATE)
        for at, samples in self._played:
            track[round((at - began) * OUTPUT_RATE) :][: len(samples)] = samples
        audio.write(path, track, OUTPUT_RATE)
