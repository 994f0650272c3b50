"""Read a card's book, a V3 lorebook or a SillyTavern World Info file, and name what is not honoured."""

import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any, get_args

from pydantic import ValidationError

from operators.errors import SettingsError
from operators.lore.entries import MAX_ENTRIES, Book, Entry, Logic
from operators.lore.keys import compile_pattern, is_pattern
from operators.lore.macros import Macros
from operators.settings import Settings
from sources.cards.lenient import Spellings, Warn, lenient, respelled, table

_BOOK: Spellings = {
    "scan_depth": ("scan_depth",),
    "token_budget": ("token_budget",),
    "recursive": ("recursive_scanning",),
}
_ENTRY: Spellings = {
    "name": ("comment", "name"),
    "enabled": ("enabled",),
    "constant": ("constant",),
    "keys": ("keys", "key"),
    "secondary_keys": ("secondary_keys", "keysecondary"),
    "case_sensitive": ("case_sensitive", "caseSensitive"),
    "whole_words": ("match_whole_words", "matchWholeWords"),
    "order": ("insertion_order", "order"),
    "probability": ("probability",),
    "scan_depth": ("scan_depth", "scanDepth"),
    "sticky": ("sticky",),
    "delay": ("delay",),
    "exclude_recursion": ("exclude_recursion", "excludeRecursion"),
    "prevent_recursion": ("prevent_recursion", "preventRecursion"),
    "groups": ("group",),
    "group_weight": ("group_weight", "groupWeight"),
    "group_override": ("group_override", "groupOverride"),
    "content": ("content",),
}
_SWITCHES: Spellings = {
    "disable": ("disable",),
    "selective": ("selective",),
    "logic": ("selectiveLogic",),
    "use_probability": ("useProbability",),
    "recursion_level": ("delay_until_recursion", "delayUntilRecursion"),
    "depth": ("depth",),
}
_NOT_HONOURED: Spellings = {
    "cooldown": ("cooldown",),
    "priority (order decides)": ("priority",),
    "matching by vector": ("vectorized",),
    "group scoring": ("use_group_scoring", "useGroupScoring"),
    "automation": ("automation_id", "automationId"),
    "ignoring the budget": ("ignore_budget", "ignoreBudget"),
    "generation triggers": ("triggers",),
    "matching against the card's text": tuple(
        spelling
        for part in ("character_description", "character_personality", "persona_description", "scenario")
        for spelling in (f"match_{part}", "match" + part.title().replace("_", ""))
    ),
}
_USUAL_POSITIONS = (0, 1, "0", "1", "", "before_char", "after_char")
_DECORATORS = re.compile(r"\s*(?:@@.*\n*)*")
_FORCING = frozenset({"@@activate", "@@dont_activate"})
_SHOWN = 5  # entries that a warning names


class _Switches(Settings):
    """Fields that change the meaning of others."""

    disable: bool = False
    selective: bool = False
    logic: int = 0
    use_probability: bool = True
    recursion_level: int = 0
    depth: int = 4  # only checked: lore has its own place in the prompt


def parse_lorebook(document: Mapping[str, Any], warn: Warn) -> Book:
    """A lorebook file, or the book inside a card."""
    if other := _other_format(document):
        raise SettingsError(f"it is a lorebook for {other}. Convert it to SillyTavern's World Info first.")
    inner = table(document.get("data")) or table(document)
    book = table(inner.get("character_book")) or inner
    if not isinstance(book.get("entries"), list | dict):
        raise SettingsError("it holds no lorebook: there are no entries.")
    return parse_book(book, warn)


