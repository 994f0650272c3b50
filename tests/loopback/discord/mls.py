"""The voice server's part in DAVE: it proposes who is in the MLS group, and picks one member's commit."""

import asyncio
import itertools
import struct
from collections import defaultdict
from enum import IntEnum
from io import BytesIO
from typing import Any

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.loopback.discord.world import Json, User
from tests.loopback.waiting import PATIENCE_S


class Op(IntEnum):
    IDENTIFY = 0
    SELECT_PROTOCOL = 1
    READY = 2
    HEARTBEAT = 3
    DESCRIPTION = 4
    SPEAKING = 5
    HEARTBEAT_ACK = 6
    HELLO = 8
    CLIENTS_CONNECT = 11
    CLIENT_DISCONNECT = 13
    PREPARE_TRANSITION = 21
    EXECUTE_TRANSITION = 22
    TRANSITION_READY = 23
    PREPARE_EPOCH = 24
    EXTERNAL_SENDER = 25
    KEY_PACKAGE = 26
    PROPOSALS = 27
    COMMIT_WELCOME = 28
    COMMIT = 29
    WELCOME = 30
    INVALID_COMMIT = 31


class Member:
    """One client of the voice server, as the server sees it."""

    def __init__(self, user: User) -> None:
        self.user = user
        self.replies: dict[int, asyncio.Queue[Any]] = defaultdict(asyncio.Queue)

    def tell(self, op: Op, body: bytes | Json) -> None:
        """Each kind of client receives in its own way."""

    async def reply(self, op: int) -> Any:
        return await asyncio.wait_for(self.replies[op].get(), PATIENCE_S)


def vector(data: bytes) -> bytes:
    return (bytes([len(data)]) if len(data) < 64 else struct.pack(">H", 0x4000 | len(data))) + data


def split_commit(message: bytes) -> tuple[bytes, bytes]:
    """A commit, and the welcome that follows it. Only parsing the commit shows where it ends."""
    stream = BytesIO(message)

    def skip(*fields: int | None) -> None:
        """Each field has a fixed size, or is a vector."""
        for size in fields:
            if size is None:
                first = stream.read(1)[0]
                size = int.from_bytes(bytes([first & 0x3F]) + stream.read((1 << (first >> 6)) - 1))
            stream.read(size)

    skip(4, None, 13, None, 1, None)
    if stream.read(1)[0]:  # an update path
        skip(None, None, 2, *[None] * 6, 1, *[None] * 4)
    skip(None, None, None)
    return message[: stream.tell()], stream.read()


class Group:
    def __init__(self, channel_id: int) -> None:
        self.bot_commits = False  # whose commit wins
        self.spoils_commit = False  # for the bot, once
        self.members: list[Member] = []
        self._id = channel_id
        self._key = ec.generate_private_key(ec.SECP256R1())
        self._leaves: list[Member | None] = []
        self._epoch = 0
        self._transitions = itertools.count(1)

    @property
    def external_sender(self) -> bytes:
        point = self._key.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
        return vector(point) + b"\0\1" + vector(b"\0")

    async def add(self, newcomer: Member) -> None:
        present, self.members = self.members, [*self.members, newcomer]
        if len(present) == 1:
            await self._found()
        elif present:
            addition = await self._addition(newcomer)
            if None not in self._leaves:
                self._leaves.append(None)
            self._leaves[self._leaves.index(None)] = newcomer
            await self._commit(dict.fromkeys(present, addition), next(self._transitions))

    async def remove(self, leaver: Member) -> None:
        self.members.remove(leaver)
        if len(self.members) == 1:
            self.members[0].tell(Op.PREPARE_EPOCH, {"epoch": 1, "protocol_version": 1})
            self.members[0].tell(Op.PREPARE_TRANSITION, {"transition_id": 0, "protocol_version": 1})
        elif self.members:
            leaf = self._leaves.index(leaver)
            self._leaves[leaf] = None
            await self._commit(
                dict.fromkeys(self.members, struct.pack(">HI", 3, leaf)), next(self._transitions)
            )

    def propose_too_late(self, member: Member) -> None:
        member.tell(Op.PROPOSALS, self._proposals(struct.pack(">HI", 3, 0), self._epoch - 1))

    async def _found(self) -> None:
        first, second = self._leaves = sorted(self.members, key=self._rank)
        self._epoch = 0
        await self._commit({first: await self._addition(second), second: await self._addition(first)}, 0)

    async def _addition(self, member: Member) -> bytes:
        return b"\0\1" + await member.reply(Op.KEY_PACKAGE)

    async def _commit(self, proposals: dict[Member, bytes], transition: int) -> None:
        # Signed once for all, since a commit names a proposal by a hash that covers its signature.
        signed = {proposal: self._proposals(proposal, self._epoch) for proposal in proposals.values()}
        for member, proposal in proposals.items():
            member.tell(Op.PROPOSALS, signed[proposal])
        offers = {member: await member.reply(Op.COMMIT_WELCOME) for member in proposals}
        winner = min(offers, key=self._rank)
        commit, welcome = split_commit(offers[winner])
        self._epoch += 1
        victim = next((each for each in self.members if each.user.bot and self.spoils_commit), None)
        for member in self.members:
            was_in = member in proposals if transition else member is winner
            op, body = (Op.COMMIT, commit) if was_in else (Op.WELCOME, welcome)
            member.tell(op, struct.pack(">H", transition) + (body[:-9] if member is victim else body))
        if transition:
            able = [member for member in self.members if member is not victim]
            await asyncio.gather(*(member.reply(Op.TRANSITION_READY) for member in able))
            for member in able:
                member.tell(Op.EXECUTE_TRANSITION, {"transition_id": transition})
        if victim:
            self.spoils_commit = False
            await victim.reply(Op.INVALID_COMMIT)
            await self.remove(victim)
            await self.add(victim)

    def _rank(self, member: Member) -> bool:
        return member.user.bot != self.bot_commits

    def _proposals(self, proposal: bytes, epoch: int) -> bytes:
        signed = (
            b"\0\1\0\1" + vector(self._id.to_bytes(8)) + struct.pack(">QBIBB", epoch, 2, 0, 0, 2) + proposal
        )
        content = vector(b"MLS 1.0 FramedContentTBS") + vector(signed)
        return b"\0" + vector(signed + vector(self._key.sign(content, ec.ECDSA(hashes.SHA256()))))
