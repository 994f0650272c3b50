"""Guess, with no model, which messages carry on a conversation with the familiar though they do not name it."""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

import regex

PARTNER_S = 300.0
LAST_WORD_S = 60.0
KNOWN_NAMES = 200

_WORD = regex.compile(r"\w[\w-]*")
_FOR_ANOTHER = regex.compile(r"\s*(?:[@!]\w|[\w|^-]+: )")  # a mention, a bot's command, or "Name: "


@dataclass(slots=True)
class Attention:
    """One channel's. Times are in seconds, on any one clock."""

    _names: deque[str] = field(default_factory=lambda: deque(maxlen=KNOWN_NAMES))
    _partners: dict[str, float] = field(default_factory=dict)  # spoken to then, and silent since
    _last_word_at: float | None = None

    def spoke(self, to: Iterable[str], time_s: float) -> None:
        """The familiar said something to the people with these names."""
        self._partners = {name: then for name, then in self._partners.items() if time_s - then <= PARTNER_S}
        self._partners |= dict.fromkeys(map(_short, to), time_s)
        self._last_word_at = time_s

    def named_in(self, text: str) -> set[str]:
        """Who is named, of those who have spoken lately."""
        return set(_WORD.findall(text.casefold())).intersection(self._names)

    def hear(self, name: str, text: str, time_s: float) -> bool:
        """Whether it is for nobody else, and is the first from someone the familiar spoke to, or comes straight
        after the familiar from someone who was already in the conversation."""
        name = _short(name)
        spoken_to_at, last_word_at, self._last_word_at = (
            self._partners.pop(name, None),
            self._last_word_at,
            None,
        )
        is_partner = spoken_to_at is not None and time_s - spoken_to_at <= PARTNER_S
        is_next = last_word_at is not None and time_s - last_word_at <= LAST_WORD_S and name in self._names
        if name not in self._names:
            self._names.append(name)
        return (is_partner or is_next) and not self.named_in(text) - {name} and not _FOR_ANOTHER.match(text)


def _short(name: str) -> str:
    """What others would call them."""
    return str(next(iter(_WORD.findall(name.casefold())), name))
