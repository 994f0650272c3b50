"""Piper, which speaks on this machine. Importing this needs the `voice` extra."""

import asyncio
import json
import os
from contextlib import suppress
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import numpy as np
import onnx
from piper import PiperConfig, PiperVoice
from piper.patch_voice_with_alignment import add_alignment_output

from operators.errors import ModelError
from operators.voice.speech import Speech
from sources.voice.runtime import session, stoppable_run
from sources.voice.samples import Samples
from sources.voice.speaking.alignment import word_ends
from sources.voice.speaking.audio import to_speech

PEAK = 0.8
MAX_GAIN = 4


class Piper:
    def __init__(self, model: Path, config: Path, speed: float = 1, *, noise: bool = True) -> None:
        """Blocks while it loads. Without noise, a text always sounds the same."""
        voice = PiperConfig.from_dict(json.loads(config.read_bytes()))
        self.rate = voice.sample_rate
        self._voice = PiperVoice(session(_with_alignment(model)), voice)
        scales = [voice.noise_scale * noise, voice.length_scale / speed, voice.noise_w_scale * noise]
        self._inputs: dict[str, object] = {"scales": np.array(scales, np.float32)}
        if voice.num_speakers > 1:
            self._inputs["sid"] = np.array([voice.default_speaker_id], np.int64)
        self._word_phonemes = lru_cache(maxsize=4096)(self._phonemes)

    async def synthesise(self, text: str) -> Speech:
        run = stoppable_run()
        try:
            return await asyncio.to_thread(self._speak, text, run)
        except Exception as error:  # the runtime's and the phonemisers' errors share no base
            raise ModelError(f"Piper could not speak ({type(error).__name__}).") from error
        finally:
            run.terminate = True  # frees the core at once if this call was cancelled

    def render(self, text: str, run: Any = None) -> tuple[Samples, list[float]]:
        """The untrimmed sound, at the voice's own rate, and when each word ends in it. Blocks."""
        phonemes = self._phonemes(text)
        if not phonemes:
            return np.zeros(0, np.float32), [0.0] * len(text.split())
        ids = np.array([self._voice.phonemes_to_ids(phonemes)], np.int64)
        inputs = {"input": ids, "input_lengths": np.array([ids.size], np.int64), **self._inputs}
        sound, frames = (output.ravel() for output in self._voice.session.run(None, inputs, run)[:2])
        id_ends_s = np.cumsum(frames) / frames.sum() * len(sound) / self.rate
        # The ids are a start mark, the phonemes and an end mark. Padding follows all but the last.
        ends_s = np.interp(np.linspace(1, ids.size - 2, len(phonemes) + 1)[1:], range(ids.size), id_ends_s)
        words = [self._word_phonemes(word) for word in text.split()]
        gain = PEAK / max(float(np.abs(sound).max()), PEAK / MAX_GAIN)
        return sound * gain, word_ends(words, phonemes, ends_s.tolist())

    def _speak(self, text: str, run: Any) -> Speech:
        samples, word_ends_s = self.render(text, run)
        return to_speech(text, samples, self.rate, word_ends_s)

    def _phonemes(self, text: str) -> list[str]:
        sentences = self._voice.phonemize(text.encode(errors="ignore").decode().replace("\0", ""))
        spaced = list(chain.from_iterable([" ", *sentence] for sentence in sentences if sentence))[1:]
        return [phoneme for phoneme in spaced if phoneme in self._voice.config.phoneme_id_map]


def _with_alignment(path: Path) -> bytes:
    model = onnx.load(path)
    with suppress(ValueError):  # it gives its phonemes' lengths already
        add_alignment_output(model)
    return bytes(model.SerializeToString())
