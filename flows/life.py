"""The life of the process: one task group, root services, and an orderly end."""

import asyncio
import signal
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack
from typing import Any

from reactivex import Observable

from operators.bridge import LoopScheduler


class Life:
    def __init__(self, tasks: asyncio.TaskGroup) -> None:
        self.scheduler = LoopScheduler(tasks)
        self.closing = AsyncExitStack()  # unwound, last first, when the process stops
        self.stopping = asyncio.Event()
        self.error: Exception | None = None

    def stop(self, error: Exception | None = None) -> None:
        if not self.stopping.is_set():
            self.error = error
            self.stopping.set()

    def serve(self, service: Awaitable[None]) -> asyncio.Task[None]:
        """Run a root service. When it ends, well or badly, the process shuts down in order."""

        async def watch() -> None:
            try:
                await service
            except Exception as error:
                self.stop(error)
            self.stop()

        return self.scheduler.spawn(watch())

    def background(self, service: Coroutine[Any, Any, None]) -> None:
        """Run a root service that never ends by itself. It is cancelled before what it uses is closed."""
        self.closing.push_async_callback(_cancel, self.serve(service))

    def subscribe(self, flow: Observable[Any]) -> None:
        """Run a flow until the process stops. Its error stops the process."""
        self.closing.callback(flow.subscribe(on_error=self.stop, scheduler=self.scheduler).dispose)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    await asyncio.wait([task])


class _Over(Exception):
    """Makes the task group cancel whatever outlived the orderly end."""


async def live(main: Callable[[Life], Coroutine[Any, Any, None]]) -> None:
    """Run `main` until it returns, a signal comes or a service ends; then close, and raise what went wrong."""
    loop = asyncio.get_running_loop()
    try:
        async with asyncio.TaskGroup() as tasks:
            life = Life(tasks)
            async with life.closing:
                for number in (signal.SIGINT, signal.SIGTERM):
                    before = signal.signal(number, lambda *_: loop.call_soon_threadsafe(life.stop))
                    life.closing.callback(signal.signal, number, before)
                running = life.serve(main(life))
                await life.stopping.wait()
                await _cancel(running)
            raise _Over
    except* _Over:
        pass
    if life.error:
        raise life.error
