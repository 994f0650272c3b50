"""Run the context providers side by side, each within its deadline."""

from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any, Literal

import reactivex as rx
from reactivex import Observable, abc
from reactivex import operators as ops
from reactivex.disposable import CompositeDisposable
from reactivex.scheduler import TimeoutScheduler
from reactivex.subject import ReplaySubject

from operators.bridge import Operator, merge_map, seconds
from operators.events import Provided
from operators.stream import Stream, defer
from operators.turn.turn import Contribution, Provider, Turn

HEAD_START_S = 10.0  # the longest that a provider runs beside a decision


def gather(deadline_s: float) -> Operator[Turn, Turn]:
    """Emit the turn with its providers' contributions, in the providers' order, by the deadline. Never fails."""

    def run_all(turn: Turn) -> Observable[Turn]:
        return Stream(lambda observer, scheduler: _Gathering(turn, observer).start(deadline_s, scheduler))

    return merge_map(run_all)


def head_start(turn: Turn) -> tuple[Turn, Observable[Any]]:
    """A turn whose cheap providers replay an earlier run, and that run, which emits nothing and never fails."""
    providers: list[Provider] = []
    runs: list[Observable[Any]] = []
    for provider in turn.providers:
        if provider.cheap:
            provider, run = _replayed(provider, turn)
            runs.append(run)
        providers.append(provider)
    running = rx.merge(*runs).take_until(rx.timer(HEAD_START_S))
    return replace(turn, providers=tuple(providers)), running.ignore_elements()


def _replayed(provider: Provider, turn: Turn) -> tuple[Provider, Observable[Any]]:
    result: ReplaySubject[Contribution] = ReplaySubject()
    run = defer(lambda _: provider.provide(turn)).pipe(ops.do(result)).materialize()
    return replace(provider, provide=lambda _: result), run


class _Gathering:
    """Written by hand, since Rx's operators would cost each provider more than most providers take."""

    def __init__(self, turn: Turn, observer: abc.ObserverBase[Turn]) -> None:
        self._turn, self._observer = turn, observer
        self._given: list[list[Contribution]] = [[] for _ in turn.providers]
        self._running = len(turn.providers) + 1  # with the start itself

    def start(self, deadline_s: float, scheduler: abc.SchedulerBase | None) -> abc.DisposableBase:
        clock = scheduler or TimeoutScheduler.singleton()
        runs = CompositeDisposable(
            *(
                self._run(provider, given, min(deadline_s, provider.deadline_s or deadline_s), clock)
                for provider, given in zip(self._turn.providers, self._given, strict=True)
            )
        )
        self._count_down()
        return runs

    def _run(
        self, provider: Provider, given: list[Contribution], deadline_s: float, scheduler: abc.SchedulerBase
    ) -> abc.DisposableBase:
        """Keep what the provider gives before it ends, fails or runs out of time."""
        began, run = seconds(scheduler), CompositeDisposable()

        def end(status: Literal["ok", "timeout", "error"], error: Exception | None = None) -> None:
            if not run.is_disposed:
                run.dispose()
                took_s = seconds(scheduler) - began
                self._turn.report(
                    Provided(provider=provider.name, status=status, duration_s=took_s, error=error)
                )
                self._count_down()

        try:
            fail, finish = partial(end, "error"), partial(end, "ok")
            run.add(provider.provide(self._turn).subscribe(given.append, fail, finish, scheduler=scheduler))
        except Exception as error:
            end("error", error)
        if not run.is_disposed:
            run.add(scheduler.schedule_relative(deadline_s, lambda *_: end("timeout")))
        return run

    def _count_down(self) -> None:
        self._running -= 1
        if not self._running:
            self._observer.on_next(self._turn.adding(*chain.from_iterable(self._given)))
            self._observer.on_completed()
