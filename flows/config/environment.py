"""Environment variables, also read from `.env`."""

import os
from pathlib import Path

from dotenv import dotenv_values
from platformdirs import user_data_path
from pydantic import Field, SecretStr
from pydantic_settings import BaseSettings, SettingsConfigDict

from operators.errors import SettingsError

ENV_FILE = Path(".env")


class Environment(BaseSettings):
    model_config = SettingsConfigDict(
        env_file=ENV_FILE,
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",
        str_strip_whitespace=True,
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
        try:
            return cls()
        except UnicodeError:
            raise SettingsError(f"{ENV_FILE.resolve()} is not UTF-8 text. Save it as UTF-8.") from None

    def require_discord_token(self) -> str:
        if self.discord_token is None:
            raise SettingsError(
                "DISCORD_TOKEN is not set. Make a bot at https://discord.com/developers/applications,"
                " and put its token in .env as DISCORD_TOKEN=..."
            )
        return self.discord_token.get_secret_value()


def secret(name: str) -> str | None:
    """A variable that a settings file names."""
    return os.environ.get(name) or dotenv_values(ENV_FILE, encoding="utf-8-sig").get(name)
