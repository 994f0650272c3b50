"""One speaker's Opus packets as audio for an ear, with short losses concealed."""

from collections import Counter
from collections.abc import Iterator

from discord import opus

from operators.voice.hearing import HEARING_RATE
from sources.discord.voice.rtp import SILENCE, Packet

MAX_CONCEALED = 5
_TICKS_PER_FRAME = 960


class _Opus(opus.Decoder):
    """libopus itself mixes down and band-limits, which costs less than decoding at the full rate."""

    SAMPLING_RATE = HEARING_RATE
    CHANNELS = 1
    SAMPLES_PER_FRAME = HEARING_RATE // 50


class Decoder:
    def __init__(self, counts: Counter[str]) -> None:
        self._counts = counts
        self._opus = _Opus()  # type: ignore[no-untyped-call]
        self._lost = 0  # since the last frame
        self._timestamp: int | None = None  # the last frame's, unless the speaker has paused

    def decode(self, lost: int, packet: Packet) -> Iterator[bytes]:
        """Stand-ins for what was lost before a packet, then its own audio. Silence gives nothing."""
        self._lost += lost
        if not packet.frame:
            return
        missing, self._lost = self._missing_before(packet), 0
        self._timestamp = None if packet.frame == SILENCE else packet.timestamp
        try:
            for remaining in reversed(range(missing)):
                # A packet carries a rough copy of the one before it.
                yield self._opus.decode(None if remaining else packet.frame, fec=not remaining)  # type: ignore[arg-type]
                self._counts["concealed"] += 1
            pcm = self._opus.decode(packet.frame, fec=False)
        except opus.OpusError:
            self._counts["bad_opus"] += 1
            return
        if packet.frame != SILENCE:
            yield pcm

    def _missing_before(self, packet: Packet) -> int:
        """Lost padding takes no time, and more time than the lost packets could fill is a pause."""
        if self._timestamp is None:
            return 0
        skipped = (packet.timestamp - self._timestamp) % (1 << 32) // _TICKS_PER_FRAME - 1
        return min(skipped, MAX_CONCEALED) if 0 < skipped <= self._lost else 0
