"""Makes any synthesiser's audio into Speech: one rate, no wait at the start, and a fitting pause at the end."""

from collections.abc import Sequence

import numpy as np
import regex

from operators.voice.speech import SPEECH_RATE, Speech
from sources.voice.samples import Samples

SILENCE = 0.015  # of the peak
LEAD_S = 0.01  # kept around the sound, for soft consonants
TAIL_S = 0.02
_PAUSES_S = (
    (regex.compile(r"[\p{Sentence_Terminal}…]\W*$"), 0.28),
    (regex.compile(r"[\p{Terminal_Punctuation}\p{Pd}]\W*$"), 0.12),
)


def to_speech(text: str, samples: Samples, rate: int, word_ends_s: Sequence[float] | None = None) -> Speech:
    """Times count from the first sample. Without them, the words share the sound by their lengths."""
    sound = audible(samples, rate)
    start_s, length_s = sound.start / rate, (sound.stop - sound.start) / rate
    if word_ends_s is None:
        lengths = np.cumsum([len(word) + 1 + 4 * sum(map(str.isdigit, word)) for word in text.split()])
        ends_s = lengths / lengths.max(initial=1) * length_s
    else:
        ends_s = np.maximum.accumulate(np.clip(np.subtract(word_ends_s, start_s), 0, length_s))
    pause_s = next((pause_s for ending, pause_s in _PAUSES_S if ending.search(text)), 0)
    pause = bytes(2 * int(pause_s * SPEECH_RATE))
    return Speech(to_pcm(samples[sound], rate, SPEECH_RATE) + pause, tuple(ends_s.tolist()))


def audible(samples: Samples, rate: int) -> slice:
    """The part that is left without the silence at both ends."""
    levels = np.abs(samples)
    loud = np.flatnonzero(levels > SILENCE * levels.max(initial=0))
    if not loud.size:
        return slice(0, 0)
    return slice(max(loud[0] - int(LEAD_S * rate), 0), min(loud[-1] + int(TAIL_S * rate), len(samples)))


def to_pcm(samples: Samples, rate: int, new_rate: int) -> bytes:
    if samples.size and rate != new_rate:
        samples = _resampled(samples, rate, new_rate)
    return np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes()


def _resampled(samples: Samples, rate: int, new_rate: int) -> Samples:
    step = rate // np.gcd(rate, new_rate) * 16  # padding to this keeps the ratio exact and the FFT quick
    size = -(-len(samples) // step) * step
    resampled = np.fft.irfft(np.fft.rfft(samples, size), size * new_rate // rate) * (new_rate / rate)
    return np.asarray(resampled[: len(samples) * new_rate // rate], np.float32)
