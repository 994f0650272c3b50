"""Wait for a condition instead of sleeping for a guess."""

import asyncio
import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

PATIENCE_S = 20.0


async def until(condition: Callable[[], T | None], timeout_s: float = PATIENCE_S) -> T:
    """Return the condition's first truthy value, or fail quoting its source."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Still false after {timeout_s:g} s: {inspect.getsource(condition).strip()}")
        await asyncio.sleep(0.005)
    return value
