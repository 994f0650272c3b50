"""Lorebooks made ready for scanning, so that a turn looks only at the entries that could fire."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import regex

from operators.lore.entries import Book, Entry
from operators.lore.keys import Key, Text, compile_pattern, is_pattern
from operators.lore.macros import Macros

MESSAGE_MARK = "\x01"  # opens each scanned message, as in SillyTavern; some regex keys rely on it


@dataclass(frozen=True, slots=True, eq=False)
class Item:
    """An entry in its book."""

    title: str
    number: int
    book: Book
    entry: Entry
    keys: tuple[Key, ...]
    secondary_keys: tuple[Key, ...]

    @property
    def depth(self) -> int:
        own = self.entry.scan_depth
        return (self.book.scan_depth if own is None else own) + self.entry.sticky

    @property
    def place(self) -> tuple[float, str, int]:
        return (self.entry.order, self.title, self.number)


class Index:
    def __init__(self, books: Mapping[str, Book], char: str) -> None:
        # {{user}} in a key stands for any speaker.
        self._in_words = Macros(char, MESSAGE_MARK)
        self._in_patterns = Macros(regex.escape(char), f"[^{MESSAGE_MARK}:]+")
        items = [
            Item(
                title,
                number,
                book,
                entry,
                self._keys(entry.keys, entry),
                self._keys(entry.secondary_keys, entry),
            )
            for title, book in books.items()
            for number, entry in enumerate(book.entries)
            if entry.enabled and entry.content
        ]
        self.standing = [item for item in items if item.entry.standing]
        self.changing = [item for item in items if not item.entry.standing]
        self.messages_needed = max(
            (max(item.depth, item.entry.delay, 1) for item in self.changing), default=0
        )
        self._by_hint: defaultdict[str, list[Item]] = defaultdict(list)
        for item in self.changing:
            for hint in {""} if item.entry.constant else {key.hint for key in item.keys}:
                self._by_hint[hint].append(item)

    def candidates(self, text: Text) -> set[Item]:
        return {item for hint in self._by_hint.keys() & text.hints() for item in self._by_hint[hint]}

    def _keys(self, written: Iterable[str], entry: Entry) -> tuple[Key, ...]:
        texts = ((self._in_patterns if is_pattern(key) else self._in_words).expand(key) for key in written)
        return tuple(
            Key(Text.of(text), compile_pattern(text), entry.case_sensitive, entry.whole_words)
            for text in texts
            if text
        )
