"""Open the datagrams of a call: RTP under Discord's transport encryption."""

import struct
from dataclasses import dataclass
from typing import Literal, TypeAlias

from nacl.exceptions import CryptoError
from nacl.secret import Aead

SILENCE = b"\xf8\xff\xfe"  # an Opus frame that is never end-to-end encrypted

_HEADER = struct.Struct(">BBHII")
_OPUS_TYPE = 120
_RTCP_TYPES = range(192, 224)
_NONCE_BYTES = 4

Refusal: TypeAlias = Literal["malformed", "rtcp", "not_audio", "wrong_transport_key"]


@dataclass(frozen=True, slots=True)
class Packet:
    ssrc: int
    sequence: int
    timestamp: int  # in samples at 48 kHz
    frame: bytes  # empty if the packet was only padding


def open_packet(datagram: bytes, transport: Aead) -> Packet | Refusal:
    """The audio packet in a datagram, or why there is none. No input raises."""
    if len(datagram) < 2 or datagram[0] >> 6 != 2:
        return "malformed"
    if datagram[1] in _RTCP_TYPES:
        return "rtcp"
    if datagram[1] & 0x7F != _OPUS_TYPE:
        return "not_audio"

    padded, extended, sources = datagram[0] & 0x20, datagram[0] & 0x10, datagram[0] & 0x0F
    clear = _HEADER.size + 4 * sources + (4 if extended else 0)  # an extension's body is encrypted
    header, sealed, nonce = datagram[:clear], datagram[clear:-_NONCE_BYTES], datagram[-_NONCE_BYTES:]
    if len(sealed) < Aead.MACBYTES:
        return "malformed"
    try:
        body = transport.decrypt(sealed, header, nonce.ljust(Aead.NONCE_SIZE, b"\0"))
    except CryptoError:
        return "wrong_transport_key"

    start = 4 * int.from_bytes(header[-2:]) if extended else 0
    end = len(body) - (int.from_bytes(body[-1:]) if padded else 0)
    if end < start:
        return "malformed"
    _, _, sequence, timestamp, ssrc = _HEADER.unpack_from(header)
    return Packet(ssrc, sequence, timestamp, body[start:end])
