"""Words from any server with OpenAI's `/audio/transcriptions`. Each reading sends the whole burst so far."""

import asyncio
import io
import json
import ssl
import wave
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Dictation, Reading
from sources.llm.connections import Connections
from sources.voice.hearing.service import MAX_ANSWER_BYTES, Service
from sources.voice.vendor import Vendor

OPENAI = Vendor("https://api.openai.com/v1", "whisper-1", "OPENAI_API_KEY")


@dataclass(frozen=True, slots=True)
class OpenAiTranscriber:
    service: Service
    connections: Connections

    def dictation(self, names: Sequence[str]) -> Dictation:
        return _Recording(self, names)

    async def aclose(self) -> None:
        await self.connections.aclose()

    async def transcribe(self, pcm: bytes, names: Sequence[str]) -> str:
        endpoint = self.service.endpoint
        fields = {"model": endpoint.model, "language": self.service.language.partition("-")[0]}
        form = httpx.Request(
            "POST",
            f"{endpoint.base_url}/audio/transcriptions",
            data=fields | ({"prompt": f"{', '.join(names)}."} if names else {}),
            files={"file": ("speech.wav", _wav(pcm), "audio/wav")},
        )
        status, answer = await self._post(form)
        with suppress(ValueError, RecursionError):
            match status, json.loads(answer):
                case 200, {"text": str(text)}:
                    return text.strip()
        raise self.service.refusal(status, answer.decode(errors="replace"))

    async def _post(self, form: httpx.Request) -> tuple[int, bytes]:
        headers = {"Content-Type": form.headers["Content-Type"], "Accept-Encoding": "identity"}
        answer = b""
        try:
            async with (
                asyncio.timeout(self.service.timeout_s),
                self.connections.post(
                    str(form.url), headers | self.service.endpoint.headers, form.read()
                ) as response,
            ):
                async for data in response.aiter_raw():
                    if len(answer := answer + data) > MAX_ANSWER_BYTES:
                        raise self.service.fault("sent more than any transcript holds")
        except (TimeoutError, httpx.HTTPError, ssl.SSLError) as error:
            raise self.service.failure(error) from None
        return response.status_code, answer


@dataclass(slots=True)
class _Recording:
    transcriber: OpenAiTranscriber
    names: Sequence[str]
    pcm: bytearray = field(default_factory=bytearray)

    def add(self, pcm: bytes) -> None:
        self.pcm += pcm

    async def read(self) -> Reading:
        return Reading(await self.transcriber.transcribe(bytes(self.pcm), self.names))

    def close(self) -> None:
        self.pcm.clear()


def _wav(pcm: bytes) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, HEARING_RATE, 0, "NONE", ""))
        writer.writeframes(pcm)
    return file.getvalue()
