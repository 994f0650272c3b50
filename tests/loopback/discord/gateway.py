"""The WebSocket side: identify, heartbeat, resume, and the events that the bot is entitled to."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum

from aiohttp import web
from discord import Intents

from tests.loopback.discord.world import Channel, Json, Message, World, snowflake


class Op(IntEnum):
    DISPATCH = 0
    HEARTBEAT = 1
    IDENTIFY = 2
    VOICE_STATE = 4
    RESUME = 6
    RECONNECT = 7
    INVALID_SESSION = 9
    HELLO = 10
    HEARTBEAT_ACK = 11


@dataclass
class Session:
    intents: Intents
    id: str = field(default_factory=lambda: str(snowflake()))
    events: list[Json] = field(default_factory=list)
    resumes: int = 0


class Gateway:
    """Serves one connection at a time. Events raised between connections are replayed on a resume."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.session: Session | None = None
        self.identifies = 0
        self.on_voice_state: Callable[[Json], None] = lambda _: None
        self.socket: web.WebSocketResponse | None = None
        self._outgoing: asyncio.Queue[Json] | None = None
        self._request: web.Request | None = None

    def dispatch(self, event: str, data: Json) -> None:
        if self.session:
            frame = {"op": Op.DISPATCH, "t": event, "s": len(self.session.events) + 1, "d": data}
            self.session.events.append(frame)
            self._send(frame)

    def dispatch_in(self, channel: Channel, subject: str, event: str, data: Json) -> None:
        """Dispatch if the bot sees the channel and asked for the subject: messages, typing or reactions."""
        intent = f"{'guild' if channel.guild else 'dm'}_{subject}"
        if self.session and getattr(self.session.intents, intent) and channel.admits(self.world.bot):
            self.dispatch(event, data)

    def dispatch_message(self, event: str, message: Message) -> None:
        """Without the content intent, messages that do not concern the bot arrive empty."""
        concerns_bot = not message.channel.guild or self.world.bot in (message.author, *message.mentions)
        readable = concerns_bot or (self.session and self.session.intents.message_content)
        payload = message.payload() | ({} if readable else {"content": ""})
        self.dispatch_in(message.channel, "messages", event, payload)

    def disconnect(self, *, resumable: bool = True) -> None:
        self._send({"op": Op.RECONNECT} if resumable else {"op": Op.INVALID_SESSION, "d": False})
        self._outgoing = None
        if not resumable:
            self.session = None

    def cut(self) -> None:
        """Drop the connection without a word."""
        if self._request and self._request.transport:
            self._request.transport.abort()

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        self._request = request
        self.socket = socket = web.WebSocketResponse()
        await socket.prepare(request)
        outgoing = asyncio.Queue[Json]()
        outgoing.put_nowait({"op": Op.HELLO, "d": {"heartbeat_interval": 41_250}})
        writer = asyncio.create_task(_write(outgoing, socket))
        try:
            async for frame in socket:
                match frame.json():
                    case {"op": Op.HEARTBEAT}:
                        outgoing.put_nowait({"op": Op.HEARTBEAT_ACK})
                    case {"op": Op.IDENTIFY, "d": login} if code := self._refusal(login):
                        await socket.close(code=code)
                    case {"op": Op.IDENTIFY, "d": login}:
                        self._outgoing = outgoing
                        self._identify(login, str(request.url.with_scheme("ws").with_query(None)))
                    case {"op": Op.VOICE_STATE, "d": wish}:
                        self.on_voice_state(wish)
                    case {"op": Op.RESUME, "d": resume}:
                        self._outgoing = outgoing
                        self._resume(resume)
        finally:
            writer.cancel()
        return socket

    def _send(self, frame: Json) -> None:
        if self._outgoing:
            self._outgoing.put_nowait(frame)

    def _refusal(self, login: Json) -> int | None:
        if login["token"] != self.world.token:
            return 4004
        if Intents(login["intents"]).message_content and not self.world.content_intent:
            return 4014
        return None

    def _identify(self, login: Json, resume_url: str) -> None:
        self.identifies += 1
        self.session = Session(Intents(login["intents"]))
        ready = {
            "v": 10,
            "user": self.world.bot.payload(),
            "application": self.world.application(),
            "session_id": self.session.id,
            "resume_gateway_url": resume_url,
            "guilds": [{"id": str(guild.id), "unavailable": True} for guild in self.world.guilds],
        }
        self.dispatch("READY", ready)
        for guild in self.world.guilds:
            self.dispatch("GUILD_CREATE", guild.payload(self.world.bot))

    def _resume(self, resume: Json) -> None:
        if not self.session or resume["session_id"] != self.session.id:
            self.disconnect(resumable=False)
            return
        self.session.resumes += 1
        for frame in self.session.events[resume["seq"] :]:
            self._send(frame)
        self.dispatch("RESUMED", {})


async def _write(outgoing: asyncio.Queue[Json], socket: web.WebSocketResponse) -> None:
    try:
        while True:
            await socket.send_json(await outgoing.get())
    except ConnectionError:
        pass  # the session keeps its events for a resume
