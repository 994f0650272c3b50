"""Speech from Cartesia, over its event stream, which has word times."""

import asyncio
import json
from dataclasses import dataclass

import numpy as np
from pydantic import Base64Bytes, BaseModel, FiniteFloat

from operators.voice.speech import SPEECH_RATE, Speech
from sources.llm.connections import Connections
from sources.llm.sse import EventParser
from sources.voice.samples import samples_of
from sources.voice.service import SYNTHESISER, Service, Vendor
from sources.voice.speaking.alignment import word_ends
from sources.voice.speaking.audio import to_speech

CARTESIA = Vendor(SYNTHESISER, "https://api.cartesia.ai", "sonic-3.5", "CARTESIA_API_KEY")
_HEADERS = {"Content-Type": "application/json", "Cartesia-Version": "2026-08-14"}


class _Times(BaseModel):
    words: list[str] = []
    start: list[FiniteFloat] = []
    end: list[FiniteFloat] = []


class _Event(BaseModel):
    type: str
    data: Base64Bytes | None = None
    word_timestamps: _Times | None = None


@dataclass(frozen=True, slots=True)
class Cartesia:
    service: Service
    connections: Connections
    voice: str
    speed: float
    language: str

    async def synthesise(self, text: str) -> Speech:
        request = {
            "model_id": self.service.endpoint.model,
            "transcript": text,
            "voice": {"id": self.voice},
            "language": self.language.partition("-")[0],
            "output_format": {"container": "raw", "encoding": "pcm_s16le", "sample_rate": SPEECH_RATE},
            "add_timestamps": True,
            **({"generation_config": {"speed": self.speed}} if self.speed != 1 else {}),
        }
        _, stream = await self.service.post(
            self.connections, "/tts/sse", _HEADERS, json.dumps(request).encode()
        )
        try:
            return await asyncio.to_thread(self._read, text, stream)
        except ValueError:
            raise self.service.fault("sent an event that makes no sense") from None

    def _read(self, text: str, stream: bytes) -> Speech:
        events = []
        for data in EventParser().feed(stream):
            events.append(_Event.model_validate_json(data))
            if events[-1].type == "error":
                raise self.service.fault(
                    f"failed ({self.service.endpoint.quote(data)})", SYNTHESISER.request_keys
                )
        pcm = b"".join(event.data or b"" for event in events)
        if not pcm or events[-1].type != "done":
            raise self.service.fault("ended its stream before the clause's end")
        times = [event.word_timestamps for event in events if event.word_timestamps]
        return to_speech(text, samples_of(pcm), SPEECH_RATE, _word_ends_s(text, times))


def _word_ends_s(text: str, times: list[_Times]) -> list[float] | None:
    """Matched by letter, because the service may split, join or spell out the words that it was sent."""
    letters = ""
    ends_s: list[float] = []
    for part in times:
        for word, start_s, end_s in zip(part.words, part.start, part.end, strict=True):
            letters += (spelling := _spelling(word))
            ends_s += np.linspace(start_s, end_s, len(spelling) + 1)[1:].tolist()
    return word_ends([_spelling(word) for word in text.split()], letters, ends_s) if letters else None


def _spelling(word: str) -> str:
    return "".join(filter(str.isalnum, word.casefold())) + " "
