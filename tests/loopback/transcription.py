"""A stand-in for OpenAI's `/audio/transcriptions` and Deepgram's `/listen`, which says what it is told to."""

import asyncio
import io
import json
import wave
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Self

from aiohttp import WSMsgType, web


@dataclass
class Upload:
    """One request or socket."""

    headers: Mapping[str, str]
    fields: Mapping[str, object]
    pcm: bytearray = field(default_factory=bytearray)
    ended: bool = False


class TranscriptionServer:
    """`async with TranscriptionServer(*texts) as server` serves `server.url`. The last text repeats."""

    url: str

    def __init__(self, *texts: str) -> None:
        self.texts = list(texts)
        self.script: Callable[[], str] = self._next_text
        self.uploads: list[Upload] = []
        self.status = 200  # any other is a refusal that quotes the key
        self.delay_s = 0.0
        self.finalizes = True  # false: Deepgram's words stay interim
        self.hangs_up = False

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=25 * 2**20)
        app.router.add_post("/v1/audio/transcriptions", self._transcribe)
        app.router.add_get("/v1/listen", self._listen)
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.url = f"http://127.0.0.1:{self._runner.addresses[0][1]}/v1"
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    def _next_text(self) -> str:
        return self.texts.pop(0) if len(self.texts) > 1 else self.texts[0]

    async def _admit(self, request: web.Request) -> web.Response | None:
        await asyncio.sleep(self.delay_s)
        if self.status == 200:
            return None
        said = f"Refused {request.headers.get('Authorization')}"
        return web.json_response({"error": {"message": said}}, status=self.status, headers={"dg-error": said})

    async def _transcribe(self, request: web.Request) -> web.Response:
        form = await request.post()
        file = form["file"]
        assert isinstance(file, web.FileField) and file.filename.endswith(".wav")
        with wave.open(io.BytesIO(file.file.read())) as audio:
            assert audio.getparams()[:3] == (1, 2, 16000)
            self.uploads.append(
                Upload(request.headers, form, bytearray(audio.readframes(audio.getnframes())))
            )
        if (refusal := await self._admit(request)) is not None:
            return refusal
        return web.json_response({"text": self.script()})

    async def _listen(self, request: web.Request) -> web.StreamResponse:
        self.uploads.append(upload := Upload(request.headers, request.query))
        if (refusal := await self._admit(request)) is not None:
            return refusal
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        start_s = 0.0
        try:
            await socket.send_json({"type": "SpeechStarted", "channel": [0], "timestamp": 0})
            async for message in socket:
                if self.hangs_up:
                    await socket.close(code=1011)
                elif message.type is WSMsgType.BINARY:
                    upload.pcm += message.data
                elif json.loads(message.data)["type"] == "Finalize":
                    end_s = len(upload.pcm) / 2 / int(request.query["sample_rate"])
                    await socket.send_json(_results("a first guess", start_s, end_s, is_final=False))
                    await socket.send_json(_results(self.script(), start_s, end_s, self.finalizes))
                    start_s = end_s
        finally:
            upload.ended = True
        return socket


def _results(text: str, start_s: float, end_s: float, is_final: bool) -> dict[str, object]:
    return {
        "type": "Results",
        "channel": {"alternatives": [{"transcript": text, "words": []}]},
        "start": start_s,
        "duration": end_s - start_s,
        "is_final": is_final,
        "speech_final": False,
        "from_finalize": is_final,
    }
