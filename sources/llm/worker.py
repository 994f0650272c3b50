"""The child process that fetches one GGUF and serves it with llama.cpp on a loopback port.

Neither a download nor llama.cpp can be interrupted from another thread, but a process can always be
stopped. It writes one JSON line to stdout, and lives until its stdin closes, so it never outlives its parent.
"""

import json
import os
import secrets
import signal
import sys
import threading
import time
from pathlib import Path
from typing import Any

from operators.errors import FamiliarError, ModelError
from sources.llm.weights import gguf_path

CONTEXT_TOKENS = 8192
CONTEXTS = 2  # one for replies, and one for every other slot
CLEANUP_S = 1


def main(name: str) -> None:
    parent = os.fdopen(os.dup(1), "w")
    _silence(1)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # unwinds, so a half-done download is deleted
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    key = secrets.token_urlsafe()
    try:
        path = gguf_path(name)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        server = _serve(path, key)
    except (FamiliarError, OSError) as error:
        print(json.dumps({"error": str(error), "kind": type(error).__name__}), file=parent, flush=True)
    else:
        print(json.dumps({"url": f"{server.listening_address}/v1", "key": key}), file=parent, flush=True)
        threading.Event().wait()


def _serve(path: Path, key: str) -> Any:
    _silence(2)
    try:
        import xllamacpp  # type: ignore[import-untyped]
    except ImportError as error:
        raise ModelError(f"llama.cpp does not run here ({error}). Set LLM_BASE_URL to a server.") from error

    params = xllamacpp.CommonParams()
    params.model.path = str(path)
    params.api_keys = [key]
    params.ui = params.endpoint_slots = False
    params.verbosity = 0
    params.enable_reasoning = 0
    params.default_template_kwargs = {"enable_thinking": "false"}
    params.n_parallel = CONTEXTS
    params.n_ctx = CONTEXT_TOKENS * CONTEXTS
    params.cache_idle_slots = False
    params.cache_ram_mib = 512
    params.n_batch = 128  # a cancelled prompt is noticed between batches
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise ModelError(
            f"llama.cpp could not load {path}. Is it a whole GGUF chat model that fits in memory?"
        ) from error


def _silence(descriptor: int) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)


def _stop_with_parent() -> None:
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(CLEANUP_S)
    os._exit(0)


if __name__ == "__main__":
    main(sys.argv[1])
