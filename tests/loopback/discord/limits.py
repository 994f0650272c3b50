"""Discord's rate limits: 50 requests a second in all, and the commonly seen 5 in 5 s for a route in a channel."""

import math
import time
from collections import defaultdict
from dataclasses import dataclass

from tests.loopback.discord.faults import respond


@dataclass
class Window:
    size: int
    seconds: float
    used: int = 0
    ends: float = -math.inf

    def admits(self):
        if (now := time.monotonic()) >= self.ends:
            self.used, self.ends = 0, now + self.seconds
        self.used += 1
        return self.used <= self.size

    @property
    def left_s(self):
        return math.ceil(max(0, self.ends - time.monotonic()) * 1000) / 1000


class Limits:
    def __init__(self):
        self.refused = []  # the calls that got a 429
        self._all = Window(50, 1)
        self._buckets = defaultdict(lambda: Window(5, 5))

    def apply(self, call, answer):
        if "token" in call.path:
            return answer()
        if not self._all.admits():
            return self._refuse(call, self._all, "global")
        bucket = self._buckets[call.action, call.path.get("channel")]
        response = answer() if bucket.admits() else self._refuse(call, bucket, "user")
        told = {
            "Bucket": call.action,
            "Limit": bucket.size,
            "Remaining": max(0, bucket.size - bucket.used),
            "Reset": time.time() + bucket.left_s,
            "Reset-After": bucket.left_s,
        }
        response.headers.update({f"X-RateLimit-{name}": str(value) for name, value in told.items()})
        return response

    def _refuse(self, call, window, scope):
        self.refused.append(call)
        body = {
            "message": "You are being rate limited.",
            "retry_after": window.left_s,
            "global": scope == "global",
        }
        return respond(body, 429, {"X-RateLimit-Scope": scope, "Retry-After": str(math.ceil(window.left_s))})