def parse_book(book: Mapping[str, Any], warn: Warn) -> Book:
    written = book.get("entries")
    if isinstance(written, dict):  # in the order of the numbers that are its keys, as JavaScript reads it
        written = [written[key] for key in sorted(written, key=lambda key: str(key).zfill(20))]
    listed = written if isinstance(written, list) else []
    if len(listed) > MAX_ENTRIES:
        raise SettingsError(f"its lorebook has more than {MAX_ENTRIES:,} entries.")
    concerns: defaultdict[str, list[str]] = defaultdict(list)
    entries = []
    for number, fields in enumerate(listed):
        found: list[str] = []
        entries.append(_entry(table(fields), found.append))
        for concern in dict.fromkeys(found):
            concerns[concern].append(f"#{number}")
    options = lenient(Book, respelled(book, _BOOK), lambda concern: warn(f"lorebook: {concern}"))
    try:
        whole = Book.model_validate({**dict(options), "entries": entries})
    except ValidationError as error:
        raise SettingsError(f"its lorebook has {error.errors()[0]['ctx']['error']}.") from None
    for number, entry in enumerate(entries):  # only now, when the cost of compiling is known to be bounded
        keys = filter(is_pattern, (*entry.keys, *entry.secondary_keys))
        if not all(map(compile_pattern, keys)):
            concerns["a regex key is faulty or too large, and counts as plain text"].append(f"#{number}")
    for concern, numbers in concerns.items():
        more = f" and {len(numbers) - _SHOWN:,} more" if len(numbers) > _SHOWN else ""
        warn(f"lore {', '.join(numbers[:_SHOWN])}{more}: {concern}")
    return whole


def warn_of_macros(text: str, warn: Warn) -> None:
    unknown: set[str] = set()
    Macros("").expand(text, unknown)
    for name in sorted(unknown):
        warn("not honoured: the macro {{" + name + "}}, which prompts leave out")


def _entry(own: dict[str, Any], warn: Warn) -> Entry:
    fields = own | table(own.get("extensions"))
    values = respelled(fields, _ENTRY)
    for name in ("keys", "secondary_keys", "groups"):
        if isinstance(text := values.get(name), str):
            values[name] = [text] if is_pattern(text) else text.split(",")
    entry = lenient(Entry, values, warn)
    switches = lenient(_Switches, respelled(fields, _SWITCHES), warn)
    content = entry.content.replace("\r\n", "\n").replace("\r", "\n")
    heading = (_DECORATORS.match(content) or [""])[0]
    decorators = {line.split()[0] for line in heading.split("\n") if line.strip()}
    entry = entry.model_copy(
        update={
            "enabled": entry.enabled
            and not switches.disable
            and decorators & _FORCING != {"@@dont_activate"},
            "constant": entry.constant or "@@activate" in decorators,
            "keys": tuple(filter(None, entry.keys)),
            "secondary_keys": tuple(filter(None, entry.secondary_keys)) if switches.selective else (),
            "secondary_logic": dict(enumerate(get_args(Logic))).get(switches.logic, "any"),
            "probability": entry.probability if switches.use_probability else 100,
            "delay_until_recursion": switches.recursion_level > 0,
            "groups": tuple(filter(None, entry.groups)),
            "content": content.removeprefix(heading).strip(),
        }
    )
    if entry.enabled:
        ignored = {name: any(map(fields.get, spellings)) for name, spellings in _NOT_HONOURED.items()} | {
            "a position by depth, note or examples": fields.get("position", 0) not in _USUAL_POSITIONS,
            "recursion levels (all count as the first)": switches.recursion_level > 1,
            "character filters": bool(table(fields.get("characterFilter")).get("names")),
        }
        for name in [*filter(ignored.get, ignored), *sorted(decorators - _FORCING)]:
            warn(f"not honoured: {name}")
        warn_of_macros(entry.content, warn)
        if not entry.content or not (entry.keys or entry.constant):
            warn("never fires, as it has no " + ("keys" if entry.content else "content"))
    return entry


def _other_format(document: Mapping[str, Any]) -> str | None:
    if "lorebookVersion" in document:
        return "NovelAI"
    return (
        "Agnai" if document.get("kind") == "memory" else "RisuAI" if document.get("type") == "risu" else None
    )
