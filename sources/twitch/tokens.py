"""An account's tokens on disk, where several processes may want them."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from filelock import AsyncFileLock, Timeout
from pydantic import BaseModel, ValidationError

from operators.errors import SettingsError
from sources.twitch.oauth import Grant
from sources.twitch.wire import TIMEOUT_S, Outage

Role: TypeAlias = Literal["broadcaster", "bot"]


class SignIn(BaseModel):
    user_id: str
    login: str
    grant: Grant


@dataclass(frozen=True, slots=True)
class TokenFile:
    folder: Path
    role: Role

    @property
    def path(self) -> Path:
        return self.folder / f"twitch-{self.role}.json"

    @property
    def remedy(self) -> str:
        return "Sign in with: familiar twitch login" + (" --bot" if self.role == "bot" else "")

    def read(self) -> SignIn:
        try:
            return SignIn.model_validate_json(self.path.read_bytes())
        except (OSError, ValidationError):
            raise SettingsError(f"{self.path} holds no Twitch sign-in. {self.remedy}") from None

    def write(self, sign_in: SignIn) -> None:
        """Whole or not at all, and never readable by others. Hold the lock."""
        draft = self.path.with_name(f".{self.path.name}.new")
        draft.unlink(missing_ok=True)
        with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
            file.write(sign_in.model_dump_json().encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self.path)

    @asynccontextmanager
    async def locked(self) -> AsyncIterator[None]:
        lock = AsyncFileLock(self.path.with_suffix(".lock"), timeout=2 * TIMEOUT_S, run_in_executor=False)
        try:
            await lock.acquire()
        except Timeout:
            raise Outage(f"Another process is holding {self.path}.") from None
        except OSError as error:
            raise SettingsError(f"{self.path} cannot be locked: {error.strerror}") from None
        try:
            yield
        finally:
            await lock.release()
