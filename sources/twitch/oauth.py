"""Twitch's token service, as a public client sees it: the device flow, refreshing and validating."""

import asyncio
from collections.abc import Callable, Iterable
from http import HTTPStatus

from pydantic import BaseModel, Field

from operators.errors import FamiliarError, SettingsError
from sources.twitch.running import persist
from sources.twitch.wire import Wire

DEVICE_GRANT = "urn:ietf:params:oauth:grant-type:device_code"
SLOW_DOWN_S = 5


class DeviceCode(BaseModel):
    device_code: str = Field(repr=False)
    user_code: str
    verification_uri: str
    interval: float
    expires_in: float


class Grant(BaseModel):
    access_token: str = Field(repr=False)
    refresh_token: str = Field(repr=False)


class Identity(BaseModel):
    client_id: str
    user_id: str
    login: str
    scopes: frozenset[str] | None = None


async def authorise(wire: Wire, scopes: Iterable[str], show: Callable[[DeviceCode], None]) -> Grant:
    """Show a code, and wait until someone has entered it at Twitch."""
    form = {"client_id": wire.client_id, "scopes": " ".join(scopes)}
    answer = await wire.request("POST", f"{wire.auth_url}/device", data=form)
    if not answer.ok:
        raise SettingsError(f"Twitch will not start a sign-in ({answer.complaint}). Check TWITCH_CLIENT_ID.")
    code = answer.read(DeviceCode)
    show(code)
    form |= {"device_code": code.device_code, "grant_type": DEVICE_GRANT}
    try:
        async with asyncio.timeout(code.expires_in):
            return await _poll(wire, form, code.interval)
    except TimeoutError:
        raise FamiliarError("The code expired before it was entered. Run the command again.") from None


async def _poll(wire: Wire, form: dict[str, str], interval_s: float) -> Grant:
    while True:
        await asyncio.sleep(interval_s)
        answer = await persist(lambda: wire.request("POST", f"{wire.auth_url}/token", data=form))
        if answer.ok:
            return answer.read(Grant)
        if answer.complaint == "slow_down":
            interval_s += SLOW_DOWN_S
        elif answer.complaint != "authorization_pending":
            raise FamiliarError(f"Twitch ended the sign-in ({answer.complaint}). Run the command again.")


async def refresh(wire: Wire, grant: Grant) -> Grant | None:
    """Spend the refresh token, which works once. None means that it is dead."""
    form = {"client_id": wire.client_id, "grant_type": "refresh_token", "refresh_token": grant.refresh_token}
    answer = await wire.request("POST", f"{wire.auth_url}/token", data=form)
    return None if answer.status in (HTTPStatus.BAD_REQUEST, HTTPStatus.UNAUTHORIZED) else answer.read(Grant)


async def validate(wire: Wire, grant: Grant) -> Identity | None:
    """Whose the access token is. None means that it no longer works."""
    headers = {"Authorization": f"OAuth {grant.access_token}"}
    answer = await wire.request("GET", f"{wire.auth_url}/validate", headers=headers)
    return None if answer.status == HTTPStatus.UNAUTHORIZED else answer.read(Identity)
