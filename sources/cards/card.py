"""Read a character card of any version."""

import unicodedata
from collections.abc import Mapping
from typing import Any

from operators.errors import SettingsError
from operators.lore.entries import Book
from operators.settings import Settings
from sources.cards.lenient import Spellings, Warn, lenient, respelled, table
from sources.cards.lorebook import parse_book, warn_of_macros

MAX_TEXT_BYTES = 1_000_000  # of all fields together, without the lorebook
MAX_GREETINGS = 1000
MAX_NAME_LENGTH = 100

_TEXTS: Spellings = {
    "description": ("description", "char_persona"),
    "personality": ("personality",),
    "scenario": ("scenario", "world_scenario"),
    "greeting": ("first_mes", "char_greeting", "greeting"),
    "examples": ("mes_example", "example_dialogue"),
    "system_prompt": ("system_prompt",),
    "post_history": ("post_history_instructions",),
}
_OTHERS: Spellings = {
    "name": ("name", "char_name"),
    "nickname": ("nickname",),
    "alternate_greetings": ("alternate_greetings",),
    "group_only_greetings": ("group_only_greetings",),
    "creator_notes": ("creator_notes", "creatorcomment"),
}
_NOTE: Spellings = {"depth_note": ("prompt",), "depth": ("depth",)}
_NOT_HONOURED = {
    "regex_scripts": "regex scripts",
    "risuai": "RisuAI's scripts and modules",
    "tavern_helper": "Tavern Helper scripts",
    "TavernHelper_scripts": "Tavern Helper scripts",
}


class Card(Settings):
    name: str = ""
    nickname: str = ""
    description: str = ""
    personality: str = ""
    scenario: str = ""
    greeting: str = ""
    examples: str = ""
    system_prompt: str = ""
    post_history: str = ""
    depth_note: str = ""
    depth: int = 4
    alternate_greetings: tuple[str, ...] = ()
    group_only_greetings: tuple[str, ...] = ()
    creator_notes: str = ""
    book: Book = Book()

    @property
    def greetings(self) -> list[str]:
        every = (self.greeting, *self.group_only_greetings, *self.alternate_greetings)
        return [greeting for greeting in every if greeting.strip()]


def parse_card(document: Mapping[str, Any], warn: Warn) -> Card:
    fields = table(document) | table(document.get("data"))
    _require_card(fields)
    extensions = table(fields.get("extensions"))
    note = respelled(table(extensions.get("depth_prompt")), _NOTE)
    card = lenient(Card, respelled(fields, {**_TEXTS, **_OTHERS}) | note, warn)
    if len(card.model_dump_json().encode()) > MAX_TEXT_BYTES or len(card.greetings) > MAX_GREETINGS:
        raise SettingsError(
            f"it has more than {MAX_TEXT_BYTES:,} bytes of text or {MAX_GREETINGS:,} greetings."
        )
    book = parse_book(table(fields.get("character_book")), warn)
    name, nickname = _as_typed(card.name), _as_typed(card.nickname)
    if not name:
        warn("its name is blank. Set `name` in character.toml")
    if card.depth_note.strip() and card.depth:
        warn("not honoured: the depth of the character's note, which goes after the history")
    for key in filter(extensions.get, _NOT_HONOURED):
        warn(f"not honoured: {_NOT_HONOURED[key]}")
    if fields.get("assets"):
        warn("not honoured: images and other assets, which stay in the original")
    if isinstance(world := extensions.get("world"), str) and world and not book.entries:
        warn(
            f"it links to the lorebook {world!r}, which it does not hold. Add that with `familiar lore import`"
        )
    warn_of_macros("\n".join(getattr(card, field) for field in (*_TEXTS, "depth_note")), warn)
    return card.model_copy(update={"name": name or nickname, "nickname": nickname, "book": book})


def _as_typed(name: str) -> str:
    """On one line, with each accent joined to its letter, as it is in a message."""
    return " ".join(unicodedata.normalize("NFC", name).split())[:MAX_NAME_LENGTH].strip()


def _require_card(fields: Mapping[str, Any]) -> None:
    """A name and a description alone would let any package.json pass."""
    if "entries" in fields:
        raise SettingsError("it is a lorebook, not a card. Add it with `familiar lore import`.")
    texts = respelled(fields, _TEXTS).keys()
    labelled = str(fields.get("spec")).startswith("chara_card") and (texts or "name" in fields)
    bare = texts and fields.keys() <= {"name", "description", "char_name", "char_persona"}
    if not (labelled or bare or texts - {"description"}):
        raise SettingsError("it is not a character card: it has no personality, scenario or greeting.")
