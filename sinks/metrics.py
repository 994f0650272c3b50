"""Counts and durations since the start, in Prometheus's text format. No label names a channel or a person."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate

from operators.events import Event, FellBack, ModelCalled, Provided, Retrying, Spent, Trouble
from operators.trace import Trace

BUCKETS_S = (0.005, 0.025, 0.1, 0.25, 0.5, 1.0, 2.5, 5.0, 10.0, 30.0, 60.0)
MAX_SERIES = 200  # of one metric; an extension may make up names without end

_COUNTERS = {
    "turns": ("Turns, by why they began and how they ended.", ("reason", "outcome")),
    "provider_runs": ("Runs of context providers.", ("provider", "status")),
    "model_calls": ("Attempts at a model call.", ("slot", "status")),
    "tokens": ("Tokens, as the servers counted them. The cached are among the prompt's.", ("slot", "kind")),
    "cost_usd": ("Spending in US dollars, where a price is known.", ("slot",)),
    "speech_seconds": ("Speech heard or synthesised.", ("slot",)),
    "fallbacks": ("Calls that turned to a fallback model.", ("slot",)),
    "retries": ("Replies that were tried again.", ()),
    "background_failures": ("Failures that no turn was waiting for.", ()),
}


class Metrics:
    def __init__(self) -> None:
        self._counters: dict[str, dict[tuple[str, ...], float]] = {
            name: {} if labels else {(): 0} for name, (_, labels) in _COUNTERS.items()
        }
        self._buckets: defaultdict[str, list[int]] = defaultdict(lambda: [0] * (len(BUCKETS_S) + 1))
        self._sums: defaultdict[str, float] = defaultdict(float)

    def note(self, event: Event) -> None:
        match event:
            case Provided():
                self._add("provider_runs", event.provider, event.status)
            case ModelCalled():
                self._add("model_calls", event.slot, event.status)
                self._add("tokens", event.slot, "prompt", amount=event.prompt_tokens or 0)
                self._add("tokens", event.slot, "cached", amount=event.cached_tokens or 0)
                self._add("tokens", event.slot, "completion", amount=event.completion_tokens or 0)
            case Spent():
                self._add("cost_usd", event.account.slot, amount=event.amount.usd)
                if event.amount.speech_s:
                    self._add("speech_seconds", event.account.slot, amount=event.amount.speech_s)
            case FellBack():
                self._add("fallbacks", event.slot)
            case Retrying():
                self._add("retries")
            case Trouble():
                self._add("background_failures")

    def count(self, trace: Trace) -> None:
        self._add("turns", trace.reason, trace.outcome)
        for stage, seconds in trace.stages():
            if stage in self._buckets or len(self._buckets) < MAX_SERIES:
                self._buckets[stage][bisect_left(BUCKETS_S, seconds)] += 1
                self._sums[stage] += seconds

    def text(self) -> str:
        return "\n".join([*self._counter_lines(), *self._histogram_lines(), ""])

    def _add(self, name: str, *labels: str, amount: float = 1) -> None:
        series = self._counters[name]
        if labels in series or len(series) < MAX_SERIES:
            series[labels] = series.get(labels, 0) + amount

    def _counter_lines(self) -> Iterator[str]:
        for name, (summary, keys) in _COUNTERS.items():
            yield f"# HELP familiar_{name}_total {summary}\n# TYPE familiar_{name}_total counter"
            for values, total in self._counters[name].items():
                yield _sample(f"{name}_total", total, **dict(zip(keys, values, strict=True)))

    def _histogram_lines(self) -> Iterator[str]:
        yield "# HELP familiar_stage_seconds How long each stage of a turn took."
        yield "# TYPE familiar_stage_seconds histogram"
        for stage, counts in self._buckets.items():
            for bound, count in zip((*BUCKETS_S, "+Inf"), accumulate(counts), strict=True):
                yield _sample("stage_seconds_bucket", count, stage=stage, le=str(bound))
            yield _sample("stage_seconds_sum", self._sums[stage], stage=stage)
            yield _sample("stage_seconds_count", sum(counts), stage=stage)


_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def _sample(name: str, value: float, /, **labels: str) -> str:
    pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
    return f"familiar_{name}{pairs and f'{{{pairs}}}'} {value:.12g}"
