"""Removes what a model writes but must never be posted: name labels, others' lines and the silent marker."""

from collections.abc import Sequence

import regex

from operators.bridge import Operator
from operators.errors import ModelError
from operators.model import Piece
from operators.text.incremental import Processor, incrementally
from operators.text.labels import Labels

SILENT = "[silent]"

_WRAPPERS = "*_~`|"
_WRAPPING = f"[{_WRAPPERS}]{{0,6}}"
_BARE_MARKER = rf"\\?\[{SILENT[1:-1]}\\?\]"  # its brackets may be escaped
_POSSIBLE_MARKER = regex.compile(_WRAPPING + _BARE_MARKER + _WRAPPING, regex.IGNORECASE)
_MARKER = regex.compile(rf"({_WRAPPING}){_BARE_MARKER}\1", regex.IGNORECASE)
_MARKER_STARTS = _WRAPPERS + "\\["
_DECORATION = _WRAPPERS + '>#"()[]'


def clean(own_names: Sequence[str], other_names: Sequence[str]) -> Operator[Piece, Piece]:
    """Emit the reply without leading whitespace, the familiar's own labels or the silent marker.

    At a line labelled with one of `other_names` it completes, which closes the request upstream; if
    that leaves no reply, it fails with a transient ModelError. Labels in
    a code fence are left alone. Text is held only while it could be a label or the marker, and an error or
    a Retract drops it.
    """
    return incrementally(lambda: _Cleaner(Labels(own_names, other_names)))


class _Cleaner(Processor):
    """Decides a character at a time, so token boundaries cannot matter."""

    def __init__(self, labels: Labels) -> None:
        self._marker = _MarkerFilter()
        self._labels = labels
        self._has_spoken = False
        self._opening: list[str] = []  # decoration, which is no reply if it only surrounded the marker

    def feed(self, text: str) -> list[str]:
        shown = ""
        for char in text:
            for kept in self._marker.take(char):
                shown += self._once_spoken(self._labels.take(kept))
            if self._labels.stopped:
                self.done = True
                if not self._has_spoken and not self._marker.seen:
                    raise ModelError(
                        "The model wrote only someone else's lines.", transient=True, retry_after_s=0
                    )
                break
        return [shown] if shown else []

    def finish(self) -> list[str]:
        held = "".join(map(self._labels.take, self._marker.release())) + self._labels.finish()
        shown = self._once_spoken(held)
        if not self._marker.seen:
            shown += "".join(self._opening).lstrip()
        return [shown] if shown else []

    def _once_spoken(self, text: str) -> str:
        if self._has_spoken:
            return text
        if self._marker.seen:
            text = text.lstrip(".")
        self._opening.append(text)
        if all(char.isspace() or char in _DECORATION for char in text):
            return ""
        opening, self._opening, self._has_spoken = "".join(self._opening), [], True
        return opening.lstrip()


class _MarkerFilter:
    """Removes the marker together with the markup that wraps it."""

    def __init__(self) -> None:
        self.seen = False
        self._held = ""

    def take(self, char: str) -> str:
        if self._held and _POSSIBLE_MARKER.fullmatch(self._held + char, partial=True):
            self._held += char
            return ""
        released = self.release() if self._held else ""
        if char not in _MARKER_STARTS:
            return released + char
        self._held = char
        return released

    def release(self) -> str:
        text, markers = _MARKER.subn("", self._held)
        self.seen |= markers > 0
        self._held = ""
        return text
