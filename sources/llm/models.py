"""The `Model` port: send each request to its slot's model, and report how the call went."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Callable, Mapping
from contextlib import aclosing
from typing import Literal, Self

from reactivex import Observable

from operators.bridge import LoopScheduler, from_async
from operators.errors import ModelError, SettingsError
from operators.events import ModelCalled, Report
from operators.model import Piece, Request
from sources.llm.client import ChatClient, Progress
from sources.llm.connections import Connections
from sources.llm.embedded import EmbeddedModels, pin_context
from sources.llm.endpoint import Endpoint, Environment
from sources.llm.protocol import PromptDetails, request_body
from sources.llm.slots import Slot

log = logging.getLogger(__name__)

ALWAYS_IN_USE = ("reply", "decision")


class Models:
    """Use it with `async with`. `slots` is read at each call; `secret` reads a variable by its name."""

    def __init__(
        self,
        *,
        base_url: str | None,
        model: str | None,
        api_key: str | None,
        slots: Callable[[], Mapping[str, Slot]],
        secret: Callable[[str], str | None],
        scheduler: LoopScheduler,
        report: Report,
        starter_fallback: bool,
    ) -> None:
        self._environment = Environment(base_url, model, api_key, secret)
        self._slots = slots
        self._report = report
        self._unset = Slot()
        self._embedded = EmbeddedModels(scheduler, starter_fallback=starter_fallback)

    async def __aenter__(self) -> Self:
        try:
            self._connections = await asyncio.to_thread(Connections)
        except OSError as error:
            raise SettingsError(
                f"The TLS certificates cannot be read ({error}). Check SSL_CERT_FILE."
            ) from None
        self._client = ChatClient(self._connections)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._embedded.aclose()
        await self._connections.aclose()

    def __call__(self, request: Request) -> Observable[Piece]:
        """Each subscription makes one attempt, which fails with ModelError; disposal closes the request."""
        return from_async(lambda: self._attempt(request))

    async def prepare(self, warm: Request | None) -> None:
        """Check every slot, load the embedded models, and have `warm` read. No remote server is called."""
        slots = dict.fromkeys(ALWAYS_IN_USE, self._unset) | dict(self._slots())
        for target in [self._environment.resolve(name, slot) for name, slot in slots.items()]:
            if isinstance(target, str):
                await self._embedded.endpoint(target)
        if warm and isinstance(self._environment.resolve(warm.slot, self._slot(warm.slot)), str):
            await self._warm(warm)

    def _slot(self, name: str) -> Slot:
        return self._slots().get(name, self._unset)

    async def _route(self, name: str) -> tuple[Endpoint, Slot]:
        slot = self._slot(name)
        try:
            target = self._environment.resolve(name, slot)
            if isinstance(target, Endpoint):
                return target, slot
            default = self._environment.model or ""
            self._embedded.keep_only({default} | {other.model or default for other in self._slots().values()})
            async with asyncio.timeout(slot.timeout_s):
                return await self._embedded.endpoint(target), pin_context(name, slot)
        except SettingsError as error:
            raise ModelError(str(error)) from None
        except TimeoutError:
            raise ModelError(f"The model of [llm.{name}] is still being downloaded or loaded.") from None

    async def _warm(self, request: Request) -> None:
        endpoint, slot = await self._route(request.slot)
        body = request_body(endpoint, slot, request, rejected=set()) | {"max_tokens": 1}
        try:
            async for _ in self._client.tokens(endpoint, body, slot.timeout_s, Progress()):
                pass
        except ModelError as error:
            log.warning("The model could not read the prompt ahead of time: %s", error)

    async def _attempt(self, request: Request) -> AsyncGenerator[Piece, None]:
        now = asyncio.get_running_loop().time
        started, progress, model = now(), Progress(), ""
        status: Literal["ok", "error", "cancelled"] = "cancelled"
        try:
            endpoint, slot = await self._route(request.slot)
            model = endpoint.model
            async with aclosing(self._client.answer(endpoint, slot, request, progress)) as pieces:
                async for piece in pieces:
                    yield piece
            status = "ok"
        except Exception:
            status = "error"
            raise
        finally:
            self._report(
                ModelCalled(
                    channel_id=request.channel_id,
                    turn_id=request.turn_id,
                    slot=request.slot,
                    model=model,
                    status=status,
                    duration_s=now() - started,
                    first_token_s=progress.first_token_at and progress.first_token_at - started,
                    prompt_tokens=progress.usage.prompt_tokens,
                    cached_tokens=(progress.usage.prompt_tokens_details or PromptDetails()).cached_tokens,
                    completion_tokens=progress.usage.completion_tokens,
                )
            )
