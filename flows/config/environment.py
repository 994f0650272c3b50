"""Environment variables, also read from `.env`."""

import io
import logging
import os
import re
import unicodedata
from pathlib import Path

from dotenv import dotenv_values
from dotenv.parser import parse_stream
from platformdirs import user_data_path
from pydantic import Field, SecretStr, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from flows.config.files import read_text
from operators.errors import SettingsError
from sources.typos import ENCODING

ENV_FILE = Path(".env")

log = logging.getLogger("familiar")


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=ENV_FILE, env_file_encoding=ENCODING, env_ignore_empty=True, extra="ignore"
    )

    familiar_home: Path = Field(default_factory=lambda: user_data_path("familiar-flow", appauthor=False))
    familiar_id: str | None = None
    discord_token: SecretStr | None = None
    llm_base_url: str | None = None
    llm_api_key: SecretStr | None = None
    llm_model: str | None = None
    twitch_client_id: str | None = None
    twitch_api_url: str = "https://api.twitch.tv/helix"
    twitch_auth_url: str = "https://id.twitch.tv/oauth2"
    twitch_eventsub_url: str = "wss://eventsub.wss.twitch.tv/ws"

    @classmethod
    def load(cls) -> "Environment":
        if ENV_FILE.is_file():
            _warn_of_ignored_lines(ENV_FILE.resolve())
        elif (misnamed := Path(".env.txt")).exists():
            log.warning("%s is not read. Rename it to .env, without .txt.", misnamed.resolve())
        return cls()

    @field_validator("*", mode="before")
    @classmethod
    def _tidied(cls, value: object, about: ValidationInfo) -> object:
        return _tidy(str(about.field_name), value) if isinstance(value, str) else value

    @field_validator("familiar_id")
    @classmethod
    def _composed(cls, value: str | None) -> str | None:
        """A folder's name that is copied on macOS has its accents as separate characters."""
        return value and unicodedata.normalize("NFC", value)

    def require_discord_token(self) -> str:
        if self.discord_token is None:
            raise SettingsError(
                "DISCORD_TOKEN is not set. Make a bot at https://discord.com/developers/applications,"
                " and put its token in .env as DISCORD_TOKEN=..."
            )
        return self.discord_token.get_secret_value()


def secret(name: str) -> str | None:
    """A variable that a settings file names."""
    if value := os.environ.get(name):
        return _tidy(name, value)
    saved = {key.upper(): text for key, text in dotenv_values(ENV_FILE, encoding=ENCODING).items() if text}
    return _tidy(name, saved.get(name.upper(), "")) or None


def _tidy(name: str, value: str) -> str:
    """Without the quotes that a word processor curls, or that cmd's `set` and `docker --env-file` leave on."""
    if re.search(r"[\x00-\x1f]", value := value.strip()):
        raise SettingsError(
            f"{name.upper()} holds a line break or another control character, as a backslash between double"
            " quotes in .env makes. Remove the quotes."
        )
    quoted = re.fullmatch(r"[\"'“”„‘’](.*)[\"'“”‘’]", value)
    return quoted[1] if quoted else value


def _warn_of_ignored_lines(path: Path) -> None:
    for each in parse_stream(io.StringIO(read_text(path))):
        if each.error or (each.key and (each.value is None or not re.fullmatch(r"[\w.-]+", each.key))):
            text = each.original.string
            number = each.original.line + text.removesuffix(text.lstrip()).count("\n")
            cure = "Save it all as UTF-8, and avoid PowerShell's >>" if "\0" in text else "Write NAME=value"
            log.warning("%s, line %d is ignored. %s.", path, number, cure)
