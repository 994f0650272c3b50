"""An Observable for one thread, several times cheaper to subscribe to. A turn makes some sixty subscriptions."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from threading import RLock
from typing import Any, Generic, TypeVar

from reactivex import Observable, abc
from reactivex.internal import default_error, noop
from reactivex.scheduler import ImmediateScheduler

T = TypeVar("T")
U = TypeVar("U")


class Stream(Observable[T]):
    """It behaves as an Observable does, and takes all of Rx's operators, but has no locks and no trampoline."""

    lock = RLock()  # for those of Rx's operators that ask for their source's

    def __init__(self, start: Callable[[abc.ObserverBase[T], abc.SchedulerBase | None], abc.DisposableBase]):
        self._start = start

    def subscribe(
        self,
        on_next: Any = None,
        on_error: abc.OnError | None = None,
        on_completed: abc.OnCompleted | None = None,
        *,
        scheduler: abc.SchedulerBase | None = None,
    ) -> abc.DisposableBase:
        if hasattr(on_next, "on_next"):
            on_next, on_error, on_completed = on_next.on_next, on_next.on_error, on_next.on_completed
        link: _Link[T] = _Link(on_next or noop, on_error or default_error, on_completed or noop)
        try:
            upstream = self._start(link, scheduler)
        except Exception as error:
            if link.is_stopped:
                raise
            link.on_error(error)
        else:
            link.attach(upstream)
        return link

    def pipe(self, *operators: Callable[[Any], Any]) -> Any:
        piped = self
        for operator in operators:
            piped = operator(piped)
        return piped

    def map(self, mapper: Callable[[T], U]) -> Observable[U]:
        return expand(self, lambda item: (mapper(item),))

    def filter(self, predicate: Callable[[T], bool]) -> Observable[T]:
        return expand(self, lambda item: (item,) if predicate(item) else ())

    def do_action(
        self,
        on_next: abc.OnNext[T] | None = None,
        on_error: abc.OnError | None = None,
        on_completed: abc.OnCompleted | None = None,
    ) -> Observable[T]:
        if on_next is None or on_error or on_completed:
            return super().do_action(on_next, on_error, on_completed)

        def note(item: T) -> tuple[T]:
            on_next(item)
            return (item,)

        return expand(self, note)


class _Link(abc.ObserverBase[T], abc.DisposableBase, Generic[T]):
    """One subscription. Nothing passes after its end or its disposal, and either lets go of what is upstream."""

    __slots__ = ("_complete", "_emit", "_fail", "_upstream", "is_stopped")

    def __init__(self, emit: abc.OnNext[T], fail: abc.OnError, complete: abc.OnCompleted) -> None:
        self._emit, self._fail, self._complete = emit, fail, complete
        self._upstream: abc.DisposableBase | None = None
        self.is_stopped = False

    def attach(self, upstream: abc.DisposableBase) -> None:
        self._upstream = upstream
        if self.is_stopped:
            self.dispose()

    def on_next(self, value: T) -> None:
        if not self.is_stopped:
            self._emit(value)

    def on_error(self, error: Exception) -> None:
        self._end(self._fail, error)

    def on_completed(self) -> None:
        self._end(self._complete)

    def dispose(self) -> None:
        upstream, self._upstream, self.is_stopped = self._upstream, None, True
        if upstream is not None:
            upstream.dispose()

    def _end(self, notify: Callable[..., None], *cause: Exception) -> None:
        if not self.is_stopped:
            self.is_stopped = True
            try:
                notify(*cause)
            finally:
                self.dispose()


def expand(source: Observable[T], make: Callable[[T], Iterable[U]]) -> Observable[U]:
    """Emit, at once, the items that each item makes. If that raises, the stream fails."""

    def start(observer: abc.ObserverBase[U], scheduler: abc.SchedulerBase | None) -> abc.DisposableBase:
        def take(item: T) -> None:
            try:
                made = make(item)
            except Exception as error:
                observer.on_error(error)
            else:
                for each in made:
                    observer.on_next(each)

        return source.subscribe(take, observer.on_error, observer.on_completed, scheduler=scheduler)

    return Stream(start)


def defer(make: Callable[[abc.SchedulerBase], Observable[T]]) -> Observable[T]:
    """Make the stream anew for each subscriber."""
    return Stream(
        lambda observer, scheduler: make(scheduler or ImmediateScheduler.singleton()).subscribe(
            observer, scheduler=scheduler
        )
    )
