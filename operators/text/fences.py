"""Where Markdown code fences open and close."""

from dataclasses import dataclass

import regex

# Models also open a fence after other text on the line, and close it straight after the code.
_OPENING = regex.compile(r"\s*+(?P<ticks>`{3,}+)(?P<info>[^`]*+)|[^`]++(?P<ticks>`{3,}+)(?P<info>\S*+)\s*+")
_LANGUAGE = regex.compile(r"[\w+#.-]{1,32}+(?!\S)")


@dataclass(frozen=True, slots=True)
class Fence:
    ticks: str
    language: str

    @property
    def opening(self) -> str:
        return f"{self.ticks}{self.language}\n"

    @property
    def closing(self) -> str:
        return f"\n{self.ticks}"

    def is_closed_by(self, line: str) -> bool:
        return line.rstrip().endswith(self.ticks) or line.lstrip().startswith(self.ticks + " ")


def fence_after(line: str, fence: Fence | None) -> Fence | None:
    """The fence that is open after a line, given the one that was open before it."""
    if "```" not in line:
        return fence
    if fence:
        return None if fence.is_closed_by(line) else fence
    opening = _OPENING.fullmatch(line)
    if not opening or "`" in opening["info"]:
        return None
    language = _LANGUAGE.match(opening["info"].strip())
    return Fence(opening["ticks"], language[0] if language else "")


class Lines:
    """Follows a text, a character at a time, to know whether its current line is in a fence."""

    def __init__(self) -> None:
        self.fence: Fence | None = None
        self._line: list[str] = []

    def take(self, char: str) -> bool:
        """Return whether the character ends a blank line outside any fence."""
        self._line.append(char)
        if char != "\n":
            return False
        line, self._line = "".join(self._line), []
        self.fence = fence_after(line, self.fence)
        return line.isspace() and not self.fence
