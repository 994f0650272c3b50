"""A signed-in account, whose token is kept alive."""

import asyncio
import logging
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from operators.bridge import LoopScheduler
from operators.errors import FamiliarError, SettingsError
from sources.twitch import oauth
from sources.twitch.running import persist
from sources.twitch.tokens import TokenFile
from sources.twitch.wire import Answer, Outage, Wire

VALIDATE_EVERY_S = 3600

log = logging.getLogger("familiar")


class Account:
    def __init__(self, wire: Wire, file: TokenFile, scheduler: LoopScheduler) -> None:
        self.wire, self.file, self._scheduler = wire, file, scheduler
        self._saved = file.read()
        self.id, self.login, self._grant = self._saved.user_id, self._saved.login, self._saved.grant
        self.scopes: frozenset[str] = frozenset()  # known once validated
        self._renewal: asyncio.Task[FamiliarError | None] | None = None
        self._in_doubt = asyncio.Event()

    async def call(self, method: str, path: str, **options: Any) -> Answer:
        """Call Helix. A 401 gets one new token and one more try."""

        async def ask(grant: oauth.Grant) -> Answer:
            headers = {"Authorization": f"Bearer {grant.access_token}", "Client-Id": self.wire.client_id}
            return await self.wire.request(method, self.wire.api_url + path, headers=headers, **options)

        answer = await ask(grant := self._grant)
        return await ask(await self._replace(grant)) if answer.status == HTTPStatus.UNAUTHORIZED else answer

    async def validate(self) -> None:
        grant = self._grant
        identity = await oauth.validate(self.wire, grant) or await oauth.validate(
            self.wire, await self._replace(grant)
        )
        if identity is None:
            raise Outage("Twitch does not know the token that it has just given.")
        if identity.client_id != self.wire.client_id:
            raise SettingsError(f"{self.login} signed in under another TWITCH_CLIENT_ID. {self.file.remedy}")
        self.login, self.scopes = identity.login, identity.scopes or frozenset()

    async def keep_valid(self) -> None:
        """Validate hourly, and at once if a refresh was refused. Ends only by SettingsError."""
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(VALIDATE_EVERY_S):
                    await self._in_doubt.wait()
            self._in_doubt.clear()
            await persist(self.validate)

    async def aclose(self) -> None:
        """Let a refresh finish: its answer is the only copy of the new tokens."""
        if self._renewal:
            await asyncio.wait([self._renewal])

    async def _replace(self, refused: oauth.Grant) -> oauth.Grant:
        """All callers share one renewal, and none can cancel it."""
        if self._renewal is None or self._renewal.done():
            if self._grant is not refused:
                return self._grant
            self._renewal = self._scheduler.spawn(self._renew())
        if error := await asyncio.shield(self._renewal):
            raise error
        return self._grant

    async def _renew(self) -> FamiliarError | None:
        try:
            async with self.file.locked():
                if not await self._adopt():
                    await self._refresh()
        except Outage as outage:
            return Outage(f"The token was not renewed. {outage}")
        except SettingsError as error:
            self._in_doubt.set()
            return error
        return None

    async def _adopt(self) -> bool:
        """Take over what another process saved meanwhile, and say whether it works."""
        saved = self.file.read()
        if saved == self._saved:
            return False
        if saved.user_id != self.id:
            raise SettingsError(
                f"{saved.login} has signed in to Twitch in place of {self.login}. Start again."
            )
        works = await oauth.validate(self.wire, saved.grant) is not None
        self._saved, self._grant = saved, saved.grant
        return works

    async def _refresh(self) -> None:
        grant = await oauth.refresh(self.wire, self._grant)
        if grant is None:
            raise SettingsError(f"Twitch has ended {self.login}'s sign-in. {self.file.remedy}")
        renewed = self._saved.model_copy(update={"grant": grant})
        try:
            self.file.write(renewed)
            self._saved = renewed
        except OSError as error:
            log.error("%s: %s, so the sign-in will end with this process.", self.file.path, error.strerror)
        self._grant = grant
