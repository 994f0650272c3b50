"""Open an ONNX model so that it shares a small machine well."""

import os
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np


def _runtime() -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    return import_module("onnxruntime")


def stoppable_run() -> Any:
    """Options for `run`. Any thread may set their `terminate`, which fails it at its next operator."""
    return _runtime().RunOptions()


def session(model: Path) -> Any:
    onnxruntime = _runtime()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # a second is slower once a core is busy
    options.log_severity_level = 4  # a run that is stopped on purpose would log an error
    # Without VNNI the quick 8-bit products overflow, and the exact ones take half as long again.
    has_vnni = "AVX512_ICL" in np.show_config("dicts").get("SIMD Extensions", {}).get("found", ())
    options.add_session_config_entry("session.x64quantprecision", "0" if has_vnni else "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
