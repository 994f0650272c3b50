"""Trace every turn, keep the latest in memory, and pass each on to the store and the metrics."""

from datetime import UTC, datetime
from itertools import islice

from reactivex import Observable, abc
from reactivex.subject import Subject

from operators.bridge import seconds
from operators.events import Ended, Event, Forgotten, Received, Revised, Triggered
from operators.trace import Trace, Tracer
from sinks.metrics import Metrics
from sinks.store.traces import StoredTraces

IN_MEMORY = 200
SETTLE_S = 0.05  # a cancelled call reports itself and its cost just after its turn has ended


class Traces:
    def __init__(self, store: StoredTraces, scheduler: abc.SchedulerBase) -> None:
        self._store, self._scheduler = store, scheduler
        self._metrics = Metrics()
        self._running: dict[str, Tracer] = {}
        self._latest: dict[str, str] = {}  # the running turn's id, by channel
        self._ended: dict[str, Tracer] = {}  # oldest first
        self._settling: dict[str, tuple[Trace, abc.DisposableBase]] = {}
        self._finished: Subject[Trace] = Subject()
        store.prune()

    @property
    def finished(self) -> Observable[Trace]:
        """Each trace once, a moment after its turn's end. A send that lands later still amends it."""
        return self._finished

    def recent(self, limit: int = IN_MEMORY) -> list[Trace]:
        """The turns that have ended, newest first."""
        return [tracer.trace for tracer in islice(reversed(self._ended.values()), max(0, limit))]

    def get(self, turn_id: str) -> Trace | None:
        return tracer.trace if (tracer := self._ended.get(turn_id)) else None

    async def stored(self, limit: int) -> list[Trace]:
        """From disk, so from earlier runs too, and without prompts. Newest first."""
        return await self._store.latest(limit)

    async def last_in(self, channel_id: str) -> Trace | None:
        here = [trace for trace in self.recent() if trace.channel_id == channel_id]
        return next(iter(here or await self._store.latest(1, channel_id=channel_id)), None)

    def metrics(self) -> str:
        return self._metrics.text()

    def note(self, event: Event) -> None:
        self._metrics.note(event)
        turn_id = event.turn_id
        match event:
            case Received() if latest := self._running.get(self._latest.get(event.channel_id, "")):
                latest.hear(event.change)
            case Forgotten() | Revised():
                self.drop_prompts()
            case Triggered():
                self._running[turn_id] = Tracer(event, datetime.now(UTC), seconds(self._scheduler))
                self._latest[event.channel_id] = turn_id
            case _ if tracer := self._running.get(turn_id) or self._ended.get(turn_id):
                tracer.note(event, seconds(self._scheduler))
                if isinstance(event, Ended):
                    self._end(turn_id)
                elif turn_id in self._ended and turn_id not in self._settling:
                    self._store.save(tracer.trace)

    def drop_prompts(self) -> None:
        """Any of them may hold words that have since been changed or erased."""
        for tracer in (*self._running.values(), *self._ended.values()):
            tracer.drop_prompt()

    def flush(self) -> None:
        """Finish the traces that are settling. Call it before the store closes."""
        for turn_id in list(self._settling):
            self._finish(turn_id)

    def _end(self, turn_id: str) -> None:
        tracer = self._ended[turn_id] = self._running.pop(turn_id)
        if self._latest.get(tracer.trace.channel_id) == turn_id:
            del self._latest[tracer.trace.channel_id]
        if len(self._ended) > IN_MEMORY:
            del self._ended[next(iter(self._ended))]
        timer = self._scheduler.schedule_relative(SETTLE_S, lambda *_: self._finish(turn_id))
        self._settling[turn_id] = (tracer.trace, timer)

    def _finish(self, turn_id: str) -> None:
        trace, timer = self._settling.pop(turn_id)
        timer.dispose()
        self._metrics.count(trace)
        self._store.save(trace)
        self._finished.on_next(trace)
