"""A person in a call, on Discord's own libdave, so that the bot meets a second implementation of DAVE."""

import asyncio
import itertools
import struct
import time
from collections.abc import Callable, Iterator
from typing import Any

import dave
import numpy as np
from discord import opus
from nacl.secret import Aead

from tests.loopback.discord.mls import Member, Op
from tests.loopback.discord.world import User

SILENCE = b"\xf8\xff\xfe"
RATE = 48_000
SAMPLES = 960  # in a frame
_ssrcs = itertools.count(100)
_nonces = itertools.count()


def tone(hertz: float, seconds: float) -> bytes:
    return (
        (8000 * np.sin(2 * np.pi * hertz * np.arange(round(seconds * RATE)) / RATE)).astype("<i2").tobytes()
    )


def pitch(pcm: bytes, rate: int) -> int:
    """The strongest frequency, to the nearest 50 Hz."""
    samples = np.frombuffer(pcm, "<i2")
    return 50 * round(np.abs(np.fft.rfft(samples)).argmax() * rate / len(samples) / 50)


def frames(pcm: bytes) -> list[bytes]:
    size = 2 * SAMPLES
    return [pcm[start : start + size].ljust(size, b"\0") for start in range(0, len(pcm), size)]


def seal(
    key: bytes,
    ssrc: int,
    sequence: int,
    timestamp: int,
    frame: bytes,
    *,
    kind: int = 120,
    sources: int = 0,
    extension_words: int | None = 2,
    padding: int = 0,
) -> bytes:
    """An RTP packet as a voice server sends it."""
    flags = 0x80 | bool(padding) << 5 | (extension_words is not None) << 4 | sources
    header = struct.pack(">BBHII", flags, kind, sequence % 2**16, timestamp % 2**32, ssrc) + bytes(
        4 * sources
    )
    if extension_words is not None:
        header += struct.pack(">HH", 0xBEDE, extension_words)
    body = b"\x11" * 4 * (extension_words or 0) + frame + bytes([padding]) * padding
    nonce = next(_nonces).to_bytes(4)
    return header + Aead(key).encrypt(body, header, nonce + bytes(20)).ciphertext + nonce


class Speaker(Member):
    """`heard` holds the bot's frames as mono PCM, and `utterances` counts the runs of them that have ended."""

    def __init__(
        self, user: User, channel_id: int, bot: User, key: Callable[[], bytes], send: Callable[[bytes], None]
    ) -> None:
        super().__init__(user)
        self.ssrc = next(_ssrcs)
        self.encrypts = True
        self.heard: list[bytes] = []
        self.utterances = 0
        self.unreadable = 0
        self._channel_id, self._bot, self._key, self._send = channel_id, bot, key, send
        self._known = {str(user.id)}
        self._sequence, self._timestamp = 65_520, 2**32 - 9 * SAMPLES  # both soon wrap
        self.is_hearing = False
        self._encoder, self._decoder = opus.Encoder(bitrate=64), opus.Decoder()
        self._session, self._encryptor, self._decryptor = dave.Session(), dave.Encryptor(), dave.Decryptor()
        self._encryptor.assign_ssrc_to_codec(self.ssrc, dave.Codec.opus)

    def packet(self, frame: bytes, **shape: Any) -> bytes:
        """The next datagram of this person's stream."""
        self._sequence += 1
        self._timestamp += SAMPLES if frame else 0
        return seal(self._key(), self.ssrc, self._sequence, self._timestamp, frame, **shape)

    def packets(self, pcm: bytes) -> Iterator[bytes]:
        """Mono 48 kHz audio as datagrams, some of them padded."""
        for index, mono in enumerate(frames(pcm)):
            frame = self._encoder.encode(np.frombuffer(mono, "<i2").repeat(2).tobytes(), SAMPLES)
            if self.encrypts:
                frame = self._encryptor.encrypt(dave.MediaType.audio, self.ssrc, frame) or SILENCE
            yield self.packet(frame, padding=0 if index % 7 else 5)

    async def say(self, pcm: bytes) -> None:
        """Speak in real time, then fall silent as a client does."""
        due = time.monotonic()
        for datagram in itertools.chain(self.packets(pcm), (self.packet(SILENCE) for _ in range(5))):
            self._send(datagram)
            due += SAMPLES / RATE
            await asyncio.sleep(due - time.monotonic())

    def show_camera(self) -> None:
        """Send video, and the RTCP that comes with it."""
        for sequence in range(10):
            self._send(seal(self._key(), self.ssrc + 5000, sequence, 0, bytes(1000), kind=101))
        self._send(struct.pack(">BBHI", 0x80, 200, 6, self.ssrc) + bytes(40))

    def hear(self, frame: bytes) -> None:
        if frame == SILENCE:
            self.utterances += self.is_hearing
            self.is_hearing = False
        elif plain := self._decryptor.decrypt(dave.MediaType.audio, frame) if self.encrypts else frame:
            self.heard.append(np.frombuffer(self._decoder.decode(plain, fec=False), "<i2")[::2].tobytes())
            self.is_hearing = True
        else:
            self.unreadable += 1

    def tell(self, op: Op, body: Any) -> None:
        match op:
            case Op.CLIENTS_CONNECT:
                self._known.update(body["user_ids"])
            case Op.EXTERNAL_SENDER | Op.PREPARE_EPOCH:
                self._session.init(1, self._channel_id, str(self.user.id))
                if op is Op.EXTERNAL_SENDER:
                    self._session.set_external_sender(body)
                self.replies[Op.KEY_PACKAGE].put_nowait(self._session.get_marshalled_key_package())
            case Op.PROPOSALS:
                self.replies[Op.COMMIT_WELCOME].put_nowait(self._session.process_proposals(body, self._known))
            case Op.COMMIT:
                self._prepare(body, self._session.process_commit(body[2:]))
            case Op.WELCOME:
                self._prepare(body, self._session.process_welcome(body[2:], self._known))
            case Op.EXECUTE_TRANSITION:
                self._encryptor.set_key_ratchet(self._session.get_key_ratchet(str(self.user.id)))

    def _prepare(self, message: bytes, roster: object) -> None:
        assert isinstance(roster, dict), f"libdave refused the group's change: {roster}"
        if ratchet := self._session.get_key_ratchet(str(self._bot.id)):
            self._decryptor.transition_to_key_ratchet(ratchet)
        if int.from_bytes(message[:2]):
            self.replies[Op.TRANSITION_READY].put_nowait(None)
        else:
            self.tell(Op.EXECUTE_TRANSITION, {})
