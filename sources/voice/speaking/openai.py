"""Speech from any server with OpenAI's `/audio/speech`. It tells no word times, so they are estimated."""

import asyncio
import json
import re
from dataclasses import dataclass

from operators.voice.speech import Speech
from sources.llm.connections import Connections
from sources.voice.samples import samples_of
from sources.voice.service import SYNTHESISER, Service, Vendor
from sources.voice.speaking.audio import to_speech

OPENAI = Vendor(SYNTHESISER, "https://api.openai.com/v1", "gpt-4o-mini-tts", "OPENAI_API_KEY")
DEFAULT_VOICE = "alloy"
DEFAULT_RATE = 24_000
_HEADERS = {"Content-Type": "application/json"}
_RATE = re.compile(r"rate=([1-9]\d{2,3}0)\b")
_OTHER_TYPE = re.compile(r"json|text/|mpeg|mp3|ogg|opus|flac|aac")


@dataclass(frozen=True, slots=True)
class OpenAiSpeech:
    service: Service
    connections: Connections
    voice: str | None
    speed: float

    async def synthesise(self, text: str) -> Speech:
        request = {
            "model": self.service.endpoint.model,
            "voice": self.voice or DEFAULT_VOICE,
            "input": text,
            "response_format": "pcm",
            **({"speed": self.speed} if self.speed != 1 else {}),
        }
        kind, pcm = await self.service.post(
            self.connections, "/audio/speech", _HEADERS, json.dumps(request).encode()
        )
        if not pcm or _OTHER_TYPE.search(kind) or pcm.startswith((b"RIFF", b"OggS", b"ID3")):
            raise self.service.fault("sent no raw PCM audio")
        rate = int(stated[1]) if (stated := _RATE.search(kind)) else DEFAULT_RATE
        return await asyncio.to_thread(lambda: to_speech(text, samples_of(pcm), rate))
