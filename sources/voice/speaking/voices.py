"""Finds a Piper voice's files, downloading them once if need be. This blocks."""

import re
from pathlib import Path

from operators.errors import SettingsError
from sources.llm.weights import DownloadError, download

DEFAULT_VOICE = "en_US-ljspeech-medium"
REPO = "rhasspy/piper-voices"
_NAME = re.compile(r"(([a-z]{2,3})_[A-Z]{2})-(\w+)-(x_low|low|medium|high)")
_ADVICE = (
    f"Set voice in [voice] to an .onnx file, or to a name like {DEFAULT_VOICE} from huggingface.co/{REPO}."
)


def voice_files(voice: str) -> tuple[Path, Path]:
    """The model and its configuration."""
    if name := _NAME.fullmatch(voice):
        locale, language, speaker, quality = name.groups()
        file = f"{language}/{locale}/{speaker}/{quality}/{voice}.onnx"
        try:
            return download(REPO, file), download(REPO, f"{file}.json")
        except DownloadError as error:
            raise DownloadError(f"{error} Check the network. {_ADVICE}") from error
    model = Path(voice).expanduser().absolute()
    config = Path(f"{model}.json")
    for path in (model, config):
        if not path.is_file():
            raise SettingsError(f"There is no voice file {path}. {_ADVICE}")
    return model, config
