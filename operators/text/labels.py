"""Handles the `Name:` labels that a model copies from its prompt."""

from collections.abc import Sequence
from functools import lru_cache

import regex

from operators.text.fences import Lines

_INDENT = r"[ \t]{0,8}"
_EMPHASIS = r"[*_`]{0,3}"
_COLON = r" ?[:：]"


class Labels:
    """Strips the familiar's own labels from the start of each line, and stops at anyone else's."""

    def __init__(self, own_names: Sequence[str], other_names: Sequence[str]) -> None:
        self.stopped = False
        self._own = _compile(
            rf"{_INDENT}(?P<open>{_EMPHASIS}){_any_of(own_names)}"
            rf"(?P<closed>(?P=open){_COLON}|{_COLON}(?P=open))?(?(closed)|{_COLON})"
        )
        self._any = _compile(
            rf"{_INDENT}{_EMPHASIS}{_any_of([*own_names, *other_names])}{_EMPHASIS}{_COLON}{_EMPHASIS}"
        )
        self._other = _compile(rf"{_INDENT}{_EMPHASIS}{_any_of(other_names)}{_EMPHASIS}{_COLON}")
        self._lines = Lines()
        self._at_line_start = True
        self._after_own_label = False
        self._held = ""  # the start of a line, while it could still be a label
        self._emphasis = ""  # opened before a label and closed later, as in "*Aria: waves*"

    def take(self, char: str) -> str:
        """Return the text that this character settles."""
        if self.stopped:
            return ""
        if not self._at_line_start:
            return self._show(char)
        if self._after_own_label and not self._held and char in " \t":
            return ""
        self._held += char
        if not self._any.fullmatch(self._held, partial=True):
            return self._settle()
        if not self._after_own_label and self._other.match(self._held) and not self._own.match(self._held):
            self.stopped, self._held = True, ""
        return ""

    def finish(self) -> str:
        shown = ""
        while self._held:
            shown += self._settle()
        return shown

    def _settle(self) -> str:
        held, self._held = self._held, ""
        if label := self._own.match(held):
            self._after_own_label = True
            self._emphasis += "" if label["closed"] else label["open"]
            return "".join(map(self.take, held[label.end() :]))
        text, self._emphasis = self._emphasis + held, ""
        return "".join(map(self._show, text))

    def _show(self, char: str) -> str:
        self._lines.take(char)
        self._at_line_start = char == "\n" and not self._lines.fence
        self._after_own_label = False
        return char


def _any_of(names: Sequence[str]) -> str:
    choices = "|".join(regex.escape(name.strip()) for name in names if name.strip())
    return rf"\[?(?:{choices})\]?" if choices else "(?!)"


@lru_cache(maxsize=64)  # regex's own cache would keep 500, and a crowd makes a new one each turn
def _compile(pattern: str) -> regex.Pattern[str]:
    return regex.compile(pattern, regex.IGNORECASE, cache_pattern=False)
