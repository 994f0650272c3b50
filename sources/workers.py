"""Start one of our modules as a process of its own, for work that would hold up the loop."""

import asyncio
import os
import subprocess
import sys

_QUIET = {"HF_HUB_VERBOSITY": "error", "HF_HUB_DISABLE_TELEMETRY": "1", "ORT_DISABLE_TELEMETRY": "1"}


async def start_worker(module: str, *arguments: str | os.PathLike[str]) -> asyncio.subprocess.Process:
    """Its stdin and stdout are pipes. Ctrl-C does not reach it, so that the parent can stop things in order."""
    return await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", module, *arguments),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env={**_QUIET, **os.environ},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
    )
