"""From datagrams to audio, without a socket: packet shapes, reordering, loss, and garbage."""

from collections import Counter

import numpy as np
import pytest
from discord import opus
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from nacl.secret import Aead

from operators.voice.hearing import HEARING_RATE
from sources.discord.voice.jitter import CAPACITY, JitterBuffer
from sources.discord.voice.libraries import load_opus
from sources.discord.voice.receiver import Receiver
from sources.discord.voice.rtp import Packet, open_packet
from tests.loopback.discord.speaker import SAMPLES, SILENCE, frames, pitch, seal, tone

KEY, SSRC, ANN = bytes(range(32)), 7, 42
FRAME_BYTES = 2 * HEARING_RATE // 50
MARKER = b"\xfa\xfa"
repeatable = settings(derandomize=True, database=None, deadline=None, max_examples=150)


def encoded(pcm):
    load_opus()
    encoder = opus.Encoder(bitrate=64)
    return [encoder.encode(np.frombuffer(mono, "<i2").repeat(2).tobytes(), SAMPLES) for mono in frames(pcm)]


@pytest.fixture(scope="module")
def speech():
    return encoded(tone(400, 0.4))


class Ear:
    """A receiver in a group whose keys open nothing."""

    def __init__(self, *, is_end_to_end=False, named=True):
        load_opus()
        self.is_end_to_end = is_end_to_end
        self.heard, self.counts = [], Counter()
        self.receiver = Receiver(self, lambda _, pcm: self.heard.append(pcm), self.counts)
        self.receiver.transport = Aead(KEY)
        if named:
            self.receiver.name(SSRC, ANN, 0)

    def others(self):
        return {ANN}

    def decrypt(self, user_id, frame):
        return None

    def get(self, sequence, frame, *, tick=None, now=0):
        timestamp = SAMPLES * (sequence if tick is None else tick)
        self.receiver.receive(seal(KEY, SSRC, sequence, timestamp, frame), now)

    def get_all(self, speech, order, *, first=0):
        for index in order:
            self.get(first + index, speech[index])
        return self.heard


@seed(1)
@repeatable
@given(
    st.builds(
        Packet, st.integers(0, 2**32 - 1), st.integers(0, 65_535), st.integers(0, 2**32 - 1), st.binary()
    ),
    st.fixed_dictionaries(
        {
            "kind": st.sampled_from([120, 248]),
            "sources": st.integers(0, 15),
            "extension_words": st.none() | st.integers(0, 9),
            "padding": st.integers(0, 255),
        }
    ),
    st.integers(0),
)
def test_every_shape_of_packet_opens_and_no_damaged_one_does(packet, shape, place):
    datagram = seal(KEY, packet.ssrc, packet.sequence, packet.timestamp, packet.frame, **shape)
    flipped = bytearray(datagram)
    flipped[place % len(datagram)] ^= 1 << place % 8

    assert open_packet(datagram, Aead(KEY)) == packet
    assert isinstance(open_packet(bytes(flipped), Aead(KEY)), str)
    assert isinstance(open_packet(datagram[: place % len(datagram)], Aead(KEY)), str)


@seed(2)
@repeatable
@given(
    st.lists(
        st.binary()
        | st.binary().map(b"\x90\x78".__add__)
        | st.builds(
            seal, st.just(KEY), st.integers(6, 8), st.integers(-9, 9), st.integers(0, 9000), st.binary()
        )
    )
)
def test_garbage_never_stops_the_receiver(speech, datagrams):
    ear = Ear()
    for index, datagram in enumerate(datagrams):
        ear.receiver.receive(datagram, index / 50)
    ear.receiver.flush(60)
    ear.heard.clear()

    ear.get_all(speech, range(5), first=60_000)
    ear.receiver.flush(120)
    assert len(ear.heard) == 5
    assert ear.counts["received"] == len(datagrams) + 5


@seed(3)
@repeatable
@given(st.integers(0, 65_535), st.permutations([*range(1, 12), 3, 3, 8]))
def test_reordered_and_repeated_packets_sound_as_if_sent_in_order(speech, first, order):
    ear = Ear()

    assert ear.get_all(speech, [0, *order], first=first) == Ear().get_all(speech, range(12))
    assert ear.counts["late_or_duplicate"] == 3


def test_audio_comes_at_the_ears_rate_without_aliasing(speech):
    def loudness(pcm):
        return np.frombuffer(b"".join(pcm[5:]), "<i2").std()

    heard, too_high = (Ear().get_all(each, range(20)) for each in (speech, encoded(tone(11_000, 0.4))))

    assert {len(pcm) for pcm in heard} == {FRAME_BYTES}
    assert pitch(b"".join(heard), HEARING_RATE) == 400
    assert loudness(too_high) < loudness(heard) / 100


@pytest.mark.parametrize(
    ("sequence", "tick", "concealed"),
    [(3, 3, 2), (10, 10, 5), (4, 2, 1), (3, 500, 0)],
    ids=["two lost", "nine lost", "mostly padding lost", "across a pause"],
)
def test_a_gap_is_waited_for_and_then_concealed(speech, sequence, tick, concealed):
    ear = Ear()
    ear.get(0, speech[0])
    ear.get(sequence, speech[sequence], tick=tick)
    ear.receiver.flush(0.05)
    assert len(ear.heard) == 1

    ear.receiver.flush(0.07)
    ear.get(1, speech[1])

    assert [len(pcm) for pcm in ear.heard] == [FRAME_BYTES] * (2 + concealed)
    assert (ear.counts["lost"], ear.counts["late_or_duplicate"]) == (sequence - 1, 1)


def test_padding_and_silence_keep_the_sequence_going_and_make_no_sound(speech):
    ear = Ear()
    for sequence, frame in enumerate([speech[0], b"", b"", SILENCE, speech[1]]):
        ear.get(sequence, frame)

    assert (len(ear.heard), ear.counts["lost"]) == (2, 0)


def test_an_encrypted_call_accepts_no_plaintext_but_silence_and_decodes_no_ciphertext(speech):
    ear = Ear(is_end_to_end=True)
    for sequence, frame in enumerate([SILENCE, speech[0], speech[1] + MARKER]):
        ear.get(sequence, frame)
    ear.receiver.flush(1)

    assert not ear.heard
    assert +ear.counts == {"received": 3, "silence": 1, "unencrypted": 1, "undecryptable": 1}


def test_audio_waits_a_second_for_its_senders_name(speech):
    ear = Ear(named=False)
    for index, now in enumerate([0, 0.9, 1.0, 1.1]):
        ear.get(index, speech[index], now=now)

    ear.receiver.name(SSRC, ANN, 1.2)

    assert ear.heard == Ear().get_all(speech, [1, 2, 3])
    assert ear.counts["unknown_sender"] == 1


def test_only_lasting_failures_are_deafness(speech):
    ear = Ear()
    ear.get(0, MARKER, now=0)
    ear.get(1, MARKER, now=10)
    assert ear.receiver.deaf_s == 0

    for sequence in range(2, 60):
        ear.get(sequence, MARKER, now=11)
    assert ear.receiver.deaf_s == 11

    ear.get(60, speech[0], now=11)
    assert ear.receiver.deaf_s == 0


def test_a_full_buffer_stops_waiting():
    jitter = JitterBuffer()
    released = []
    for sequence in [0, *range(2, CAPACITY + 2)]:
        jitter.push(Packet(SSRC, sequence, 0, b""), 0)
        released += [lost for lost, _ in jitter.release(0)]

    assert released == [0, 1, *[0] * (CAPACITY - 1)]
