"""The files into which cards and lorebooks are turned, for the operator to edit."""

import json
import re
from collections.abc import Mapping
from typing import Any

from operators.lore.entries import Book
from sources.cards.card import Card

_NOT_LITERAL = re.compile(r"'''|[\x00-\x08\x0b-\x1f]")


def persona_files(card: Card) -> dict[str, str]:
    """By path within the persona's folder. Each field is kept as it was written."""
    greeting, *others = card.greetings or [""]
    optional = {
        "personality.md": card.personality,
        "scenario.md": card.scenario,
        "system-prompt.md": card.system_prompt,
        "examples.md": card.examples,
        "greeting.md": greeting,
        "post-history.md": card.post_history,
        "depth-note.md": card.depth_note,
        "nickname.md": card.nickname,
        **{f"greetings/{number}.md": text for number, text in enumerate(others, 1)},
    }
    return {"description.md": card.description} | {
        name: text for name, text in optional.items() if text.strip()
    }


def book_toml(book: Book) -> str:
    """The options, then the entries without the keys that have their default."""
    tables = [toml_keys(book.model_dump(exclude={"entries"}, exclude_none=True))]
    for number, entry in enumerate(book.entries):
        tables.append(f"[[entries]]  # {number}\n{toml_keys(entry.model_dump(exclude_defaults=True))}")
    return "\n".join(tables)


def toml_keys(values: Mapping[str, Any]) -> str:
    """JSON's scalars and lists are valid TOML, and far quicker to write than through tomlkit."""

    def literal(key: str, value: Any) -> str:
        if key == "content" and not _NOT_LITERAL.search(value):
            return f"'''\n{value}\n'''"
        whole = isinstance(value, float) and value.is_integer()
        return json.dumps(int(value) if whole else value, ensure_ascii=False)

    return "".join(f"{key} = {literal(key, value)}\n" for key, value in values.items())
