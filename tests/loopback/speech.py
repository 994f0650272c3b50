"""A stand-in for OpenAI's and Cartesia's speech. It says each word as a tone."""

import asyncio
import json
from base64 import b64encode
from collections.abc import Callable
from typing import Self

import numpy as np
from aiohttp import web

from tests.loopback.model import Call

LEAD_S = 0.2
WORD_S = 0.25
PITCH_HZ = 440
PIECE_BYTES = 4801  # odd, so that pieces end in the middle of a sample


class SpeechServer:
    """`async with SpeechServer() as server` serves both services under `server.url`, on 127.0.0.1."""

    url: str

    def __init__(self) -> None:
        self.calls: list[Call] = []
        self.delay_s = 0.0
        self.instead: web.Response | None = None  # replaces the next answer
        self.words: list[str] | None = None  # what Cartesia says, if not the transcript's own words
        self.pitch_of: Callable[[str], int] = lambda _: PITCH_HZ  # what OpenAI says a text in

    async def __aenter__(self) -> Self:
        app = web.Application()
        app.router.add_post("/v1/{service:audio/speech|tts/sse}", self._serve)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def _serve(self, request: web.Request) -> web.Response:
        _, port = request.get_extra_info("peername", ("", 0))
        self.calls.append(call := Call(await request.json(), request.headers, port))
        try:
            await asyncio.sleep(self.delay_s)
        except asyncio.CancelledError:
            call.closed_early = True
            raise
        instead, self.instead = self.instead, None
        if instead is not None:
            return instead
        if request.match_info["service"] == "audio/speech":
            text = call.body["input"]
            pcm = _tone(len(text.split()), 24_000, self.pitch_of(text))
            return web.Response(body=pcm, content_type="audio/pcm")
        words = self.words or call.body["transcript"].split()
        pcm = _tone(len(words), call.body["output_format"]["sample_rate"])
        pieces = [pcm[start : start + PIECE_BYTES] for start in range(0, len(pcm), PIECE_BYTES)]
        times = [LEAD_S + WORD_S * count for count in range(len(words) + 1)]
        return events(
            *({"type": "chunk", "status_code": 206, "data": b64encode(piece).decode()} for piece in pieces),
            {
                "type": "timestamps",
                "word_timestamps": {"words": words, "start": times[:-1], "end": times[1:]},
            },
            {"type": "done"},
        )


def events(*items: object) -> web.Response:
    body = "".join(f"data: {json.dumps(item)}\n\n" for item in items)
    return web.Response(text=body, content_type="text/event-stream")


def _tone(words: int, rate: int, hertz: int = PITCH_HZ) -> bytes:
    tone = 16_000 * np.sin(2 * np.pi * hertz * np.arange(int(words * WORD_S * rate)) / rate)
    return np.pad(tone, int(LEAD_S * rate)).astype("<i2").tobytes()
