"""The embedding model. It runs in a worker process, so that neither its download nor its loading holds the loop.

The worker prints a line when it is ready: an empty one, or why it is not. Then it answers each line of JSON,
a text, with the bytes of a vector.
"""

import asyncio
import json
import logging
import sys
from collections import deque
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import regex

from operators.memory.embedder import DIMENSIONS, Vector
from sources.workers import start_worker

REPO = "Xenova/all-MiniLM-L6-v2"
MAX_TOKENS = 256
RETRY_S = 600

log = logging.getLogger("familiar")


class LocalEmbedder:
    model = REPO

    def __init__(self) -> None:
        self._settled = asyncio.Event()
        self._requests: asyncio.StreamWriter | None = None
        self._answers: deque[asyncio.Future[Vector | None]] = deque()

    async def settled(self) -> None:
        await self._settled.wait()

    async def embed(self, text: str) -> Vector | None:
        if not self._requests:
            return None
        answer: asyncio.Future[Vector | None] = asyncio.get_running_loop().create_future()
        self._answers.append(answer)
        self._requests.write(f"{json.dumps(text)}\n".encode())
        return await answer

    async def serve(self) -> None:
        """Keep a worker running until cancelled."""
        while True:
            try:
                fault = await self._run_worker()
            except OSError as error:
                fault = f"The embedding model could not be started ({error})."
            log.warning("%s Searching memory by keyword alone.", fault)
            self._settled.set()
            await asyncio.sleep(RETRY_S)

    async def _run_worker(self) -> str:
        """Return why it ended."""
        worker = await start_worker(__name__)
        assert worker.stdout
        try:
            if fault := (await worker.stdout.readuntil()).strip():
                return fault.decode(errors="replace")
            self._requests = worker.stdin
            self._settled.set()
            while True:
                self._answer(np.frombuffer(await worker.stdout.readexactly(DIMENSIONS), np.int8))
        except asyncio.IncompleteReadError:
            return "The embedding model stopped."
        finally:
            self._requests = None
            while self._answers:
                self._answer(None)
            if not worker.stdout.at_eof():
                with suppress(ProcessLookupError):
                    worker.terminate()
            await worker.wait()

    def _answer(self, vector: Vector | None) -> None:
        if not (answer := self._answers.popleft()).cancelled():
            answer.set_result(vector)


def load_model() -> Callable[[str], Vector]:
    from sources.llm.weights import download

    vocabulary, weights = (download(REPO, file) for file in ("tokenizer.json", "onnx/model_quantized.onnx"))

    import onnxruntime  # type: ignore[import-untyped]
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(vocabulary))
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(weights, options, providers=["CPUExecutionProvider"])

    def embed(text: str) -> Vector:
        # To this model, all texts in another script look alike.
        if 2 * len(regex.findall(r"\p{Latin}", text)) <= len(regex.findall(r"\p{L}", text)):
            return np.zeros(DIMENSIONS, np.int8)
        ids = np.array([tokenizer.encode(text.encode(errors="replace").decode()).ids], np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        return np.asarray(np.rint(mean * 127 / np.abs(mean).max()), np.int8)

    return embed


def _work() -> None:
    try:
        embed = load_model()
    except Exception as error:  # the hub's, the runtime's and the tokenizer's errors share no base
        print(*str(error).split() or [repr(error)], flush=True)
        return
    print(flush=True)
    for request in sys.stdin:
        sys.stdout.buffer.write(embed(json.loads(request)).tobytes())
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    with suppress(BrokenPipeError):
        _work()
