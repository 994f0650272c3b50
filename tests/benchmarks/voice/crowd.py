"""Five people talk at once, straight into the familiar's ear: does it fall behind?"""

import asyncio
import itertools
import math
import statistics
import time
from collections import defaultdict
from contextlib import aclosing
from pathlib import Path

import numpy as np

from operators.bridge import LoopScheduler
from operators.messages import Author
from operators.voice.hearing import Finished, Heard
from sources.voice.hearing.ear import Hearing
from sources.voice.hearing.settings import HearingSettings
from tests.benchmarks.tables import markdown
from tests.benchmarks.voice import audio, timeline
from tests.benchmarks.voice.audio import RATE
from tests.benchmarks.voice.report import Milliseconds

SPEAKERS = [Author(name, name) for name in ("Ann", "Bob", "Cy", "Di", "Ed")]
TALK_S = 30
GAP_S = 2.0  # between one person's utterances: long enough to end a burst
STAGGER_S = 0.3
DRAIN_S = 10


def _tracks(data: Path) -> tuple[np.ndarray, list[tuple[Author, float]]]:
    """A row of samples for each speaker, and when each utterance ends."""
    clips = itertools.cycle(timeline.plain_clips(data))
    tracks = np.stack([audio.silence(TALK_S + DRAIN_S) for _ in SPEAKERS])
    ends = []
    for index, speaker in enumerate(SPEAKERS):
        at_s = index * STAGGER_S
        while at_s + len((clip := next(clips)).samples) / RATE < TALK_S + GAP_S:
            tracks[index, round(at_s * RATE) :][: len(clip.samples)] = clip.samples
            ends.append((speaker, at_s + clip.speech_s[1]))
            at_s += len(clip.samples) / RATE + GAP_S
    return tracks, ends


async def _finishes(tracks: np.ndarray) -> dict[Author, list[float]]:
    finishes = defaultdict(list)

    def note(event: Heard) -> None:
        if isinstance(event, Finished):
            finishes[event.speaker].append(time.monotonic() - began)

    async with asyncio.TaskGroup() as tasks:
        hearing = await Hearing.load(HearingSettings(), lambda _: None, LoopScheduler(tasks), print)
        async with aclosing(hearing), aclosing(hearing.ear(["Aria"])) as ear:
            began = time.monotonic()
            ear.events.subscribe(note)
            async for frames in audio.in_real_time(tracks, began):
                for speaker, frame in zip(SPEAKERS, frames, strict=True):
                    ear.hear(speaker, frame.tobytes())
    return finishes


def measure(data: Path) -> str:
    tracks, ends = _tracks(data)
    finishes = asyncio.run(_finishes(tracks))
    early, late = [], []
    for speaker, end_s in ends:
        finished_s = min((at for at in finishes[speaker] if at > end_s), default=math.inf)
        (early if end_s < TALK_S / 2 else late).append((finished_s - end_s) * 1000)
    rows = (
        [half, len(lags), Milliseconds(statistics.median(lags)), Milliseconds(max(lags))]
        for half, lags in (("First half", early), ("Second half", late))
    )
    table = markdown(
        [f"End of speech to Finished, {len(SPEAKERS)} speakers", "Utterances", "Median", "Worst"], rows
    )
    return f"{table}\n{sum(map(len, finishes.values()))} bursts finished for {len(ends)} utterances."
