"""Markdown tables of the runs."""

import math
import statistics
from dataclasses import dataclass

from tests.benchmarks.tables import markdown
from tests.benchmarks.voice.measure import Timing
from tests.benchmarks.voice.systems import OURS, PIPECAT, PIPECAT_TUNED, WHISPER, Run
from tests.benchmarks.voice.timeline import Utterance
from tests.benchmarks.voice.words import align, words

TITLES = {
    OURS: "Familiar Flow",
    PIPECAT: "Pipecat, default",
    PIPECAT_TUNED: "Pipecat, tuned",
    WHISPER: "Stock Whisper",
}
PLAIN = ("human", "synthetic")


@dataclass(frozen=True)
class Turn:
    said: Utterance
    errors: int
    heard: str
    timing: Timing | None = None
    calls: int = 0


@dataclass(frozen=True)
class Milliseconds:
    value: float

    def __str__(self) -> str:
        return f"{self.value:,.0f} ms" if math.isfinite(self.value) else "no answer"


def turns(utterances: list[Utterance], run: Run, timings: list[Timing] | None) -> list[Turn]:
    aligned = align([each.text for each in utterances], " ".join(run.transcripts))
    spoken = zip(timings, run.calls, strict=True) if timings else [()] * len(utterances)
    rows = zip(utterances, aligned, spoken, strict=True)
    return [Turn(said, *heard, *answered) for said, heard, answered in rows if said.kind != "greeting"]


def _word_errors(turns: list[Turn]) -> str:
    errors, total = sum(turn.errors for turn in turns), sum(len(words(turn.said.text)) for turn in turns)
    return f"{errors / total:.1%} ({errors} of {total})" if total else ""


def _median(values: list[float]) -> Milliseconds | str:
    return Milliseconds(statistics.median(values)) if values else ""


def _share(flags: list[bool]) -> str:
    return f"{sum(flags)} of {len(flags)}"


def _figures(turns: list[Turn], run: Run) -> dict[str, object]:
    accuracy = {
        "Word errors": _word_errors(turns),
        "Word errors, human clips": _word_errors([turn for turn in turns if turn.said.kind == "human"]),
    }
    if not turns[0].timing:
        return accuracy

    def of(*kinds: str) -> list[Timing]:
        return [turn.timing for turn in turns if turn.said.kind in kinds]

    waits = sorted(each.answer_ms for each in of(*PLAIN))
    stops = [each.silence_ms for each in of("barge-in") if each.silence_ms is not None]
    return {
        f"End of speech to first audio, median of {len(waits)}": _median(waits),
        "The same, p95 (nearest rank)": Milliseconds(waits[math.ceil(len(waits) * 0.95) - 1]),
        "The same, worst": Milliseconds(waits[-1]),
        "The same, median of human clips": _median([each.answer_ms for each in of("human")]),
        "The same, median of sentences with a pause": _median([each.answer_ms for each in of("hesitation")]),
        "Unanswered turns": _share([math.isinf(turn.timing.answer_ms) for turn in turns]),
        "Speech onset to silence, median": _median(stops),
        "Barge-ins that met a reply": f"{len(stops)} of {len(of('barge-in'))}",
        **accuracy,
        "Answers begun during a mid-sentence pause": _share([each.talked_over for each in of("hesitation")]),
        "Answers begun over other speech": _share([each.talked_over for each in of(*PLAIN, "barge-in")]),
        "Model calls per turn": f"{sum(turn.calls for turn in turns) / len(turns):.2f}",
        "Background model calls in all": run.other_calls,
    }


def _ratio(ours: object, theirs: object) -> str:
    comparable = all(isinstance(each, Milliseconds) and 0 < each.value < math.inf for each in (ours, theirs))
    return f"{ours.value / theirs.value:.2f}x" if comparable else ""


def summary(results: dict[str, tuple[list[Turn], Run]]) -> str:
    columns = {system: _figures(*result) for system, result in results.items()}
    peers = [peer for peer in (PIPECAT, PIPECAT_TUNED) if {peer, OURS} <= columns.keys()]
    rows = (
        [
            row,
            *(column.get(row, "") for column in columns.values()),
            *(_ratio(columns[OURS][row], columns[peer][row]) for peer in peers),
        ]
        for row in max(columns.values(), key=len)
    )
    return markdown(["", *map(TITLES.get, columns), *(f"Ours / {TITLES[peer]}" for peer in peers)], rows)


def _detail(turn: Turn) -> list[object]:
    said, timing = turn.said, turn.timing
    row = [f"{said.start_s:.1f}-{said.end_s:.1f} s", said.kind, turn.heard, turn.errors]
    if not timing:
        return [*row, "", "", "", ""]
    stop = "" if timing.silence_ms is None else Milliseconds(timing.silence_ms)
    return [*row, Milliseconds(timing.answer_ms), stop, "yes" * timing.talked_over, turn.calls]


def detail(system: str, turns: list[Turn]) -> str:
    heading = [TITLES[system], "Kind", "Heard", "Errors", "First audio", "Silence", "Talked over", "Calls"]
    return markdown(heading, map(_detail, turns))
