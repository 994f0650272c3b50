"""Put one sender's packets back in order."""

from collections.abc import Iterator

from sources.discord.voice.rtp import Packet

WAIT_S = 0.06  # for a missing packet
CAPACITY = 50
_MAX_MISORDER = 100  # further back than this, the sender has begun counting anew
_WRAP = 1 << 16


class JitterBuffer:
    """Packets that arrive in order are not delayed at all."""

    def __init__(self) -> None:
        self._next: int | None = None
        self._waiting: dict[int, tuple[float, Packet]] = {}  # by sequence, in order of arrival

    def wants(self, sequence: int) -> bool:
        """False for a duplicate, and for a packet that was given up on."""
        return sequence not in self._waiting and not -_MAX_MISORDER <= self._ahead(sequence) < 0

    def push(self, packet: Packet, now: float) -> None:
        """Take a packet that it wants."""
        if self._next is None or self._ahead(packet.sequence) < 0:
            self._next = packet.sequence
            self._waiting.clear()
        self._waiting[packet.sequence] = (now, packet)

    def release(self, now: float) -> Iterator[tuple[int, Packet]]:
        """Each packet that is due, with how many were lost just before it."""
        while self._waiting:
            first = min(self._waiting, key=self._ahead)
            lost = self._ahead(first)
            since, _ = next(iter(self._waiting.values()))
            if lost and now - since < WAIT_S and len(self._waiting) < CAPACITY:
                return
            self._next = (first + 1) % _WRAP
            yield lost, self._waiting.pop(first)[1]

    def _ahead(self, sequence: int) -> int:
        return 0 if self._next is None else (sequence - self._next + _WRAP // 2) % _WRAP - _WRAP // 2
