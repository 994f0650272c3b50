"""Mono 16-bit WAV files, and where there is sound in them."""

import asyncio
import time
import wave
from collections.abc import AsyncIterator
from pathlib import Path

import numpy as np

RATE = 16_000
FRAME_S = 0.02
WINDOW_S = 0.005
AUDIBLE = 200  # root mean square, about -44 dBFS


def silence(seconds: float, rate: int = RATE) -> np.ndarray:
    return np.zeros(round(seconds * rate), np.int16)


def read(path: Path) -> tuple[np.ndarray, int]:
    with wave.open(str(path)) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16), file.getframerate()


def write(path: Path, samples: np.ndarray, rate: int = RATE) -> None:
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(samples.tobytes())


def audible_times(samples: np.ndarray, rate: int = RATE, level: float = AUDIBLE) -> np.ndarray:
    """The start, in seconds, of each window that is louder than `level`."""
    width = round(rate * WINDOW_S)
    windows = samples[: len(samples) // width * width].reshape(-1, width).astype(np.float32)
    return np.flatnonzero(np.sqrt(np.square(windows).mean(axis=1)) > level) * WINDOW_S


async def in_real_time(samples: np.ndarray, began: float) -> AsyncIterator[np.ndarray]:
    """Like a microphone, give each frame once its last sample has been said. Time is the last axis."""
    width = round(RATE * FRAME_S)
    for end in range(width, samples.shape[-1] + 1, width):
        await asyncio.sleep(began + end / RATE - time.monotonic())
        yield samples[..., end - width : end]
