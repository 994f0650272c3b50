"""Test speech, in a real voice that is not the familiar's."""

from functools import cache

from sources.voice.speaking.audio import audible, to_pcm
from sources.voice.speaking.piper import Piper
from sources.voice.speaking.voices import voice_files

VOICE = "en_US-john-medium"


@cache
def spoken(text: str, rate: int = 16000) -> bytes:
    """Mono 16-bit PCM with no silence at either end, the same each time."""
    samples, _ = _piper().render(text)
    return to_pcm(samples[audible(samples, _piper().rate)], _piper().rate, rate)


@cache
def _piper() -> Piper:
    return Piper(*voice_files(VOICE), noise=False)
