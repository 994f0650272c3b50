"""Words from any server with OpenAI's `/audio/transcriptions`. Each reading sends the whole burst so far."""

import io
import json
import wave
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import httpx

from operators.voice.hearing import HEARING_RATE
from operators.voice.transcriber import Dictation, Reading
from sources.llm.connections import Connections
from sources.voice.service import TRANSCRIBER, Service, Vendor

OPENAI = Vendor(TRANSCRIBER, "https://api.openai.com/v1", "whisper-1", "OPENAI_API_KEY")


@dataclass(frozen=True, slots=True)
class OpenAiTranscriber:
    service: Service
    connections: Connections
    language: str

    def dictation(self, names: Sequence[str]) -> Dictation:
        return _Recording(self, names)

    async def aclose(self) -> None:
        await self.connections.aclose()

    async def transcribe(self, pcm: bytes, names: Sequence[str]) -> str:
        endpoint, path = self.service.endpoint, "/audio/transcriptions"
        fields = {"model": endpoint.model, "language": self.language.partition("-")[0]}
        form = httpx.Request(
            "POST",
            endpoint.base_url + path,
            data=fields | ({"prompt": f"{', '.join(names)}."} if names else {}),
            files={"file": ("speech.wav", _wav(pcm), "audio/wav")},
        )
        headers = {"Content-Type": form.headers["Content-Type"]}
        _, answer = await self.service.post(self.connections, path, headers, form.read())
        with suppress(ValueError, RecursionError):
            match json.loads(answer):
                case {"text": str(text)}:
                    return text.strip()
        raise self.service.refusal(200, answer.decode(errors="replace"))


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
