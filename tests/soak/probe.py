"""An extension that prints, on SIGUSR1, what its process holds. It knows the libraries, and none of our code."""

import asyncio
import gc
import json
import signal
import threading
from collections import Counter
from contextlib import suppress
from pathlib import Path

import aiohttp
from discord.voice_state import SocketReader
from reactivex.abc import ObserverBase

WAITS = (
    "Event.wait",
    "ClientWebSocketResponse.receive",
)  # `wait_for` makes these, for a task that is counted


def install(_events: object) -> None:
    asyncio.get_running_loop().add_signal_handler(signal.SIGUSR1, lambda: print(_vitals(), flush=True))


def _vitals() -> str:
    gc.unfreeze()
    gc.collect()
    tasks = (task.get_coro().__qualname__ for task in asyncio.all_tasks())
    held = Counter(f"task {name}" for name in tasks if name not in WAITS)
    held.update(f"thread {each.name.partition(':')[0]}" for each in threading.enumerate() if _lasts(each))
    for descriptor in Path("/proc/self/fd").iterdir():
        with suppress(FileNotFoundError):
            held["sockets"] += str(descriptor.readlink()).startswith("socket:")
    for each in gc.get_objects():
        kind = type(each)
        if ObserverBase in kind.__mro__ and not hasattr(each, "observers"):  # a subject is no subscription
            held["subscriptions"] += not each.is_stopped
        elif kind is aiohttp.TCPConnector:  # an idle connection is its pool's to keep
            held["sockets"] -= sum(one.is_connected() for kept in each._conns.values() for one, _ in kept)
            held["pool slots"] += len(each._acquired)
        elif kind is asyncio.Lock:
            held["locks"] += each.locked()
    resident_kb = Path("/proc/self/status").read_text().partition("VmRSS:")[2].split()[0]
    return json.dumps({"held": held, "resident_mb": int(resident_kb) / 1024})


def _lasts(thread: threading.Thread) -> bool:
    """Not the loop's bounded pool, nor discord.py's that are due to end when they next wake."""
    is_stopped = isinstance(thread, SocketReader) and thread._end.is_set()
    return not (is_stopped or thread.name.startswith(("asyncio_", "keep-alive-handler")))
