"""Run Whisper on one stretch of speech. All of this blocks."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from faster_whisper.feature_extractor import FeatureExtractor  # type: ignore[import-untyped]
from numpy.typing import NDArray
from tokenizers import Tokenizer

from operators.errors import SettingsError
from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Reading
from sources.voice.runtime import session

Floats: TypeAlias = NDArray[np.float32]

POSITIONS_PER_S = 50
FULL_WINDOW_S = 30
MIN_WINDOW_S = 8  # Whisper was trained on the full window, and repeats itself in a much shorter one
MARGIN_S = 1.5
MAX_TOKENS_PER_S = 12
MAX_TOKENS = 400
MAX_HINT_TOKENS = 32
SURELY_NO_SPEECH = 0.6
MAYBE_NO_SPEECH = 0.3  # enough, if the words are also a guess
MIN_LOG_CHANCE = -1  # the mean over tokens, below which they are a guess
REPEAT_TOKENS = 6  # a run of this length that comes twice is suspect
SENTENCE_ENDS = ".?!。？！"


@dataclass(frozen=True, slots=True)
class Hypothesis:
    tokens: list[int]
    reading: Reading


class Whisper:
    def __init__(self, folder: Path, language: str) -> None:
        shape = json.loads((folder / "config.json").read_bytes())
        self._features = FeatureExtractor(feature_size=shape["num_mel_bins"])
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._encoder, self._decoder = (session(folder / f"{half}.onnx") for half in ("encoder", "decoder"))
        self._end, self._previous = self._special("endoftext", "startofprev")
        self._no_speech = self._special("notimestamps")[0] - 1  # its name differs between sizes
        self._stops = [ids[0] for ids in map(self._tokens, SENTENCE_ENDS) if len(ids) == 1]
        self._start = self._start_tokens(language.partition("-")[0], is_english_only=self._end == 50256)

    def transcribe(self, samples: Floats, names: Sequence[str], draft: Sequence[int], run: Any) -> Hypothesis:
        """`draft` is a guess at the tokens, which only saves time. Setting `run.terminate` makes this fail."""
        # The hint also sets the style: without one, short sentences come with no full stop to judge them by.
        hint = self._tokens(f" {', '.join(names) or 'OK'}")[:MAX_HINT_TOKENS]
        prompt = [self._previous, *hint, *self._tokens("."), *self._start]
        length_s = len(samples) / HEARING_RATE
        limit = min(16 + int(length_s * MAX_TOKENS_PER_S), MAX_TOKENS)
        for window_s in (min(max(MIN_WINDOW_S, length_s + MARGIN_S), FULL_WINDOW_S), FULL_WINDOW_S):
            heard = self._encode(samples, window_s, run)
            past, logits = self._step(heard, [half[:, :, :0] for half in heard], prompt[:-1], run)
            no_speech = _chances(logits[1 - len(self._start)])[self._no_speech]
            if no_speech > SURELY_NO_SPEECH:
                return Hypothesis([], Reading(""))
            tokens, chances = self._decode(heard, past, draft, limit, run)
            if _first_repeat(tokens) is None:
                break
        if len(tokens) >= limit:
            tokens = tokens[: _first_repeat(tokens)]
        is_guessed = np.mean([np.log(row.max()) for row in chances]) < MIN_LOG_CHANCE
        if not tokens or (is_guessed and no_speech > MAYBE_NO_SPEECH):
            return Hypothesis([], Reading(""))
        closure = float(chances[len(tokens) - 1][self._stops].sum())
        return Hypothesis(tokens, Reading(self._tokenizer.decode(tokens).strip(), closure))

    def _encode(self, samples: Floats, window_s: float, run: Any) -> list[Floats]:
        positions = int(window_s * POSITIONS_PER_S)
        size = positions * HEARING_RATE // POSITIONS_PER_S
        mel = self._features(np.pad(samples, (0, size))[:size], padding=0)
        return list(self._encoder.run(None, {"mel": mel[None], "positions": np.arange(positions)[None]}, run))

    def _decode(
        self, heard: list[Floats], past: list[Floats], draft: Sequence[int], limit: int, run: Any
    ) -> tuple[list[int], list[Floats]]:
        """Greedy. Each step also scores the rest of the draft, and keeps as much of it as it agrees with."""
        tokens: list[int] = []
        chances: list[Floats] = []
        last, guess, prompt_size = self._start[-1], draft, past[0].shape[2]
        while len(tokens) < limit:
            past, logits = self._step(heard, past, [last, *guess], run)
            best = logits.argmax(axis=1).tolist()
            agreed = next((n for n, token in enumerate(guess) if token != best[n]), len(guess))
            tokens += best[:agreed]
            chances += map(_chances, logits[: agreed + 1])
            if (last := best[agreed]) >= self._end:
                break
            tokens.append(last)
            past = [half[:, :, : prompt_size + len(tokens)] for half in past]
            draft = draft[agreed:]
            guess = draft[draft.index(last) + 1 :] if last in draft else []
            draft = guess or draft
        return tokens, chances

    def _step(
        self, heard: list[Floats], past: list[Floats], tokens: list[int], run: Any
    ) -> tuple[list[Floats], Floats]:
        inputs: dict[str, Any] = {
            "tokens": [tokens],
            "positions": past[0].shape[2] + np.arange(len(tokens))[None],
        }
        for kind, halves in (("heard", heard), ("past", past)):
            inputs |= {f"{kind}{n}": half for n, half in enumerate(halves)}
        *past, logits = self._decoder.run(None, inputs, run)
        return past, logits[0]

    def _start_tokens(self, language: str, is_english_only: bool) -> list[int]:
        if is_english_only and language == "en":
            return self._special("startoftranscript", "notimestamps")
        if is_english_only or self._tokenizer.token_to_id(f"<|{language}|>") is None:
            raise SettingsError(f"This Whisper model does not know the language {language!r} in [voice].")
        return self._special("startoftranscript", language, "transcribe", "notimestamps")

    def _special(self, *names: str) -> list[int]:
        return self._tokens("".join(f"<|{name}|>" for name in names))

    def _tokens(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)


def _first_repeat(tokens: list[int]) -> int | None:
    runs = [tokens[n : n + REPEAT_TOKENS] for n in range(len(tokens) - REPEAT_TOKENS + 1)]
    return next((n for n, run in enumerate(runs) if run in runs[:n]), None)


def _chances(logits: Floats) -> Floats:
    odds = np.exp(logits - logits.max())
    return np.asarray(odds / odds.sum())
