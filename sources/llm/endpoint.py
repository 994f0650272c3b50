"""Which server a slot talks to, and which secret may go there."""

from base64 import b64encode
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import unquote

import httpx

from operators.errors import SettingsError
from sources.llm.slots import Slot

MAX_QUOTE_CHARS = 300


@dataclass(frozen=True, slots=True)
class Endpoint:
    base_url: str  # without credentials, so it is safe to show
    model: str
    api_key: str | None = field(default=None, repr=False)
    login: str = field(default="", repr=False)  # the `user:password` that the URL came with

    @property
    def headers(self) -> dict[str, str]:
        if self.api_key:
            return {"Authorization": f"Bearer {self.api_key}"}
        return {"Authorization": f"Basic {self._basic_token}"} if self.login else {}

    @property
    def _basic_token(self) -> str:
        return b64encode(self.login.encode()).decode()

    def quote(self, text: str) -> str:
        """Make a server's words fit for a log: one short line, without the secrets that it was sent."""
        user, _, password = self.login.partition(":")
        for secret in filter(None, (self.api_key, self._basic_token, password or user)):
            text = text.replace(secret, "[secret]")
        line = " ".join(text.split())[:MAX_QUOTE_CHARS]
        return "".join(filter(str.isprintable, line))


@dataclass(frozen=True, slots=True)
class Origin:
    """What the operator calls the keys that a slot was made from."""

    table: str
    url: str = "base_url"
    key_env: str = "api_key_env"


@dataclass(frozen=True, slots=True)
class Environment:
    """`LLM_BASE_URL`, `LLM_MODEL` and `LLM_API_KEY`, and a way to read other variables."""

    base_url: str | None
    model: str | None
    api_key: str | None = field(repr=False)
    secret: Callable[[str], str | None] = field(repr=False)

    def resolve(self, name: str, slot: Slot, origin: Origin | None = None) -> Endpoint | str:
        """A slot's server, or else the name of its embedded model, which is empty for the default."""
        origin = origin or Origin(f"[llm.{name}]")
        table = origin.table
        model = slot.model or self.model
        main = _parse(self.base_url, "LLM_BASE_URL") if self.base_url else None
        url = _parse(slot.base_url, f"{origin.url} in {table}") if slot.base_url else main
        if url is None:
            return model or ""
        if not model:
            raise SettingsError(f"No model is named for {_bare(url)}. Set LLM_MODEL, or model in {table}.")
        is_main = main is not None and _bare(url) == _bare(main)
        key = (self._key(f"{origin.key_env} in {table}", slot.api_key_env, is_main) or "").strip()
        if not (key.isascii() and key.isprintable()):
            raise SettingsError(f"The API key for {_bare(url)} holds stray characters. Copy it again.")
        return Endpoint(_bare(url), model, key or None, unquote(url.userinfo.decode()))

    def _key(self, setting: str, variable: str | None, is_main: bool) -> str | None:
        if variable is None:
            return self.api_key if is_main else None
        if variable.upper() == "DISCORD_TOKEN" or (variable.upper() == "LLM_API_KEY" and not is_main):
            raise SettingsError(
                f"{setting} names {variable}, which is meant for another server. "
                "Put this server's key in a variable of its own."
            )
        if key := self.secret(variable):
            return key
        # Anything but a usual variable name may be the key itself, pasted in by mistake.
        shown = variable if variable.isidentifier() and variable.isupper() else "a variable"
        raise SettingsError(
            f"{setting} names {shown}, which is not set. Put the key in that variable, in .env."
        )


@lru_cache(maxsize=64)
def _parse(text: str, origin: str) -> httpx.URL:
    try:
        url = httpx.URL(text.strip())
        is_server = url.scheme in ("http", "https") and url.host and 0 < (url.port or 80) < 2**16
        if is_server and not (url.query or url.fragment or "@" in url.path):
            return url
    except (httpx.InvalidURL, ValueError):
        pass
    raise SettingsError(f"{origin} is not a server's address. Write it like http://localhost:11434/v1.")


@lru_cache(maxsize=64)
def _bare(url: httpx.URL) -> str:
    return str(url.copy_with(userinfo=b"", query=None, fragment=None)).rstrip("/")
