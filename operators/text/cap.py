"""Cuts text into parts that fit a platform's length limit."""

import regex

from operators.text.fences import Fence, fence_after
from operators.text.incremental import Processor

JOINS_PREVIOUS = r"[\p{GCB=Extend}\p{GCB=ZWJ}\p{GCB=SpacingMark}]"
_LAST_SPACE = regex.compile(rf"(?r)\s(?!{JOINS_PREVIOUS})(?=.)", regex.DOTALL)
_GRAPHEME = regex.compile(r"\X")
_LOOKAHEAD = 2  # a cut depends on the character at the limit and on the one after it


class Capper(Processor):
    """Cuts at the last whitespace that fits, else between graphemes, and strips each part.

    A code fence is cut between lines where possible, closed, and reopened with its language.
    """

    def __init__(self, cap: int) -> None:
        self._cap = cap
        self._text = ""

    def feed(self, text: str) -> list[str]:
        parts = []
        for start in range(0, len(text), self._cap):  # in blocks, so that no cut copies a long remainder
            self._text = (self._text + text[start : start + self._cap]).lstrip()
            while len(self._text) >= self._cap + _LOOKAHEAD:
                parts.append(self._take_part())
        return parts

    def finish(self) -> list[str]:
        parts = []
        self._text = self._text.rstrip()
        while len(self._text) > self._cap:
            parts.append(self._take_part())
        rest, self._text = self._text, ""
        return [*parts, rest] if rest else parts

    def _take_part(self) -> str:
        part, rest = _cut(self._text, self._cap)
        self._text = rest.lstrip()
        return part.rstrip()


def _cut(text: str, cap: int) -> tuple[str, str]:
    cut = _last_break(text, 0, cap)
    fence, opening_line = _open_fence(text[:cut])
    if not fence or len(fence.opening + fence.closing) > cap // 2:
        return text[:cut], text[cut:]
    code_start, limit = opening_line.stop + 1, cap - len(fence.closing)
    cut = text.rfind("\n", code_start, limit + 1)
    if cut < 0 or not text[code_start:cut].strip():
        if opening_line.start:  # not one line of code fits here, so the fence begins the next part
            return text[: opening_line.start], text[opening_line.start :]
        cut = _last_break(text, code_start if code_start < limit else len(fence.opening), limit)
    rest = text[cut + 1 :] if text[cut] == "\n" else text[cut:]
    return text[:cut].rstrip() + fence.closing, fence.opening + rest


def _last_break(text: str, start: int, limit: int) -> int:
    """The best place to cut after `start`, up to `limit`."""
    if space := _LAST_SPACE.search(text, start + 1, limit + _LOOKAHEAD):
        return space.start()
    last_grapheme = _GRAPHEME.findall(text, start, limit + 1)[-1]
    boundary = limit + 1 - len(last_grapheme)
    return boundary if boundary > start else limit  # one grapheme can be longer than the cap


def _open_fence(text: str) -> tuple[Fence | None, range]:
    """The fence that is open at the end of the text, and the line that opened it."""
    fence: Fence | None = None
    opening_line, start = range(0), 0
    for line in text.split("\n"):
        if not fence:
            opening_line = range(start, start + len(line))
        fence = fence_after(line, fence)
        start += len(line) + 1
    return fence, opening_line
