"""The embedded models: one worker process each, started when first needed and again if it dies."""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from operators.bridge import LoopScheduler
from operators.errors import FamiliarError, ModelError, SettingsError
from sources.llm.endpoint import Endpoint
from sources.llm.slots import Slot
from sources.llm.weights import DEFAULT, STARTER, DownloadError
from sources.workers import start_worker

log = logging.getLogger(__name__)

STOP_WAIT_S = 1.5
ERRORS = {kind.__name__: kind for kind in (DownloadError, SettingsError)}


def pin_context(name: str, slot: Slot) -> Slot:
    """Give replies a llama.cpp context of their own, so that no other call evicts their prefix."""
    return slot.model_copy(update={"extra_body": {"id_slot": int(name != "reply"), **slot.extra_body}})


@dataclass(frozen=True, slots=True)
class Worker:
    task: asyncio.Task[None]
    ready: asyncio.Future[Endpoint | FamiliarError]


class EmbeddedModels:
    def __init__(self, scheduler: LoopScheduler, *, starter_fallback: bool) -> None:
        self._scheduler = scheduler
        self._starter_fallback = starter_fallback
        self._default = DEFAULT
        self._workers: dict[str, Worker] = {}

    async def endpoint(self, name: str) -> Endpoint:
        """Wait until a model serves; an empty name means the default. Cancelling leaves it loading."""
        wanted = name or self._default
        try:
            return await self._started(wanted)
        except DownloadError as error:
            if wanted == STARTER:
                raise ModelError(f"{error} Check the network, or set LLM_BASE_URL to a server.") from None
            if name or not self._starter_fallback:
                raise ModelError(
                    f"{error} Check its name and the network, or set LLM_MODEL=starter or another model."
                ) from None
            if self._default != STARTER:
                log.warning("%s Using the small starter model for this run; it writes poorly.", error)
                self._default = STARTER
            return await self.endpoint(STARTER)

    def keep_only(self, names: Collection[str]) -> None:
        """Free the memory of every other model."""
        for name in self._workers.keys() - {name or self._default for name in names}:
            if not (task := self._workers[name].task).cancelling():
                task.cancel()

    async def aclose(self) -> None:
        self.keep_only(())
        await asyncio.gather(*(worker.task for worker in self._workers.values()), return_exceptions=True)

    async def _started(self, name: str) -> Endpoint:
        worker = self._workers.get(name)
        if worker is None or worker.task.done() or worker.task.cancelling():
            ready = asyncio.get_running_loop().create_future()
            worker = self._workers[name] = Worker(self._scheduler.spawn(_supervise(name, ready)), ready)
        either: list[asyncio.Future[Any]] = [worker.ready, worker.task]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not worker.ready.done():
            raise ModelError(f"The model {name} stopped while loading. Does it fit in memory?")
        if isinstance(outcome := worker.ready.result(), FamiliarError):
            raise outcome
        return outcome


async def _supervise(name: str, ready: asyncio.Future[Endpoint | FamiliarError]) -> None:
    try:
        async with _worker_output(name) as output:
            outcome = json.loads(await output.readline() or "{}")
            if "url" in outcome:
                ready.set_result(Endpoint(outcome["url"], PurePath(name).name, outcome["key"]))
                await output.read()
        if "error" in outcome:
            ready.set_result(ERRORS.get(outcome["kind"], ModelError)(outcome["error"]))
    except (OSError, ValueError) as error:
        ready.set_result(ModelError(f"The model {name} could not be started ({error})."))


@asynccontextmanager
async def _worker_output(name: str) -> AsyncIterator[asyncio.StreamReader]:
    process = await start_worker("sources.llm.worker", name)
    assert process.stdin and process.stdout
    try:
        yield process.stdout
    finally:
        process.stdin.close()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(STOP_WAIT_S):
                    await process.wait()
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
