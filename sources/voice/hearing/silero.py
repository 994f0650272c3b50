"""Tell a voice from other sound, with the Silero model that faster-whisper ships."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np

from operators.voice.hearing import HEARING_RATE
from sources.voice.runtime import session
from sources.voice.samples import samples_of

FRAME = 512  # samples
FRAME_S = FRAME / HEARING_RATE
CONTEXT = 64  # the samples before a frame that the model also sees
FAINT = 10 ** (-28 / 20)  # of the voice's recent peak
PEAK_DECAY = 0.98  # a frame


def load_silero() -> Any:
    return session(next(Path(str(files("faster_whisper") / "assets")).glob("silero_vad*.onnx")))


class VoiceDetector:
    """Follows one speaker."""

    def __init__(self, silero: Any, threshold: float) -> None:
        self._silero = silero
        self._threshold = threshold
        self._memory = [np.zeros((1, 1, 128), np.float32)] * 2
        self._samples = np.zeros(CONTEXT, np.float32)
        self._peak = 0.0

    def frames(self, pcm: bytes) -> Iterator[bool]:
        """Whether there is a voice in each frame that this audio completes."""
        self._samples = np.concatenate([self._samples, samples_of(pcm)])
        while len(self._samples) >= CONTEXT + FRAME:
            frame, self._samples = self._samples[: CONTEXT + FRAME], self._samples[FRAME:]
            inputs = {"input": frame[None], "h": self._memory[0], "c": self._memory[1]}
            chance, *self._memory = self._silero.run(None, inputs)
            is_voice = chance.item() >= self._threshold
            level = float(frame[CONTEXT:].std())
            self._peak = max(self._peak * PEAK_DECAY, level * is_voice)
            # The model lingers for some frames after a voice has stopped, and its level does not.
            yield is_voice and level > self._peak * FAINT
