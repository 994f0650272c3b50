"""Run the context providers side by side, each within its deadline."""

from dataclasses import replace
from typing import Any

import reactivex as rx
from reactivex import Observable, abc
from reactivex import operators as ops
from reactivex.subject import ReplaySubject

from operators.bridge import Operator, at_once, seconds
from operators.events import Provided
from operators.turn.turn import Contribution, Provider, Turn

HEAD_START_S = 10.0  # the longest that a provider runs beside a decision


def gather(deadline_s: float) -> Operator[Turn, Turn]:
    """Emit the turn with its providers' contributions, in the providers' order, by the deadline. Never fails."""

    def run_all(turn: Turn) -> Observable[Turn]:
        if not turn.providers:
            return at_once(turn)
        results = rx.fork_join(*(_run(provider, turn, deadline_s) for provider in turn.providers))
        return results.map(lambda each: turn.adding(*(item for items in each for item in items)))

    return lambda turns: turns.flat_map(run_all)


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
    run = rx.defer(lambda _: provider.provide(turn)).pipe(ops.do(result)).materialize()
    return replace(provider, provide=lambda _: result), run


def _run(provider: Provider, turn: Turn, deadline_s: float) -> Observable[list[Contribution]]:
    """What the provider gave before it ended, failed or ran out of time; a late one is disposed."""

    def start(scheduler: abc.SchedulerBase) -> Observable[list[Contribution]]:
        began = seconds(scheduler)
        items: list[Contribution] = []

        def conclude(outcome: Provided) -> list[Contribution]:
            turn.report(replace(outcome, duration_s=seconds(scheduler) - began))
            return items

        ok = Provided(provider=provider.name, status="ok", duration_s=0)
        done = rx.defer(lambda _: provider.provide(turn)).do_action(items.append).count().map(lambda _: ok)
        on_time = done.take_until(rx.timer(min(deadline_s, provider.deadline_s or deadline_s)))
        return (
            on_time.default_if_empty(replace(ok, status="timeout"))
            .catch(lambda error, _: at_once(replace(ok, status="error", error=error)))
            .map(conclude)
        )

    return rx.defer(start)
