"""`[twitch]` in `character.toml`."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints

from operators.settings import Settings

_Login = Annotated[
    str,
    BeforeValidator(lambda value: str(value).strip().rstrip("/").rpartition("/")[2].lstrip("#@").lower()),
    StringConstraints(pattern=r"^[a-z0-9_]{1,25}$"),
]
_Term = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
_Snowflake = Annotated[str, BeforeValidator(str), StringConstraints(pattern=r"^\d+$")]
KNOWN_BOTS = (
    "nightbot",
    "streamelements",
    "streamlabs",
    "moobot",
    "fossabot",
    "wizebot",
    "sery_bot",
    "soundalerts",
)


class Events(Settings):
    chat: bool = True
    follow: bool = True
    sub: bool = True
    resub: bool = True
    gift: bool = True
    cheer: bool = True
    raid: bool = True
    redemption: bool = True
    ad_start: bool = True
    ad_end: bool = True
    online: bool = True
    offline: bool = True


class TwitchSettings(Settings):
    channel: _Login | None = None
    events: Events = Field(default_factory=Events)
    redemptions: tuple[_Term, ...] = ()  # the titles of the rewards that it reacts to
    ignore: tuple[_Login, ...] = KNOWN_BOTS
    blocked_terms: tuple[_Term, ...] = ()
    viewer_cooldown_s: float = Field(20, ge=0)
    on_air: _Snowflake | None = None  # a voice channel
