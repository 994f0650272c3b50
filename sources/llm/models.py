"""The `Model` port: send each request to its slot's model, and report how the call went."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import replace
from typing import Literal, Self

from reactivex import Observable

from operators.bridge import LoopScheduler, from_async
from operators.cost.amounts import Account, Amount
from operators.cost.fallback import FALLBACK
from operators.cost.meter import Meter
from operators.errors import LimitError, ModelError, SettingsError
from operators.events import ModelCalled, Report
from operators.model import Piece, Request, Retract
from sources.llm.billing import Billing
from sources.llm.client import ChatClient, Progress
from sources.llm.connections import Connections, is_paid
from sources.llm.embedded import EmbeddedModels, pin_context
from sources.llm.endpoint import Endpoint, Environment
from sources.llm.line import GaveWay, Line, Rank
from sources.llm.protocol import PromptDetails, request_body
from sources.llm.slots import Slot

log = logging.getLogger(__name__)

ALWAYS_IN_USE = ("reply", "decision")
CONCURRENCY = 512
EMBEDDED_CONCURRENCY = 1  # a second call would only take half of the processor from the first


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
        meter: Meter | None = None,
    ) -> None:
        self._environment = Environment(base_url, model, api_key, secret)
        self._configured = slots
        self._meter, self._billing = meter, Billing()
        self._report = report
        self._unset = Slot()
        self._lines: defaultdict[str, Line] = defaultdict(Line)  # by server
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

    def has_fallback(self, name: str) -> bool:
        return self._slot(name).fallback is not None

    def _slots(self) -> dict[str, Slot]:
        slots = self._configured()
        return {**slots, **{name + FALLBACK: spare for name in slots if (spare := slots[name].spare())}}

    def _slot(self, name: str) -> Slot:
        return self._slots().get(name, self._unset)

    def _server(self, slot: Slot) -> str:
        return (slot.base_url or self._environment.base_url or "").strip().rstrip("/")

    async def _route(self, name: str) -> tuple[Endpoint, Slot, int]:
        """With the number of calls that the server takes at once."""
        slots = self._slots()
        slot = slots.get(name, self._unset)
        try:
            target = self._environment.resolve(name, slot)
            server = self._server(slot)
            sharing = (each.concurrency for each in slots.values() if self._server(each) == server)
            places = min(filter(None, sharing), default=None)
            if isinstance(target, Endpoint):
                return target, slot, places or CONCURRENCY
            default = self._environment.model or ""
            self._embedded.keep_only({default} | {other.model or default for other in slots.values()})
            async with asyncio.timeout(slot.timeout_s):
                endpoint = await self._embedded.endpoint(target)
            return endpoint, pin_context(name, slot), places or EMBEDDED_CONCURRENCY
        except SettingsError as error:
            raise ModelError(str(error)) from None
        except TimeoutError:
            raise ModelError(f"The model of [llm.{name}] is still being downloaded or loaded.") from None

    async def _warm(self, request: Request) -> None:
        endpoint, slot, _ = await self._route(request.slot)
        body = request_body(endpoint, slot, request, rejected=set()) | {"max_tokens": 1}
        try:
            async for _token in self._client.tokens(endpoint, body, slot.timeout_s, Progress()):
                pass
        except ModelError as error:
            log.warning("The model could not read the prompt ahead of time: %s", error)

    @asynccontextmanager
    async def _metered(
        self, endpoint: Endpoint, slot: Slot, request: Request, progress: Progress
    ) -> AsyncIterator[None]:
        if self._meter is None:
            yield
            return
        paid, name = is_paid(endpoint.base_url, slot.paid), request.slot.removesuffix(FALLBACK)
        account = Account(name, endpoint.model, paid, request.channel_id, request.turn_id, request.person_id)
        async with self._meter.tab(account, self._billing.at_most(endpoint, slot, request)) as tab:
            turned_away = False
            try:
                yield
            except ModelError:
                turned_away = not progress.at_work
                raise
            finally:
                amount = Amount() if turned_away else self._billing.charge(endpoint, slot, request, progress)
                tab.amount = amount if paid else replace(amount, usd=0)
                tab.estimated = not (turned_away or progress.usage.prompt_tokens)

    async def _attempt(self, request: Request) -> AsyncGenerator[Piece, None]:
        now = asyncio.get_running_loop().time
        started, progress, model = now(), Progress(), ""
        status: Literal["ok", "error", "cancelled", "refused"] = "cancelled"
        try:
            while status != "ok":
                endpoint, slot, places = await self._route(request.slot)
                model, progress = endpoint.model, Progress()
                try:
                    async with (
                        self._lines[endpoint.base_url].place(Rank.of(request), places, slot.timeout_s),
                        self._metered(endpoint, slot, request, progress),
                        aclosing(self._client.answer(endpoint, slot, request, progress)) as pieces,
                    ):
                        async for piece in pieces:
                            yield piece
                    status = "ok"
                except GaveWay:
                    yield Retract()
        except Exception as error:
            status = "refused" if isinstance(error, LimitError) else "error"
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
