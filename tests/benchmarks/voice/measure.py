"""Turn what a system played and heard into figures for each utterance."""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tests.benchmarks.voice import audio
from tests.benchmarks.voice.timeline import GAP_S, Utterance

BREATH_S = 0.5  # a shorter silence is part of the same answer


@dataclass(frozen=True)
class Timing:
    answer_ms: float  # end of speech to first audio; infinite without an answer
    talked_over: bool  # an answer began before the speech ended
    silence_ms: float | None  # onset to silence; None unless the system was speaking


def timings(output: Path, utterances: list[Utterance]) -> list[Timing]:
    sounds = audio.audible_times(*audio.read(output))
    beginnings = sounds[np.diff(sounds, prepend=-math.inf) > BREATH_S]
    endings = sounds[np.diff(sounds, append=math.inf) > BREATH_S]
    return [_timing(each, sounds, beginnings, endings) for each in utterances]


def _between(times: np.ndarray, start_s: float, end_s: float) -> list[float]:
    return times[(start_s <= times) & (times < end_s)].tolist()


def _timing(said: Utterance, sounds: np.ndarray, beginnings: np.ndarray, endings: np.ndarray) -> Timing:
    answers = _between(beginnings, said.end_s, said.end_s + GAP_S)
    silence_ms = None
    if _between(sounds, said.start_s - BREATH_S, said.start_s):
        ending_s = _between(endings, said.start_s - BREATH_S, math.inf)[0] + audio.WINDOW_S
        silence_ms = max(0, ending_s - said.start_s) * 1000
    return Timing(
        answer_ms=(min(answers, default=math.inf) - said.end_s) * 1000,
        talked_over=bool(_between(beginnings, said.pause_s or said.start_s, said.end_s)),
        silence_ms=silence_ms,
    )
