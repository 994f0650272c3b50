"""Words from Deepgram's `/listen`, streamed while they are spoken.

Each burst has a socket of its own, so none idles long enough to need keeping alive, and no late word strays.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeAlias

import aiohttp

from operators.bridge import LoopScheduler
from operators.errors import ModelError
from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Dictation, Reading
from sources.voice.service import TRANSCRIBER, Service, Vendor

DEEPGRAM = Vendor(TRANSCRIBER, "https://api.deepgram.com/v1", "nova-3", "DEEPGRAM_API_KEY")
FINALIZE = '{"type": "Finalize"}'
FINALIZE_S = 0.8  # its answer is not guaranteed; after this long, the interim words stand
SLACK_S = 0.1  # final words that reach this near the audio's end cover it
MAX_CHARS = 4000

_Query: TypeAlias = list[tuple[str, str]]


class Deepgram:
    def __init__(self, service: Service, language: str, scheduler: LoopScheduler) -> None:
        self._service = service
        self._language = language
        self._scheduler = scheduler
        self._client = aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=service.timeout_s))

    def dictation(self, names: Sequence[str]) -> Dictation:
        return _Stream(self._service, self._client, self._scheduler, self._query(names))

    async def aclose(self) -> None:
        await self._client.close()

    def _query(self, names: Sequence[str]) -> _Query:
        model = self._service.endpoint.model
        fixed = {
            "model": model,
            "language": self._language,
            "encoding": "linear16",
            "sample_rate": str(HEARING_RATE),
            "channels": "1",
            "punctuate": "true",
            "interim_results": "true",
        }
        hint = "keyterm" if model.startswith("nova-3") else "keywords"
        return [*fixed.items(), *((hint, name) for name in names)]


class _Stream:
    def __init__(
        self, service: Service, client: aiohttp.ClientSession, scheduler: LoopScheduler, query: _Query
    ) -> None:
        self._service = service
        self._scheduler = scheduler
        self._unsent: asyncio.Queue[bytes | str] = asyncio.Queue()  # bounded by the burst's length
        self._added_s = self._final_s = 0.0
        self._final = self._interim = ""
        self._fault: ModelError | None = None
        self._dialled, self._news = asyncio.Event(), asyncio.Event()
        self._task = scheduler.spawn(self._run(client, query))

    def add(self, pcm: bytes) -> None:
        self._added_s += len(pcm) / 2 / HEARING_RATE
        self._unsent.put_nowait(pcm)

    async def read(self) -> Reading:
        until_s = self._added_s - SLACK_S
        self._unsent.put_nowait(FINALIZE)
        await self._dialled.wait()
        with suppress(TimeoutError):
            async with asyncio.timeout(FINALIZE_S):
                while self._final_s < until_s and not self._fault:
                    self._news.clear()
                    await self._news.wait()
        if self._fault and self._final_s < until_s:
            raise self._fault
        return Reading(" ".join(f"{self._final} {self._interim}".split()))

    def close(self) -> None:
        self._task.cancel()

    async def _run(self, client: aiohttp.ClientSession, query: _Query) -> None:
        try:
            self._fault = await self._converse(client, query)
        except aiohttp.WSServerHandshakeError as error:
            self._fault = self._service.refusal(
                error.status, error.headers.get("dg-error", "") if error.headers else error.message
            )
        except (aiohttp.ClientError, OSError, ValueError, RecursionError) as error:
            self._fault = self._service.failure(error)
        finally:
            self._dialled.set()
            self._news.set()

    async def _converse(self, client: aiohttp.ClientSession, query: _Query) -> ModelError:
        """Runs until cancelled, or returns why the server hung up."""
        endpoint = self._service.endpoint
        async with client.ws_connect(
            f"{endpoint.base_url}/listen",
            params=query,
            headers={"Authorization": f"Token {endpoint.api_key}"} if endpoint.api_key else endpoint.headers,
            max_msg_size=TRANSCRIBER.max_answer_bytes,
            timeout=aiohttp.ClientWSTimeout(ws_close=FINALIZE_S),
        ) as socket:
            self._dialled.set()
            sending = self._scheduler.spawn(self._send(socket))
            try:
                async for message in socket:
                    if message.type is aiohttp.WSMsgType.TEXT:
                        self._note(json.loads(message.data))
            finally:
                sending.cancel()
            return self._service.fault(f"hung up (code {socket.close_code})")

    async def _send(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        with suppress(aiohttp.ClientError, OSError):  # the reading side tells of it
            while True:
                item = await self._unsent.get()
                await (socket.send_str(item) if isinstance(item, str) else socket.send_bytes(item))

    def _note(self, message: object) -> None:
        match message:
            case {
                "type": "Results",
                "channel": {"alternatives": [{"transcript": str(text)}, *_]},
                "is_final": is_final,
                "start": int() | float() as start_s,
                "duration": int() | float() as duration_s,
            }:
                self._interim = "" if is_final else text[:MAX_CHARS]
                if is_final:
                    self._final, self._final_s = f"{self._final} {text}"[:MAX_CHARS], start_s + duration_s
                    self._news.set()
