"""EventSub over WebSocket: sessions, their subscriptions, and what can befall them."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, TypeAlias

from aiohttp import web

from tests.loopback.twitch.auth import Account, Grant, RefusalError, new_id

Json: TypeAlias = dict[str, Any]

SCOPES = {
    "channel.chat.message": "user:read:chat",
    "channel.chat.message_delete": "user:read:chat",
    "channel.chat.clear_user_messages": "user:read:chat",
    "channel.chat.clear": "user:read:chat",
    "channel.chat.notification": "user:read:chat",
    "channel.follow": "moderator:read:followers",
    "channel.subscribe": "channel:read:subscriptions",
    "channel.subscription.gift": "channel:read:subscriptions",
    "channel.subscription.message": "channel:read:subscriptions",
    "channel.cheer": "bits:read",
    "channel.channel_points_custom_reward_redemption.add": "channel:read:redemptions",
    "channel.ad_break.begin": "channel:read:ads",
    "channel.raid": None,
    "stream.online": None,
    "stream.offline": None,
}


def now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f123Z")


def _frame(kind: str, **payload: Any) -> Json:
    metadata = {"message_id": new_id(), "message_type": kind, "message_timestamp": now()}
    if about := payload.get("subscription"):
        metadata |= {"subscription_type": about["type"], "subscription_version": about["version"]}
    return {"metadata": metadata, "payload": payload}


@dataclass
class Session:
    outbox: asyncio.Queue[Json | int]  # of its newest socket: frames, or a code to close with
    id: str = field(default_factory=new_id)
    owner: Account | None = None
    subscriptions: dict[str, Json] = field(default_factory=dict)
    silent: bool = False

    def frame(self, kind: str, status: str, keepalive_s: int | None = None, url: str | None = None) -> Json:
        session = {"id": self.id, "status": status, "connected_at": now()}
        return _frame(
            kind, session=session | {"keepalive_timeout_seconds": keepalive_s, "reconnect_url": url}
        )


class EventSub:
    url: str

    def __init__(self, broadcaster: Account, moderators: set[Account]) -> None:
        self.sessions: dict[str, Session] = {}
        self.keepalive_s: int | None = None  # overrides what the client asks for
        self.copies = 1  # how often each notification is delivered
        self.welcoming = asyncio.Event()  # cleared, new sockets wait for their welcome
        self.welcoming.set()
        self.opened = 0
        self.open_sockets = 0
        self.requested: list[str] = []  # the type of every subscription asked for
        self._broadcaster, self._moderators = broadcaster, moderators

    @property
    def types(self) -> list[str]:
        """The live subscriptions' types, sorted."""
        return sorted(kind for session in self.sessions.values() for kind in session.subscriptions)

    def emit(self, kind: str, event: Json) -> None:
        for session in self._subscribed(kind):
            frame = _frame("notification", subscription=session.subscriptions[kind], event=event)
            for _ in range(self.copies):
                session.outbox.put_nowait(frame)

    def ask_to_reconnect(self) -> None:
        for session in self.sessions.values():
            url = f"{self.url}?resume={session.id}"
            session.outbox.put_nowait(session.frame("session_reconnect", "reconnecting", url=url))

    def drop(self, code: int = 4000) -> None:
        """Close every socket; the subscriptions go with them."""
        while self.sessions:
            self.sessions.popitem()[1].outbox.put_nowait(code)

    def fall_silent(self) -> None:
        """Leave the sockets open but dead, as a lost route does."""
        while self.sessions:
            self.sessions.popitem()[1].silent = True

    def revoke(self, kind: str, status: str = "authorization_revoked") -> None:
        for session in self._subscribed(kind):
            revoked = session.subscriptions.pop(kind) | {"status": status}
            session.outbox.put_nowait(_frame("revocation", subscription=revoked))

    def subscribe(self, grant: Grant, body: Json) -> Json:
        kind, transport = body["type"], body["transport"]
        self.requested.append(kind)
        session = self.sessions.get(transport.get("session_id"))
        if transport["method"] != "websocket" or not session:
            raise RefusalError(400, "websocket transport session does not exist or has already disconnected")
        if session.owner not in (None, grant.account):
            raise RefusalError(
                400, "websocket transport cannot have subscriptions created by different users"
            )
        if kind not in SCOPES or body["version"] != ("2" if kind == "channel.follow" else "1"):
            raise RefusalError(400, "invalid subscription type and version")
        if not self._condition(kind, grant.account).items() <= body["condition"].items():
            raise RefusalError(400, "invalid condition")
        if not self._permits(kind, grant):
            raise RefusalError(403, "subscription missing proper authorization")
        if kind in session.subscriptions:
            raise RefusalError(409, "subscription already exists")
        session.owner = grant.account
        session.subscriptions[kind] = body | {
            "id": new_id(),
            "status": "enabled",
            "cost": 0,
            "created_at": now(),
        }
        return session.subscriptions[kind]

    async def serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        self.opened += 1
        self.open_sockets += 1
        try:
            await self.welcoming.wait()
            await self._attend(request, socket)
        finally:
            self.open_sockets -= 1
        return socket

    async def _attend(self, request: web.Request, socket: web.WebSocketResponse) -> None:
        outbox: asyncio.Queue[Json | int] = asyncio.Queue()
        session = self.sessions.get(request.query["resume"]) if "resume" in request.query else Session(outbox)
        if not session:
            await socket.close(code=4007)
            return
        session.outbox = outbox
        self.sessions[session.id] = session
        keepalive_s = self.keepalive_s or int(request.query.get("keepalive_timeout_seconds", 10))
        outbox.put_nowait(session.frame("session_welcome", "connected", keepalive_s))
        writer = asyncio.create_task(_write(socket, session, outbox, keepalive_s))
        try:
            async for _ in socket:
                await socket.close(code=4001)
        finally:
            writer.cancel()
            if session.outbox is outbox:
                self.sessions.pop(session.id, None)

    def _subscribed(self, kind: str) -> Iterator[Session]:
        return (session for session in self.sessions.values() if kind in session.subscriptions)

    def _condition(self, kind: str, asker: Account) -> Json:
        if kind == "channel.raid":
            return {"to_broadcaster_user_id": self._broadcaster.id}
        condition = {"broadcaster_user_id": self._broadcaster.id}
        if kind == "channel.follow":
            return condition | {"moderator_user_id": asker.id}
        return condition | {"user_id": asker.id} if kind.startswith("channel.chat.") else condition

    def _permits(self, kind: str, grant: Grant) -> bool:
        if not (scope := SCOPES[kind]):
            return True
        moderates = scope.startswith("moderator:") and grant.account in self._moderators
        entitled = scope.startswith("user:") or moderates or grant.account == self._broadcaster
        return entitled and scope in grant.scopes


async def _write(
    socket: web.WebSocketResponse, session: Session, outbox: asyncio.Queue[Json | int], keepalive_s: int
) -> None:
    with suppress(ConnectionError):
        while not socket.closed:
            try:
                async with asyncio.timeout(keepalive_s):
                    item = await outbox.get()
            except TimeoutError:
                item = _frame("session_keepalive") if session.owner else 4003
            if session.silent:
                return
            await (socket.close(code=item) if isinstance(item, int) else socket.send_json(item))
