"""A voice server on 127.0.0.1: a websocket over TLS, audio over UDP, and a DAVE group for each channel."""

import asyncio
import itertools
import secrets
import ssl
import struct
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self

from aiohttp import WSMsgType, web
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from discord import ChannelType
from nacl.secret import Aead

from sources.discord.voice.libraries import load_opus
from tests.loopback.discord.mls import Group, Member, Op
from tests.loopback.discord.server import DiscordServer
from tests.loopback.discord.speaker import Speaker
from tests.loopback.discord.world import Channel, Guild, Json, User
from tests.loopback.waiting import until

HOST = "127.0.0.1"
MODE = "aead_xchacha20_poly1305_rtpsize"
_PONG = -1
_ssrcs = itertools.count(1_000_000)


class Connection(Member):
    """One of the bot's voice websockets."""

    def __init__(self, bot: User, socket: web.WebSocketResponse, request: web.Request) -> None:
        super().__init__(bot)
        self.socket, self.request = socket, request
        self.ssrc, self.key = next(_ssrcs), secrets.token_bytes(32)
        self.address: tuple[str, int] | None = None
        self.is_ready = False
        self.answers_heartbeats = True
        self.keepalives = 0
        self._outgoing: asyncio.Queue[bytes | Json | None] = asyncio.Queue()
        self._sequence = itertools.count(1)

    def tell(self, op: Op, body: bytes | Json) -> None:
        sequence = next(self._sequence) % 2**16
        binary = isinstance(body, bytes)
        self._outgoing.put_nowait(
            struct.pack(">HB", sequence, op) + body if binary else {"op": op, "d": body, "seq": sequence}
        )

    async def caught_up(self) -> None:
        """The bot answers a ping only once it has handled all that came before."""
        self._outgoing.put_nowait(None)
        await self.reply(_PONG)

    async def write(self) -> None:
        with suppress(ConnectionError):
            while True:
                match await self._outgoing.get():
                    case None:
                        await self.socket.ping()
                    case bytes() as frame:
                        await self.socket.send_bytes(frame)
                    case frame:
                        await self.socket.send_json(frame)


