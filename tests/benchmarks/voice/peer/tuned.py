"""Pipecat's Whisper and Piper services, given the familiar's Whisper and its options for Piper."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnxruntime
from pipecat.services.piper.tts import PiperTTSService
from pipecat.services.whisper.stt import WhisperSTTService

from sources.voice.hearing.whisper import Whisper


class OurWhisper(Whisper):
    """The familiar's own engine, behind faster-whisper's interface."""

    def transcribe(self, samples: np.ndarray, **_: object) -> tuple[list[SimpleNamespace], None]:
        text = super().transcribe(samples, (), (), onnxruntime.RunOptions()).reading.text
        return [SimpleNamespace(text=text, no_speech_prob=0)], None


class TunedWhisper(WhisperSTTService):
    def _load(self) -> None:
        self._model = OurWhisper(Path(self._settings.model), "en")


class TunedPiper(PiperTTSService):
    """One thread that does not spin."""

    def __init__(self, *, download_dir: Path, settings: PiperTTSService.Settings) -> None:
        super().__init__(download_dir=download_dir, settings=settings)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        self._voice.session = onnxruntime.InferenceSession(
            download_dir / f"{settings.voice}.onnx", options, providers=["CPUExecutionProvider"]
        )
