"""Where asyncio meets Rx: one scheduler, one way to turn async code into an observable, and two lean operators."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias, TypeVar

from reactivex import Observable, abc
from reactivex.disposable import CompositeDisposable, Disposable, SingleAssignmentDisposable
from reactivex.scheduler.eventloop import AsyncIOScheduler

from operators.stream import Stream

T = TypeVar("T")
U = TypeVar("U")
Operator: TypeAlias = Callable[[Observable[T]], Observable[U]]

EPOCH = datetime.fromtimestamp(0, UTC)


class LoopScheduler(AsyncIOScheduler):
    """Runs timers on the event loop and tasks in the root task group. Pass it to every root `subscribe`."""

    def __init__(self, tasks: asyncio.TaskGroup) -> None:
        super().__init__(asyncio.get_running_loop())
        self._tasks = tasks

    @property
    def now(self) -> datetime:
        """The loop's monotonic clock: good for durations, and no date."""
        return EPOCH + timedelta(seconds=self._loop.time())

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Start a task that the root owns. An exception that escapes it stops the process."""
        return self._tasks.create_task(work)

    async def last(self, source: Observable[T]) -> T:
        """Await an observable's last item. Cancelling the wait disposes it."""
        result: asyncio.Future[T] = self._loop.create_future()
        subscription = (
            source.last()
            .filter(lambda _: not result.done())
            .subscribe(
                result.set_result,
                lambda error: None if result.done() else result.set_exception(error),
                scheduler=self,
            )
        )
        try:
            return await result
        finally:
            subscription.dispose()


def seconds(scheduler: abc.SchedulerBase) -> float:
    """The scheduler's clock as a number, for measuring durations."""
    return scheduler.to_seconds(scheduler.now)


def at_once(item: T, then: Observable[T] | None = None) -> Observable[T]:
    """Emit an item during `subscribe`, where `of` and `start_with` would wait a tick; then go on, or end."""

    def subscribe(observer: abc.ObserverBase[T], scheduler: abc.SchedulerBase | None) -> abc.DisposableBase:
        observer.on_next(item)
        if then is not None:
            return then.subscribe(observer, scheduler=scheduler)
        observer.on_completed()
        return Disposable()

    return Stream(subscribe)


def merge_map(make: Callable[[T], Observable[U]]) -> Operator[T, U]:
    """`flat_map` for one thread. It takes one subscription to Rx's five, which counts on the way to a reply."""

    def apply(source: Observable[T]) -> Observable[U]:
        def subscribe(
            observer: abc.ObserverBase[U], scheduler: abc.SchedulerBase | None
        ) -> abc.DisposableBase:
            running = CompositeDisposable()

            def follow(stream: Observable[Any], on_next: Callable[[Any], None]) -> None:
                def on_completed() -> None:
                    running.remove(subscription)
                    if not running.length:
                        observer.on_completed()

                running.add(subscription := SingleAssignmentDisposable())
                subscription.disposable = stream.subscribe(
                    on_next, observer.on_error, on_completed, scheduler=scheduler
                )

            def start(item: T) -> None:
                try:
                    inner = make(item)
                except Exception as error:
                    observer.on_error(error)
                else:
                    follow(inner, observer.on_next)

            follow(source, start)
            return running

        return Stream(subscribe)

    return apply


def from_async(make: Callable[[], AsyncGenerator[T, None]]) -> Observable[T]:
    """Run an async generator for each subscriber. Disposal cancels it; its exception becomes `on_error`."""

    def subscribe(observer: abc.ObserverBase[T], scheduler: abc.SchedulerBase | None) -> Disposable:
        if not isinstance(scheduler, LoopScheduler):
            raise TypeError("Subscribe with scheduler=LoopScheduler(...), which owns the task.")

        async def pump() -> None:
            try:
                async with aclosing(make()) as items:
                    async for item in items:
                        observer.on_next(item)
            except Exception as error:
                observer.on_error(error)
            else:
                observer.on_completed()  # only after cleanup, because completion cancels this task

        task = scheduler.spawn(pump())

        def cancel() -> None:
            task.cancel()

        return Disposable(cancel)

    return Stream(subscribe)


def from_call(call: Callable[[], Awaitable[T]]) -> Observable[T]:
    """Await one call for each subscriber, and emit its result."""

    async def once() -> AsyncGenerator[T, None]:
        yield await call()

    return from_async(once)
