"""Open an ONNX model so that it shares a small machine well."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

_FATAL = 4  # a log level: a run that is stopped on purpose would log an error


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_module("onnxruntime")


def stoppable_run() -> Any:
    """Options for `run`. Any thread may set their `terminate`, which fails it at its next operator."""
    run = _runtime().RunOptions()
    run.log_severity_level = _FATAL
    return run


def session(model: Path | bytes) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # a second is slower once a core is busy
    options.log_severity_level = _FATAL
    # Without VNNI the quick 8-bit products overflow, and the exact ones take half as long again.
    has_vnni = "AVX512_ICL" in np.show_config("dicts").get("SIMD Extensions", {}).get("found", ())
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni else "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
