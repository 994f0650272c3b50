"""The one recording that every system hears, and when each thing in it is said."""

import json
from dataclasses import asdict, dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Literal

import numpy as np

from tests.benchmarks.voice import audio, lines
from tests.benchmarks.voice.audio import RATE
from tests.voices import spoken

LEAD_S = 0.5
GAP_S = 5.0  # from the end of speech to the next onset; an answer that takes longer counts as none
SPEECH_SHARE_OF_PEAK = 0.02  # quieter than this is the room

Kind = Literal["greeting", "human", "synthetic", "hesitation", "barge-in"]


@dataclass(frozen=True)
class Clip:
    kind: Kind
    text: str
    samples: np.ndarray
    speech_s: tuple[float, float]
    pause_s: float | None = None


@dataclass(frozen=True)
class Utterance:
    kind: Kind
    text: str
    reply: str
    start_s: float
    end_s: float
    pause_s: float | None  # when a mid-sentence pause begins


def _speech_bounds(samples: np.ndarray) -> tuple[float, float]:
    times = audio.audible_times(samples, level=samples.max() * SPEECH_SHARE_OF_PEAK)
    return float(times[0]), float(times[-1]) + audio.WINDOW_S


def _trimmed_speech(text: str) -> np.ndarray:
    samples = np.frombuffer(spoken(text, RATE), np.int16)
    start_s, end_s = _speech_bounds(samples)
    return samples[round(start_s * RATE) : round(end_s * RATE)]


def _synthetic(kind: Kind, text: str) -> Clip:
    samples = _trimmed_speech(text)
    return Clip(kind, text, samples, (0, len(samples) / RATE))


def _hesitation(before: str, pause_s: float, after: str) -> Clip:
    opening = _trimmed_speech(f"{before},")  # the comma keeps the voice from falling as at a full stop
    samples = np.concatenate([opening, audio.silence(pause_s), _trimmed_speech(after)])
    return Clip("hesitation", f"{before} {after}", samples, (0, len(samples) / RATE), len(opening) / RATE)


def _human(folder: Path, label: dict) -> Clip:
    samples, _ = audio.read(folder / label["file"])
    labelled = "speech_end" in label
    bounds = (label["speech_start"], label["speech_end"]) if labelled else _speech_bounds(samples)
    return Clip("human", label["text"], samples, bounds)


def plain_clips(data: Path, count: int | None = None) -> list[Clip]:
    """Human and synthetic utterances, mixed."""
    labels = [label for label in json.loads((data / "speech/labels.json").read_text()) if "text" in label]
    order = zip_longest(lines.SENTENCES[::2], labels, lines.SENTENCES[1::2])
    chosen = [each for group in order for each in group if each][:count]
    return [
        _synthetic("synthetic", each) if isinstance(each, str) else _human(data / "speech", each)
        for each in chosen
    ]


def build(data: Path, recording: Path, count: int | None) -> None:
    """Write the recording, and its timeline beside it. A `count` shortens every part."""
    special = count and max(1, count // 3)
    clips = [
        _synthetic("greeting", lines.GREETING),
        *plain_clips(data, count),
        *(_synthetic("barge-in", text) for text in lines.BARGE_INS[:special]),
        *(_hesitation(*each) for each in lines.HESITATIONS[:special]),
    ]
    track = audio.silence(LEAD_S + sum(len(clip.samples) / RATE + GAP_S for clip in clips))
    utterances, start_s = [], LEAD_S
    for index, (clip, following) in enumerate(zip_longest(clips, clips[1:])):
        offset_s = start_s - clip.speech_s[0]
        track[round(offset_s * RATE) :][: len(clip.samples)] = clip.samples
        interrupted = following and following.kind == "barge-in"
        reply = lines.LONG_REPLY if interrupted else lines.REPLIES[index % len(lines.REPLIES)]
        end_s, pause_s = offset_s + clip.speech_s[1], clip.pause_s and offset_s + clip.pause_s
        utterances.append(Utterance(clip.kind, clip.text, reply, start_s, end_s, pause_s))
        start_s = end_s + GAP_S
    audio.write(recording, track[: round(start_s * RATE)])
    recording.with_suffix(".json").write_text(json.dumps([asdict(each) for each in utterances], indent=1))


def load(recording: Path) -> list[Utterance]:
    return [Utterance(**each) for each in json.loads(recording.with_suffix(".json").read_text())]
