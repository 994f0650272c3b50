"""The HTTP server and Helix."""

import time
from dataclasses import dataclass
from http import HTTPStatus
from typing import Self

from aiohttp import web
from aiohttp.typedefs import Handler

from tests.loopback.twitch.auth import CLIENT_ID, Account, Auth, Grant, RefusalError
from tests.loopback.twitch.eventsub import Json, now
from tests.loopback.twitch.stream import Stream
from tests.loopback.waiting import until

WINDOW_S = 30


@dataclass(frozen=True)
class Post:
    id: str
    sender: Account
    text: str
    reply_to: str | None
    at: float  # time.monotonic()


class TwitchServer(Stream):
    env: dict[str, str]

    def __init__(self) -> None:
        super().__init__()
        self.auth = Auth(self.broadcaster)
        self.posts: list[Post] = []  # what landed in chat through Helix
        self.dropped: list[str] = []  # the texts answered with `is_sent` false
        self.violations: list[str] = []  # the texts sent faster than the sender's role allows
        self.drop_next: list[str] = []  # a drop reason for each of the next messages
        self.fail_next: list[int] = []  # an HTTP status for each of the next messages
        self.is_down = False
        self.turned_away = 0  # requests made while it was down
        self._attempts: dict[Account, list[float]] = {}

    async def __aenter__(self) -> Self:
        app = web.Application(middlewares=[self._refusals])
        app.add_routes(
            [
                web.post("/oauth2/device", self.auth.device),
                web.post("/oauth2/token", self.auth.token),
                web.get("/oauth2/validate", self.auth.validate),
                web.get("/helix/users", self._users),
                web.get("/helix/streams", self._streams),
                web.post("/helix/eventsub/subscriptions", self._subscriptions),
                web.post("/helix/chat/messages", self._send),
                web.get("/ws", self.eventsub.serve),
            ]
        )
        self._runner = web.AppRunner(app, handler_cancellation=True, shutdown_timeout=0.05, access_log=None)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        host = f"127.0.0.1:{self._runner.addresses[0][1]}"
        self.eventsub.url = f"ws://{host}/ws"
        self.env = {
            "TWITCH_CLIENT_ID": CLIENT_ID,
            "TWITCH_API_URL": f"http://{host}/helix",
            "TWITCH_AUTH_URL": f"http://{host}/oauth2",
            "TWITCH_EVENTSUB_URL": self.eventsub.url,
        }
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.cleanup()

    async def post(self, number: int) -> Post:
        """Wait for that post, counting from 1."""
        return (await until(lambda: self.posts[number - 1 :]))[0]

    def go_down(self) -> None:
        """Drop the sockets and answer 503 to everything, until `is_down` is unset."""
        self.is_down = True
        self.eventsub.drop()

    @web.middleware
    async def _refusals(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if self.is_down:
                self.turned_away += 1
                raise RefusalError(503, "")
            return await handler(request)
        except RefusalError as refusal:
            status, message = refusal.args
            body = {"status": status, "message": message}
            if request.path.startswith("/helix"):
                body["error"] = HTTPStatus(status).phrase
            headers = {"Ratelimit-Reset": str(int(time.time()) + 1)}
            return web.json_response(body, status=status, headers=headers)

    def _caller(self, request: web.Request) -> Grant:
        if request.headers.get("Client-Id") != CLIENT_ID:
            raise RefusalError(401, "Client ID and OAuth token do not match")
        return self.auth.grant(request)

    async def _users(self, request: web.Request) -> web.Response:
        logins = request.query.getall("login", [self._caller(request).account.login])
        found = filter(None, (self.accounts.get(login.lower()) for login in logins))
        return _data(*({"id": user.id, "login": user.login, "display_name": user.name} for user in found))

    async def _streams(self, request: web.Request) -> web.Response:
        self._caller(request)
        stream = {"user_id": self.broadcaster.id, "user_login": self.broadcaster.login}
        if not (self.is_live and stream.items() & request.query.items()):
            return _data()
        return _data(
            stream | {"type": "live", "title": "Ledger night", "game_name": "Chess", "started_at": now()}
        )

    async def _subscriptions(self, request: web.Request) -> web.Response:
        return _data(self.eventsub.subscribe(self._caller(request), await request.json()), status=202)

    async def _send(self, request: web.Request) -> web.Response:
        grant, body = self._caller(request), await request.json()
        sender, text, parent = grant.account, body["message"], body.get("reply_parent_message_id")
        if "user:write:chat" not in grant.scopes or body["sender_id"] != sender.id:
            raise RefusalError(401, "The sender must have authorized the app with the user:write:chat scope")
        if (
            body["broadcaster_id"] != self.broadcaster.id
            or not text
            or (parent and parent not in self.messages)
        ):
            raise RefusalError(400, "Invalid broadcaster, message or parent")
        if len(text) > 500:
            raise RefusalError(422, "The message is too large")
        if self.fail_next:
            raise RefusalError(self.fail_next.pop(0), "Scripted")
        if code := self._drop_reason(sender, text):
            self.dropped.append(text)
            return _data({"message_id": "", "is_sent": False, "drop_reason": {"code": code, "message": code}})
        self.posts.append(Post(self.chat(sender, text, parent), sender, text, parent, time.monotonic()))
        return _data({"message_id": self.posts[-1].id, "is_sent": True, "drop_reason": None})

    def _drop_reason(self, sender: Account, text: str) -> str | None:
        at, privileged = time.monotonic(), bool(self.badges(sender))
        earlier = [then for then in self._attempts.get(sender, []) if at - then < WINDOW_S]
        self._attempts[sender] = [*earlier, at]
        too_soon = not privileged and earlier and at - earlier[-1] < 1
        if too_soon or len(earlier) >= (100 if privileged else 20):
            self.violations.append(text)
            return "msg_ratelimit"
        last = next((post for post in reversed(self.posts) if post.sender == sender), None)
        if not privileged and last and last.text == text and at - last.at < WINDOW_S:
            return "msg_duplicate"
        return self.drop_next.pop(0) if self.drop_next else None


def _data(*items: Json, status: int = 200) -> web.Response:
    return web.json_response({"data": items}, status=status)
