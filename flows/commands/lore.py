"""`familiar lore import` and `familiar lore test`"""

import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.files import write_atomically
from flows.config.home import Home, slug
from flows.persona import Persona, read_book
from operators.context.prompt import pack
from operators.errors import FamiliarError
from operators.lore.activation import marked
from operators.lore.index import Item
from operators.messages import Channel
from sources.cards.editable import book_toml

_SPEAKER = "Someone"
_MAX_WARNINGS = 40


def import_(arguments: Namespace) -> None:
    home, path = Home.find(Environment.load()).require(), arguments.file
    warnings: list[str] = []
    book = read_book(path, warnings.append)
    if path.resolve().parent == home.lore.resolve():
        raise FamiliarError(
            f"{path} is in use as it is. To make it an editable file, move it out of lore/ first."
        )
    original, text = path.read_bytes(), book_toml(book).encode()
    for number in count(1):
        stem = (slug(path.stem) or "lore") + (f"-{number}" if number > 1 else "")
        editable, kept = home.lore / f"{stem}.toml", home.originals / "lore" / (stem + path.suffix)
        if editable.exists() and (_holds(editable, text) or _holds(kept, original)):
            print(f"{editable} holds this lorebook already.")
            return
        if not editable.exists() and (not kept.exists() or _holds(kept, original)):
            break
    write_atomically(kept, original)
    write_atomically(editable, text)
    print(f"Made {editable}; lore entries: {len(book.entries):,}")
    print_warnings(home, warnings)


def test(arguments: Namespace) -> None:
    config = Config(Home.find(Environment.load()).require())
    persona, messages = Persona(config), [marked(_SPEAKER, arguments.text)]
    selection = persona.select(config.in_force(Channel("")), messages, persona.macros(_SPEAKER))
    for fired in selection.fired:
        print(f"{_label(fired.item)} ({fired.cause})", *fired.text.splitlines(), sep="\n    ")
    for item, reason in selection.left_out.items():
        print(f"Left out: {_label(item)} ({reason})", file=sys.stderr)
    if not selection.fired:
        print("No entry fires.", file=sys.stderr)


def print_warnings(home: Home, warnings: Sequence[str]) -> None:
    """Those of an import, then whatever the familiar's budgets have no room for."""
    more = [f"and {len(warnings) - _MAX_WARNINGS:,} more"] if len(warnings) > _MAX_WARNINGS else []
    for warning in (*warnings[:_MAX_WARNINGS], *more, *_over_budget(Config(home))):
        print(f"Warning: {warning}", file=sys.stderr)


def _over_budget(config: Config) -> Iterator[str]:
    persona, settings = Persona(config), config.in_force(Channel(""))
    _, cut = pack(persona.standing(settings), settings.limits.prompt_tokens)
    if cut:
        yield f"too long for a prompt: {', '.join(cut)}. Raise prompt_tokens under [limits] in character.toml"
    if oversized := persona.oversized(settings):
        yield (
            f"{len(oversized):,} lore entries cannot fit the budget, such as {_label(oversized[0])}."
            " Raise lore_tokens under [limits] in character.toml, or the book's token_budget"
        )


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.read_bytes() == content


def _label(item: Item) -> str:
    return f"{item.title} #{item.number} {item.entry.name}".strip()
