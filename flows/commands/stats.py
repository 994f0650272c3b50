"""`familiar stats`: how long each stage takes, and what each slot costs."""

import asyncio
import json
import math
from argparse import Namespace
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from datetime import UTC, datetime, time, timedelta

from flows.config.environment import Environment
from flows.config.home import Home
from operators.errors import FamiliarError
from operators.trace import Trace
from sinks.store.database import Database
from sinks.store.spending import KEPT, SlotCost, Spending
from sinks.store.traces import StoredTraces

PERCENTILES = (50, 90, 95, 99)

_FORMATS = {"usd": ".4f", "speech_s": ",.1f"} | {f"p{rank}_ms": ",.1f" for rank in PERCENTILES}


def stats(arguments: Namespace) -> None:
    if arguments.days < 1:
        raise FamiliarError("--days must be 1 or more.")
    first_day = datetime.now(UTC).date() - timedelta(days=min(arguments.days - 1, KEPT.days))
    home = Home.find(Environment.load()).require()

    async def read() -> tuple[list[Trace], dict[str, SlotCost]]:
        async with Database(home.database) as database:
            traces = await StoredTraces(database).latest(since=datetime.combine(first_day, time.min, UTC))
            return traces, await Spending(database).by_slot(first_day)

    traces, costs = asyncio.run(read())
    outcomes = dict(Counter(trace.outcome for trace in traces).most_common())
    stages, slots = by_stage(traces), {slot: asdict(cost) for slot, cost in costs.items()}
    usd = sum(cost.usd for cost in costs.values())
    if arguments.json:
        totals = {"since": str(first_day), "turns": len(traces), "outcomes": outcomes, "usd": usd}
        print(json.dumps(totals | {"stages": stages, "slots": slots}))
        return
    counts = "".join(f", {count:,} {outcome}" for outcome, count in outcomes.items())
    print(f"Since {first_day} UTC: {len(traces):,} turns{counts}; ${usd:.4f}")
    for heading, rows in (("stage", stages), ("slot", slots)):
        if rows:
            print(f"\n{_table(heading, rows)}")


def by_stage(traces: Sequence[Trace]) -> dict[str, dict[str, float]]:
    """Nearest-rank percentiles, so each figure is a time that some turn took."""
    times: defaultdict[str, list[float]] = defaultdict(list)
    for trace in traces:
        for stage, seconds in trace.stages():
            times[stage].append(round(seconds * 1000, 1))

    def summary(ordered: list[float]) -> dict[str, float]:
        ranks = {f"p{rank}_ms": ordered[math.ceil(len(ordered) * rank / 100) - 1] for rank in PERCENTILES}
        return {"count": len(ordered), **ranks}

    return {stage: summary(sorted(times[stage])) for stage in sorted(times)}


def _table(heading: str, rows: Mapping[str, Mapping[str, float]]) -> str:
    keys = list(next(iter(rows.values())))
    cells = [[heading, *(key.replace("_", " ") for key in keys)]]
    cells += [
        [name, *(format(row[key], _FORMATS.get(key, ",")) for key in keys)] for name, row in rows.items()
    ]
    first, *widths = (max(map(len, column)) for column in zip(*cells, strict=True))
    return "\n".join("  ".join([name.ljust(first), *map(str.rjust, rest, widths)]) for name, *rest in cells)
