"""One connection to a voice server. Every use of discord.py's undocumented voice names is here.

discord.py does the handshakes and encrypts playback. Its reconnecting can stall or die unnoticed, so a link
never reconnects: it only records what happened, and the call makes a new one.
"""

import asyncio
import logging
import threading
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any

import davey
import discord
from discord.gateway import DiscordVoiceWebSocket as Socket
from discord.voice_state import VoiceConnectionState
from nacl.secret import Aead

from sources.discord.voice.receiver import Receiver

HANG_UP_S = 1.0
_MAX_BACKLOG = 2000  # datagrams waiting for the loop

log = logging.getLogger("familiar")


class _Connection(VoiceConnectionState):
    failure: Exception | None = None

    async def _poll_voice_ws(self, reconnect: bool) -> None:
        try:
            while True:
                await self.ws.poll_event()
        except Exception as error:
            self.failure = error


class Link(discord.VoiceClient):
    supported_modes = ("aead_xchacha20_poly1305_rtpsize",)
    _connection: _Connection

    def __init__(
        self,
        client: discord.Client,
        channel: discord.abc.Connectable,
        hear: Callable[[int, bytes], None],
        counts: Counter[str],
    ) -> None:
        super().__init__(client, channel)
        self.receiver = Receiver(self, hear, counts)
        self.channel_id = self.channel.id  # where Discord last said the bot is
        self.left = asyncio.Event()
        self.has_new_server = False
        self.acknowledged_at = self.loop.time()
        self._counts = counts
        self._is_past_handshake = False
        self._early_sender: bytes | None = None
        self._backlog = threading.Semaphore(_MAX_BACKLOG)

    @property
    def failure(self) -> Exception | None:
        """What ended the websocket."""
        return self._connection.failure

    @property
    def is_end_to_end(self) -> bool:
        return self._connection.dave_protocol_version > 0

    @property
    def can_send(self) -> bool:
        """Until the group has formed, discord.py would send frames that listeners discard."""
        is_up = self.is_connected() and self.failure is None
        return is_up and (self._connection.can_encrypt or not self.is_end_to_end)

    def others(self) -> set[int]:
        session = self._connection.dave_session
        return set(map(int, session.get_user_ids())) - {self.user.id} if session else set()

    def decrypt(self, user_id: int, frame: bytes) -> bytes | None:
        if session := self._connection.dave_session:
            with suppress(ValueError):
                return session.decrypt(user_id, davey.MediaType.audio, frame)
        return None

    def send(self, frame: bytes) -> None:
        """Send one Opus frame."""
        try:
            self.send_audio_packet(frame, encode=False)
            self._counts["sent"] += 1
        except ValueError:
            self._counts["unencryptable"] += 1

    async def show_speaking(self, speaking: bool) -> None:
        with suppress(OSError):
            await self.ws.speak(discord.SpeakingState.voice if speaking else discord.SpeakingState.none)

    def keep_alive(self) -> None:
        """Without traffic from the bot, audio stops arriving after some minutes."""
        self._counts["keepalives"] += 1
        with suppress(OSError):
            self._connection.send_packet(self._counts["keepalives"].to_bytes(8, "little"))

    async def hang_up(self) -> None:
        """Wait for Discord to confirm, so that the next link gets none of this one's events."""
        self._is_past_handshake = True
        if runner := self._connection._runner:
            runner.cancel()
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(HANG_UP_S):
                    await self._connection.disconnect(cleanup=False)
                    await self.left.wait()
        finally:
            self._connection._socket_reader.stop()
            self.cleanup()

    def create_connection_state(self) -> VoiceConnectionState:
        return _Connection(self, hook=self._on_json)

    async def on_voice_state_update(self, data: Any) -> None:
        if data["channel_id"] is not None:
            self.channel_id = int(data["channel_id"])
            if not self._is_past_handshake:
                await super().on_voice_state_update(data)
        elif self._is_past_handshake:  # any earlier, it confirms the previous link's leaving
            self.left.set()

    async def on_voice_server_update(self, data: Any) -> None:
        if not self._is_past_handshake:
            await super().on_voice_server_update(data)
        elif (data["token"], data.get("endpoint")) != (self.token, self.endpoint):
            self.has_new_server = True

    async def _on_json(self, socket: Socket, message: dict[str, Any]) -> None:
        """Runs after discord.py has handled the message."""
        match message["op"], message["d"]:
            case Socket.HELLO, _:
                socket.received_binary_message = partial(self._on_binary, socket.received_binary_message)  # type: ignore[method-assign]
            case Socket.SESSION_DESCRIPTION, {"secret_key": key}:
                self.receiver.transport = Aead(bytes(key))
                if not self._is_past_handshake:
                    self._connection.add_socket_listener(self._on_datagram)
                self._is_past_handshake, self.acknowledged_at = True, self.loop.time()
                early, self._early_sender = self._early_sender, None
                if early:
                    await socket.received_binary_message(early)
            case (Socket.SPEAKING, {"ssrc": ssrc, "user_id": user_id}) | (
                Socket.CLIENT_CONNECT,
                {"audio_ssrc": ssrc, "user_id": user_id},
            ) if ssrc:
                self.receiver.name(ssrc, int(user_id), self.loop.time())
            case Socket.CLIENT_DISCONNECT, {"user_id": user_id}:
                self.receiver.forget(int(user_id))
            case Socket.HEARTBEAT_ACK, _:
                self.acknowledged_at = self.loop.time()

    async def _on_binary(self, handle: Callable[[bytes], Awaitable[None]], msg: bytes) -> None:
        if msg[2] == Socket.MLS_EXTERNAL_SENDER and self._connection.dave_session is None:
            self._early_sender = msg  # discord.py would discard it, and never be able to join the group
        try:
            await handle(msg)
        except ValueError as error:  # such as a proposal for a past epoch
            self._counts["refused_group_messages"] += 1
            log.debug("DAVE refused op %d: %s", msg[2], error)

    def _on_datagram(self, datagram: bytes) -> None:
        """Runs on discord.py's reader thread."""
        if self._backlog.acquire(blocking=False):
            self.loop.call_soon_threadsafe(self._receive, datagram)
        else:
            self._counts["overflow"] += 1

    def _receive(self, datagram: bytes) -> None:
        self._backlog.release()
        if self.is_connected():
            self.receiver.receive(datagram, self.loop.time())
