"""Tell the familiar, in words, what happened on the stream."""

import json
from collections.abc import Sequence

from operators.twitch.events import Happening, Kind

SUPPORT: frozenset[Kind] = frozenset({"sub", "resub", "gift", "cheer", "raid"})  # always thanked, by name
NAMED_FOLLOWERS = 5

_WORDS: dict[Kind, str] = {
    "sub": "{who} subscribed. Thank them by name.",
    "resub": "{who} resubscribed, for {amount} months in all. Thank them by name.",
    "gift": "{who} gifted {amount} subs. Thank them by name.",
    "cheer": "{who} cheered {amount} bits. Thank them by name.",
    "raid": "{who} is raiding with {amount} viewers. Welcome them by name.",
    "follow": "{who} followed. Thank them.",
    "redemption": "{who} redeemed {title}.",
    "ad_start": "An ad break of {amount} seconds has begun.",
    "ad_end": "The ad break is over.",
    "online": "The stream has gone live.",
    "offline": "The stream has ended.",
}


def describe(happening: Happening, who: str) -> str:
    told = _WORDS[happening.kind].format(who=who, amount=happening.amount, title=_quoted(happening.title))
    return f"{told} They wrote: {_quoted(happening.text)}" if happening.text else told


def several(names: Sequence[str]) -> str:
    named, rest = names[:NAMED_FOLLOWERS], names[NAMED_FOLLOWERS:]
    return ", ".join(named) + (f" and {len(rest)} more" if rest else "")


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
