"""Find Whisper in the user's cache. A process of its own puts it there, since that can be stopped at any time."""

import json
import shutil
import sys
from contextlib import suppress
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from operators.errors import ModelError
from sources.llm.weights import download
from sources.workers import start_worker


async def whisper_folder(size: str) -> Path:
    target = user_cache_path("familiar-flow", appauthor=False) / f"whisper-{size}-int8"
    if target.exists():
        return target
    worker = await start_worker(__name__, f"openai/whisper-{size}", target)
    try:
        said, _ = await worker.communicate()
    finally:
        with suppress(ProcessLookupError):
            worker.terminate()
        await worker.wait()
    if not target.exists():
        fault = said.decode(errors="replace").strip() or "Whisper could not be converted."
        raise ModelError(f"{fault} Check the network, the free disk space, and transcriber_model in [voice].")
    return target


def _convert(repo: str, folder: Path) -> None:
    from safetensors.numpy import load_file

    from sources.voice.hearing import graphs

    shape, generation = (
        json.loads(download(repo, f"{name}.json").read_bytes()) for name in ("config", "generation_config")
    )
    tensors = load_file(download(repo, "model.safetensors"))
    symbols = [token for token in generation["suppress_tokens"] if token < shape["eos_token_id"]]
    folder.mkdir(exist_ok=True)
    (folder / "encoder.onnx").write_bytes(graphs.encoder(tensors, shape).SerializeToString())
    (folder / "decoder.onnx").write_bytes(graphs.decoder(tensors, shape, symbols).SerializeToString())
    for file in ("config.json", "tokenizer.json"):
        shutil.copyfile(download(repo, file), folder / file)


def _install(repo: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{target}.lock"):
        if not target.exists():
            unfinished = Path(f"{target}.part")
            _convert(repo, unfinished)
            unfinished.replace(target)


if __name__ == "__main__":
    try:
        _install(sys.argv[1], Path(sys.argv[2]))
    except (ModelError, OSError) as error:
        print(error)
