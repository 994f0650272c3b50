"""Where asyncio meets Rx: one scheduler, and one way to turn async code into an observable."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias, TypeVar

from reactivex import Observable, abc
from reactivex.disposable import Disposable
from reactivex.scheduler.eventloop import AsyncIOScheduler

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

    return Observable(subscribe)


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

    return Observable(subscribe)


def from_call(call: Callable[[], Awaitable[T]]) -> Observable[T]:
    """Await one call for each subscriber, and emit its result."""

    async def once() -> AsyncGenerator[T, None]:
        yield await call()

    return from_async(once)