class Call:
    """A voice channel, and what people do in it. Each act returns when the group has settled."""

    def __init__(self, server: "VoiceServer", channel: Channel, encrypted: bool) -> None:
        self.channel = channel
        self.group = Group(channel.id)
        self.encrypted = encrypted
        self.sender_comes_early = False
        self.refusal: int | None = None  # the close code for the bot's next attempts
        self.speakers: list[Speaker] = []
        self.connections: list[Connection] = []  # every one that the bot has made
        self.bot: Connection | None = None
        self._server = server
        self._unnamed: list[Speaker] = []
        self._changing = asyncio.Lock()

    @property
    def has_bot(self) -> bool:
        return self.channel.guild.in_voice.get(self._server.discord.bot) is self.channel

    async def connection(self, number: int = 1) -> Connection:
        """Wait until the bot's nth connection is in the group."""
        await until(lambda: len(self.connections) >= number and self.connections[number - 1].is_ready)
        return self.connections[number - 1]

    async def join(self, user: User, *, named: bool = True) -> Speaker:
        """Unless `named`, the bot is never told which stream is this person's."""
        speaker = Speaker(user, self.channel.id, self._server.discord.bot, self._key, self.send)
        speaker.encrypts = self.encrypted
        self._unnamed += [] if named else [speaker]
        self._server.place(self.channel.guild, user, self.channel)
        async with self._changing:
            self.speakers.append(speaker)
            speaker.tell(Op.EXTERNAL_SENDER, self.group.external_sender)
            await self._admit(speaker)
        return speaker

    async def leave(self, speaker: Speaker) -> None:
        self._server.place(self.channel.guild, speaker.user, None)
        async with self._changing:
            self.speakers.remove(speaker)
            await self._see_off(speaker)

    async def downgrade(self) -> None:
        """Go on without end-to-end encryption."""
        self.bot.tell(Op.PREPARE_TRANSITION, {"transition_id": 999, "protocol_version": 0})
        await self.bot.reply(Op.TRANSITION_READY)
        self.bot.tell(Op.EXECUTE_TRANSITION, {"transition_id": 999})
        await self.bot.caught_up()
        self.encrypted = False
        for speaker in self.speakers:
            speaker.encrypts = False

    async def drop(self, code: int | None = None) -> None:
        """Close the bot's websocket; without a code, cut the connection under it."""
        if code:
            await self.bot.socket.close(code=code)
        else:
            self.bot.request.transport.abort()

    async def move_bot(self, to: "Call | None") -> None:
        """As a moderator does. The socket closes before the gateway says why."""
        await self.drop(4014)
        self._server.place_bot(self.channel.guild, to.channel if to else None)

    def send(self, datagram: bytes) -> None:
        if self.bot and self.bot.address:
            self._server.udp.sendto(datagram, self.bot.address)

    async def welcome(self, bot: Connection) -> None:
        async with self._changing:
            self.bot = bot
            description = {
                "mode": MODE,
                "secret_key": list(bot.key),
                "dave_protocol_version": int(self.encrypted),
            }
            messages = [(Op.DESCRIPTION, description), (Op.EXTERNAL_SENDER, self.group.external_sender)]
            for op, body in reversed(messages) if self.sender_comes_early else messages:
                bot.tell(op, body)
            await self._admit(bot)
            bot.is_ready = True

    async def lose(self, bot: Connection) -> None:
        async with self._changing:
            if self.bot is bot:
                self.bot = None
            await self._see_off(bot)

    def _key(self) -> bytes:
        return self.bot.key if self.bot else bytes(32)

    def _everyone(self) -> list[Member]:
        return [*self.speakers, *filter(None, [self.bot])]

    async def _admit(self, newcomer: Member) -> None:
        for member in self._everyone():
            others = (
                [each for each in self._everyone() if each is not member]
                if member is newcomer
                else [newcomer]
            )
            member.tell(Op.CLIENTS_CONNECT, {"user_ids": [str(each.user.id) for each in others]})
            for each in others:
                if each not in self._unnamed:
                    member.tell(Op.SPEAKING, {"user_id": str(each.user.id), "ssrc": each.ssrc, "speaking": 1})
        if self.encrypted:
            await self.group.add(newcomer)
        if self.bot:
            await self.bot.caught_up()

    async def _see_off(self, leaver: Member) -> None:
        for member in self._everyone():
            member.tell(Op.CLIENT_DISCONNECT, {"user_id": str(leaver.user.id)})
        if self.encrypted and leaver in self.group.members:
            await self.group.remove(leaver)
        if self.bot:
            await self.bot.caught_up()


