"""From one connection's datagrams to each speaker's audio. It has no socket and no clock of its own."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Protocol

from nacl.secret import Aead

from sources.discord.voice.decoder import Decoder
from sources.discord.voice.jitter import JitterBuffer
from sources.discord.voice.rtp import SILENCE, Packet, open_packet

HOLD_S = 1.0  # for Discord to say whose packets these are
_MAX_HELD = 500
_MIN_FAILURES = 50
_DAVE_MARKER = b"\xfa\xfa"


class Group(Protocol):
    """The call's end-to-end encryption, as it is at this instant."""

    @property
    def is_end_to_end(self) -> bool: ...

    def others(self) -> set[int]: ...

    def decrypt(self, user_id: int, frame: bytes) -> bytes | None: ...


@dataclass(frozen=True, slots=True)
class _Stream:
    user_id: int
    decoder: Decoder
    jitter: JitterBuffer = field(default_factory=JitterBuffer)


class Receiver:
    """Whatever it cannot use, it counts by reason. No datagram makes it raise."""

    def __init__(self, group: Group, hear: Callable[[int, bytes], None], counts: Counter[str]) -> None:
        self.transport = Aead(bytes(Aead.KEY_SIZE))  # replaced when Discord sends the key
        self._group = group
        self._hear = hear
        self._counts = counts
        self._streams: dict[int, _Stream] = {}  # by SSRC, one for each user
        self._held: deque[tuple[float, Packet]] = deque()
        self._failures = 0  # since a frame was last read
        self._first_failure = self._last_failure = 0.0

    @property
    def deaf_s(self) -> float:
        """For how long speech has been arriving without any of it being readable."""
        return self._last_failure - self._first_failure if self._failures >= _MIN_FAILURES else 0.0

    def name(self, ssrc: int, user_id: int, now: float) -> None:
        if ssrc in self._streams and self._streams[ssrc].user_id == user_id:
            return
        self.forget(user_id)
        self._streams[ssrc] = _Stream(user_id, Decoder(self._counts))
        for held in [each for each in self._held if each[1].ssrc == ssrc]:
            self._held.remove(held)
            self._accept(held[1], now)

    def forget(self, user_id: int) -> None:
        self._streams = {ssrc: each for ssrc, each in self._streams.items() if each.user_id != user_id}

    def receive(self, datagram: bytes, now: float) -> None:
        self._counts["received"] += 1
        match open_packet(datagram, self.transport):
            case Packet() as packet if packet.ssrc in self._streams:
                self._accept(packet, now)
            case Packet() as packet:
                self._identify(packet, now)
            case "wrong_transport_key" as reason:
                self._fail(reason, now)
            case reason:
                self._counts[reason] += 1

    def flush(self, now: float) -> None:
        """Stop waiting for what is overdue. Call it about once a frame."""
        while self._held and (now - self._held[0][0] > HOLD_S or len(self._held) > _MAX_HELD):
            self._held.popleft()
            self._counts["unknown_sender"] += 1
        for stream in self._streams.values():
            self._release(stream, now)

    def _identify(self, packet: Packet, now: float) -> None:
        """Only its sender's key opens a frame, so an encrypted one need not wait for a name."""
        if packet.frame.endswith(_DAVE_MARKER):
            for user_id in self._group.others() - {each.user_id for each in self._streams.values()}:
                if frame := self._group.decrypt(user_id, packet.frame):
                    self._counts["named_by_key"] += 1
                    self._streams[packet.ssrc] = _Stream(user_id, Decoder(self._counts))
                    self._push(replace(packet, frame=frame), now)
                    return
            self._note_failure(now)
        self._held.append((now, packet))
        self.flush(now)

    def _accept(self, packet: Packet, now: float) -> None:
        stream = self._streams[packet.ssrc]
        if not stream.jitter.wants(packet.sequence):
            self._counts["late_or_duplicate"] += 1
        elif packet.frame in (b"", SILENCE):
            self._counts["silence" if packet.frame else "padding"] += 1
            self._push(packet, now)
        elif packet.frame.endswith(_DAVE_MARKER):
            if frame := self._group.decrypt(stream.user_id, packet.frame):
                self._push(replace(packet, frame=frame), now)
            else:
                self._fail("undecryptable", now)
        elif self._group.is_end_to_end:
            self._fail("unencrypted", now)
        else:
            self._push(packet, now)

    def _push(self, packet: Packet, now: float) -> None:
        if packet.frame not in (b"", SILENCE):
            self._counts["speech"] += 1
            self._failures = 0
        stream = self._streams[packet.ssrc]
        stream.jitter.push(packet, now)
        self._release(stream, now)

    def _release(self, stream: _Stream, now: float) -> None:
        for lost, packet in stream.jitter.release(now):
            self._counts["lost"] += lost
            for pcm in stream.decoder.decode(lost, packet):
                self._hear(stream.user_id, pcm)

    def _fail(self, reason: str, now: float) -> None:
        self._counts[reason] += 1
        self._note_failure(now)

    def _note_failure(self, now: float) -> None:
        if not self._failures:
            self._first_failure = now
        self._failures += 1
        self._last_failure = now
