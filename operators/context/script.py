"""Write people's messages for a model so that they stay those people's words."""

import re
from collections.abc import Iterable

from reactivex import Observable

from operators.bridge import from_call
from operators.messages import Line
from operators.model import estimate_tokens
from operators.ports import History
from operators.turn.turn import Character, Turn

_ROLES = frozenset({"system", "assistant", "user", "developer", "tool"})
_NOT_IN_NAMES = re.compile(r"[\s:：\[\]<>]+")
# Servers read a chat template's control tokens even inside a message.
_CONTROL_TOKEN = re.compile(
    r"<(?=[|｜]|/?s>|\w+_of_\w+>|[be]os>|/?think>|\w+\|>|</?SYS>>)|\[(?=/?(?:INST|SYSTEM_PROMPT)\])"
)
_SIDE_LINES = 20
_SIDE_TOKENS_A_LINE = 150


def defuse(text: str) -> str:
    """Break each control token with a zero-width space."""
    return _CONTROL_TOKEN.sub("\\g<0>\u200b", text)


def clip(text: str, tokens: int) -> str:
    """The text, cut to about so many tokens and marked if it was longer."""
    size = estimate_tokens(text)
    return text if size <= tokens else text[: max(0, len(text) * (tokens - 3) // size)] + "…"


def speaker(line: Line, character: Character) -> str:
    """The author's label, which no person can make look like the familiar's or a role's."""
    if line.role == "assistant":
        return character.name
    name = _NOT_IN_NAMES.sub(" ", line.author.name).strip()[:80] or "Someone"
    taken = name.casefold() in _ROLES or name.casefold() in map(str.casefold, character.names)
    return f"{name} (a member)" if taken else name


def attributed(line: Line, character: Character, tokens: int) -> str:
    """The text with its speaker before every line, so that a line break cannot start someone else's turn."""
    label = speaker(line, character)
    rows = defuse(line.text).splitlines()
    return clip("\n".join(f"{label}: {row}" for row in rows if row.strip()) or f"{label}: …", tokens)


def script(lines: Iterable[Line], character: Character, tokens_a_line: int) -> str:
    return "\n".join(attributed(line, character, tokens_a_line) for line in lines)


def recent_script(turn: Turn, history: History) -> Observable[str]:
    """The last stretch of the conversation, for a side question."""
    recent = from_call(lambda: history.recent(turn.messages[-1], _SIDE_LINES))
    return recent.map(lambda transcript: script(transcript.lines, turn.character, _SIDE_TOKENS_A_LINE))