class VoiceServer(asyncio.DatagramProtocol):
    """`async with VoiceServer(discord, folder) as voice`. The bot must trust `voice.certificate`."""

    def __init__(self, discord: DiscordServer, folder: Path) -> None:
        load_opus()
        self.discord = discord
        self._calls: dict[str, Call] = {}  # by channel id, which is also how tokens begin
        self._pem = folder / "voice.pem"
        self.certificate = _certify(self._pem)
        discord.gateway.on_voice_state = self._on_voice_state

    async def __aenter__(self) -> Self:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(self._pem)
        app = web.Application()
        app.router.add_get("/", self._serve)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05)
        await self._runner.setup()
        await web.TCPSite(self._runner, HOST, 0, ssl_context=tls).start()
        self.udp, _ = await asyncio.get_running_loop().create_datagram_endpoint(lambda: self, (HOST, 0))
        return self

    async def __aexit__(self, *_: object) -> None:
        self.udp.close()
        await self._runner.cleanup()

    def add_call(self, guild: Guild | None = None, *, encrypted: bool = True) -> Call:
        channel = self.discord.add_channel(guild, name="Lounge", type=ChannelType.voice)
        call = self._calls[str(channel.id)] = Call(self, channel, encrypted)
        return call

    def place(self, guild: Guild, user: User, channel: Channel | None) -> None:
        was_in = guild.in_voice.pop(user, None)
        guild.in_voice |= {user: channel} if channel else {}
        gateway = self.discord.gateway
        if (was_in or channel) and gateway.session and gateway.session.intents.voice_states:
            gateway.dispatch("VOICE_STATE_UPDATE", guild.voice_state(user))

    def place_bot(self, guild: Guild, channel: Channel | None) -> None:
        self.place(guild, self.discord.bot, channel)
        if channel:
            token, endpoint = f"{channel.id}.{secrets.token_hex(4)}", f"{HOST}:{self._runner.addresses[0][1]}"
            server = {"guild_id": str(guild.id), "token": token, "endpoint": endpoint}
            self.discord.gateway.dispatch("VOICE_SERVER_UPDATE", server)

    def datagram_received(self, data: bytes, address: Any) -> None:
        for call in self._calls.values():
            for bot in call.connections[-1:]:
                if len(data) == 74 and data.startswith(struct.pack(">HHI", 1, 70, bot.ssrc)):
                    bot.address = address
                    self.udp.sendto(
                        struct.pack(">HHI64sH", 2, 70, bot.ssrc, HOST.encode(), address[1]), address
                    )
                elif address == bot.address and len(data) == 8:
                    bot.keepalives += 1
                elif address == bot.address and bot is call.bot:
                    frame = Aead(bot.key).decrypt(data[12:-4], data[:12], data[-4:] + bytes(20))
                    for speaker in call.speakers:
                        speaker.hear(frame)

    def _on_voice_state(self, wish: Json) -> None:
        guild = next(each for each in self.discord.guilds if each.id == int(wish["guild_id"]))
        self.place_bot(guild, self.discord.channels.get(int(wish["channel_id"] or 0)))

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(autoping=False)
        await socket.prepare(request)
        bot = Connection(self.discord.bot, socket, request)
        bot.tell(Op.HELLO, {"heartbeat_interval": 250})
        tasks, call = [asyncio.create_task(bot.write())], None
        try:
            async for frame in socket:
                if frame.type is WSMsgType.PONG:
                    bot.replies[_PONG].put_nowait(None)
                elif frame.type is WSMsgType.BINARY:
                    bot.replies[frame.data[0]].put_nowait(frame.data[1:])
                elif frame.type is WSMsgType.TEXT:
                    match frame.json():
                        case {"op": Op.IDENTIFY, "d": {"token": token}}:
                            call = self._calls[token.split(".")[0]]
                            call.connections.append(bot)
                            if call.refusal:
                                await socket.close(code=call.refusal)
                            port = self.udp.get_extra_info("sockname")[1]
                            bot.tell(Op.READY, {"ssrc": bot.ssrc, "ip": HOST, "port": port, "modes": [MODE]})
                        case {"op": Op.SELECT_PROTOCOL}:
                            tasks.append(asyncio.create_task(call.welcome(bot)))
                        case {"op": Op.HEARTBEAT, "d": beat} if bot.answers_heartbeats:
                            bot.tell(Op.HEARTBEAT_ACK, {"t": beat["t"]})
                        case {"op": Op.TRANSITION_READY | Op.INVALID_COMMIT as op, "d": body}:
                            bot.replies[op].put_nowait(body)
        finally:
            for task in tasks:
                task.cancel()
            if call:
                await call.lose(bot)
        return socket


def _certify(pem: Path) -> str:
    """Write a key and its self-signed certificate, and return the certificate."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, secrets.token_hex(8))])
    validity = (now - timedelta(days=1), now + timedelta(days=1))
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), *validity)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address(HOST))]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    private = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    pem.write_bytes(private + certificate)
    return certificate.decode()
