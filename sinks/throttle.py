"""Share Discord's limit on a bot's requests fairly. discord.py keeps to each channel's own limit, but not to this."""

import asyncio
import math
from collections import deque

import aiohttp

REQUESTS = 50  # in a second
WINDOW_S = 1.05  # with a margin, since requests arrive unevenly
SPARE = REQUESTS // 2  # the most of them that may go to what is only a courtesy


class Throttle:
    """Holds nothing back until Discord first says so, as some bots are allowed more. Then first come, first served."""

    def __init__(self) -> None:
        self._is_limited = False
        self._starts = deque(
            [-math.inf] * REQUESTS, maxlen=REQUESTS
        )  # of the last requests; some may be to come
        self.trace = aiohttp.TraceConfig()  # sees every attempt, discord.py's own retries too
        self.trace.on_request_start.append(self._wait)
        self.trace.on_request_end.append(self._note)

    def has_spare(self, begun: int) -> bool:
        """Whether a courtesy would delay no message, with so many others about to be requested."""
        return begun < SPARE and self._starts[begun - SPARE] + WINDOW_S < asyncio.get_running_loop().time()

    async def _wait(self, _: object, __: object, request: aiohttp.TraceRequestStartParams) -> None:
        if "Authorization" not in request.headers:  # answers to commands, and downloads, do not count
            return
        now = asyncio.get_running_loop().time()
        self._starts.append(start := max(now, self._starts[0] + WINDOW_S) if self._is_limited else now)
        if start > now:
            await asyncio.sleep(start - now)

    async def _note(self, _: object, __: object, request: aiohttp.TraceRequestEndParams) -> None:
        self._is_limited |= request.response.headers.get("X-RateLimit-Scope") == "global"
