"""Accounts, the device flow and tokens."""

import itertools
import time
from dataclasses import dataclass, field
from typing import Any
from uuid import uuid4

from aiohttp import web

CLIENT_ID = "loopback-client"
DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
_ids = itertools.count(1001)


@dataclass(frozen=True)
class Account:
    name: str
    id: str = field(default_factory=lambda: str(next(_ids)))

    @property
    def login(self) -> str:
        return self.name.lower()


@dataclass
class Grant:
    account: Account
    scopes: list[str]
    expires: float


class RefusalError(Exception):
    """Raised with a status and a message, which the server sends in Twitch's shape."""


def new_id() -> str:
    return str(uuid4())


class Auth:
    def __init__(self, browser: Account) -> None:
        self.browser: Account | None = browser  # approves device codes; None leaves them pending
        self.withheld: set[str] = set()  # scopes that new sign-ins lack
        self.lifetime_s = 14400
        self.poll_every_s = 0.05  # Twitch asks for whole seconds
        self.access: dict[str, Grant] = {}
        self.refresh: dict[str, Grant] = {}
        self.user_codes: list[str] = []
        self.polls = 0
        self.refreshed: list[Account] = []
        self.refused_refreshes = 0
        self.validated: list[Account] = []
        self._devices: dict[str, list[str]] = {}

    def issue(self, account: Account, scopes: list[str]) -> dict[str, Any]:
        access, refresh = new_id(), new_id()
        self.access[access] = self.refresh[refresh] = Grant(
            account, scopes, time.monotonic() + self.lifetime_s
        )
        return {
            "access_token": access,
            "refresh_token": refresh,
            "expires_in": self.lifetime_s,
            "scope": scopes,
            "token_type": "bearer",
        }

    def expire(self) -> None:
        """End every access token's life. Refresh tokens still work."""
        self.access.clear()

    def forget(self, account: Account) -> None:
        for tokens in (self.access, self.refresh):
            for token in [token for token, grant in tokens.items() if grant.account == account]:
                del tokens[token]

    def grant(self, request: web.Request, schemes: tuple[str, ...] = ("Bearer",)) -> Grant:
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        grant = self.access.get(token)
        if scheme not in schemes or not grant or grant.expires < time.monotonic():
            raise RefusalError(401, "invalid access token")
        return grant

    async def device(self, request: web.Request) -> web.Response:
        code, user_code = new_id(), new_id()[:8].upper()
        self._devices[code] = (await _form(request)).get("scopes", "").split()
        self.user_codes.append(user_code)
        return web.json_response(
            {
                "device_code": code,
                "user_code": user_code,
                "verification_uri": f"{request.url.origin()}/activate?device-code={user_code}",
                "interval": self.poll_every_s,
                "expires_in": 1800,
            }
        )

    async def token(self, request: web.Request) -> web.Response:
        form = await _form(request)
        if form.get("grant_type") == "refresh_token":
            if not (spent := self.refresh.pop(form.get("refresh_token", ""), None)):
                self.refused_refreshes += 1
                raise RefusalError(400, "Invalid refresh token")
            self.refreshed.append(spent.account)
            return web.json_response(self.issue(spent.account, spent.scopes))
        self.polls += 1
        if form.get("grant_type") != DEVICE_GRANT or form.get("device_code") not in self._devices:
            raise RefusalError(400, "invalid device code")
        if not self.browser:
            raise RefusalError(400, "authorization_pending")
        scopes = [scope for scope in self._devices.pop(form["device_code"]) if scope not in self.withheld]
        return web.json_response(self.issue(self.browser, scopes))

    async def validate(self, request: web.Request) -> web.Response:
        grant = self.grant(request, ("OAuth", "Bearer"))
        self.validated.append(grant.account)
        return web.json_response(
            {
                "client_id": CLIENT_ID,
                "login": grant.account.login,
                "user_id": grant.account.id,
                "scopes": grant.scopes,
                "expires_in": int(grant.expires - time.monotonic()),
            }
        )


async def _form(request: web.Request) -> dict[str, str]:
    form = {key: str(value) for key, value in (await request.post()).items()}
    if form.get("client_id") != CLIENT_ID:
        raise RefusalError(400, "invalid client")
    return form
