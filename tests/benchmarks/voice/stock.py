"""Whisper as it is published, for the peers and as the yardstick for word errors."""

from functools import partial
from pathlib import Path

from faster_whisper import WhisperModel
from platformdirs import user_cache_path

from sources.llm.weights import download
from tests.benchmarks.voice import audio
from tests.benchmarks.voice.convert import whisper_to_ctranslate2
from tests.benchmarks.voice.timeline import Utterance

MARGIN_S = 0.3  # around each clip


def whisper_folder() -> Path:
    folder = user_cache_path("familiar-flow", appauthor=False) / "benchmark-whisper-base-float16"
    if not (folder / "tokenizer.json").exists():
        whisper_to_ctranslate2(partial(download, "openai/whisper-base"), folder)
    return folder


def transcripts(recording: Path, utterances: list[Utterance]) -> list[str]:
    """faster-whisper with its default settings, told the language and given each utterance whole."""
    model = WhisperModel(str(whisper_folder()))
    samples = audio.read(recording)[0].astype("float32") / 2**15
    heard = []
    for each in utterances:
        first, last = (round(at * audio.RATE) for at in (each.start_s - MARGIN_S, each.end_s + MARGIN_S))
        segments, _ = model.transcribe(samples[first:last], language="en")
        heard += [segment.text for segment in segments]
    return heard
