"""Open an ONNX model so that it shares a small machine well."""

import os
from pathlib import Path
from typing import Any


def session(model: Path) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime  # type: ignore[import-untyped]

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1  # a second is slower once a core is busy
    options.log_severity_level = 4  # a run that is stopped on purpose would log an error
    options.add_session_config_entry("session.x64quantprecision", "1")  # or sums overflow without VNNI
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
