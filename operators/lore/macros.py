"""Expand the macros of character cards. What a macro yields is never read as a macro again."""

import re
from dataclasses import dataclass
from datetime import datetime
from random import Random

ANYONE = "the user"  # {{user}} in text that every speaker shares
MAX_NESTING = 20

_TOKEN = re.compile(r"(\{\{(?!\{)|\}\}|<(?:bot|char|user|start)>)", re.IGNORECASE)
_CALL = re.compile(r"(//|#?if\b|roll\b|[#/]?[a-z_][\w+-]*(?=\s*(?::|\Z)))\s*(.*)", re.IGNORECASE | re.DOTALL)
_DICE = re.compile(r"(?:(\d{0,2})d)?([1-9]\d{0,8})([+-]\d{1,9})?", re.IGNORECASE)
_TRIM = "\0"
_SILENT = frozenset({"//", "comment", "hidden_key", "noop", "original"})
_CLOCK = {  # the format, and what stands in where the text must not change
    "time": ("%H:%M", "the current time"),
    "isotime": ("%H:%M", "the current time"),
    "date": ("%B %d, %Y", "the current date"),
    "isodate": ("%Y-%m-%d", "the current date"),
    "weekday": ("%A", "the current day"),
}


@dataclass(frozen=True, slots=True)
class Macros:
    """Without `now` and `chance`, a text always expands to the same bytes."""

    char: str
    user: str = ANYONE
    now: datetime | None = None
    chance: Random | None = None

    def expand(self, text: str, unknown: set[str] | None = None) -> str:
        """Macros that mean nothing here are removed, and their names added to `unknown`."""
        tokens = _TOKEN.split(text)
        if len(tokens) == 1:
            return text.strip()
        fixed = Random(text)
        tags = {"<bot>": self.char, "<char>": self.char, "<user>": self.user, "<start>": "[An example]"}
        unclosed: list[list[str]] = [[]]
        for token in tokens:
            if token == "{{" and len(unclosed) <= MAX_NESTING:
                unclosed.append([])
            elif token == "}}" and len(unclosed) > 1:
                body = "".join(unclosed.pop())
                call = _CALL.fullmatch(body.strip())
                value = self._value(call[1].lower(), call[2], fixed) if call else "{{" + body + "}}"
                if call and value is None and unknown is not None:
                    unknown.add(call[1])
                unclosed[-1].append(value or "")
            else:
                unclosed[-1].append(tags.get(token.lower(), token))
        expanded = "{{".join(map("".join, unclosed))
        return "".join(part.strip("\r\n") for part in expanded.split(_TRIM)).strip()

    def _value(self, name: str, rest: str, fixed: Random) -> str | None:
        argument = rest.lstrip(":")
        match name:
            case "char" | "bot" | "charifnotgroup":
                return self.char
            case "user":
                return self.user
            case "random":
                return (self.chance or fixed).choice(_options(rest))
            case "pick":
                return fixed.choice(_options(rest))
            case "roll" if dice := _DICE.fullmatch(argument.replace(" ", "")):
                throws = ((self.chance or fixed).randint(1, int(dice[2])) for _ in range(int(dice[1] or 1)))
                return str(sum(throws) + int(dice[3] or 0))
            case "reverse":
                return argument[::-1]
            case "newline":
                return "\n"
            case "trim":
                return _TRIM
            case _ if name in _CLOCK:
                layout, timeless = _CLOCK[name]
                return self.now.strftime(layout) if self.now else timeless
        return "" if name in _SILENT else None


def _options(rest: str) -> list[str]:
    if "::" in rest:
        return rest.lstrip(":").split("::")
    return [option.strip().replace("\\,", ",") for option in re.split(r"(?<!\\),", rest.removeprefix(":"))]
