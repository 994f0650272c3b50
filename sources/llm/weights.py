"""Find an embedded model's GGUF file, downloading it once if need be. All of this blocks."""

import re
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from operators.errors import ModelError, SettingsError

DEFAULT = "Qwen/Qwen2.5-1.5B-Instruct-GGUF/qwen2.5-1.5b-instruct-q4_k_m.gguf"
STARTER = "starter"
STARTER_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
_ON_THE_HUB = re.compile(r"(\w[\w.-]*/\w[\w.-]*)/(.+\.gguf)")


class DownloadError(ModelError):
    pass


def gguf_path(name: str) -> Path:
    """`name` is `starter`, a local file, or `owner/repo/file.gguf` on the Hugging Face hub."""
    if name == STARTER:
        return starter_path()
    if (local := Path(name).expanduser()).is_file():
        return local
    if on_the_hub := _ON_THE_HUB.fullmatch(name):
        return download(on_the_hub[1], on_the_hub[2])
    if name.endswith(".gguf"):
        raise SettingsError(f"There is no model file {local.absolute()}. Mend LLM_MODEL or the slot's model.")
    raise SettingsError(
        f"The model {name!r} needs a server: set LLM_BASE_URL. Without one, "
        "a model is starter, the path of a .gguf file, or owner/repo/file.gguf on the Hugging Face hub."
    )


def starter_path() -> Path:
    """The starter model's file in the user's cache. The first call downloads and converts it."""
    target = user_cache_path("familiar-flow", appauthor=False) / "SmolLM2-135M-Instruct-Q8_0.gguf"
    if target.exists():
        return target
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_suffix(".lock")):
        if not target.exists():
            from sources.llm.convert import smollm_to_gguf

            unfinished = target.with_suffix(".part")
            smollm_to_gguf(lambda file: download(STARTER_REPO, file), unfinished)
            unfinished.replace(target)
    return target


def download(repo: str, file: str) -> Path:
    import huggingface_hub as hub
    from huggingface_hub.constants import HF_HUB_ETAG_TIMEOUT
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        """Shows in a log file too, where the hub's own bar would leave minutes of silence."""

        def __init__(self, *args: Any, **options: Any) -> None:
            options |= {"disable": False, "mininterval": 0.1 if sys.stderr.isatty() else 5}
            super().__init__(*args, **options)  # type: ignore[no-untyped-call]

    try:
        if isinstance(cached := hub.try_to_load_from_cache(repo, file), str):
            return Path(cached)
        # With no network this fails at once, where the download would keep retrying.
        hub.get_hf_file_metadata(hub.hf_hub_url(repo, file), timeout=HF_HUB_ETAG_TIMEOUT)
        return Path(hub.hf_hub_download(repo, file, tqdm_class=Bar))
    except Exception as error:  # the hub's errors, its HTTP library's and the disk's share no base
        status = getattr(getattr(error, "response", None), "status_code", None)
        cause = f"HTTP {status}" if status else getattr(error, "strerror", None) or type(error).__name__
        raise DownloadError(f"{repo}/{file} could not be downloaded ({cause}).") from error
