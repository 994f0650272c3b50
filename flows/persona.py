"""Who the familiar is and what it knows, from the files under `memory/self/` and `lore/` as they now read."""

import logging
import time
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from random import Random

from reactivex import Observable

from flows.config.config import Config
from flows.config.files import Watched, files_in, naming, once_a_tick, read_text, read_toml
from flows.config.models import InForce
from operators.bridge import at_once, from_call
from operators.context.script import speaker
from operators.lore.activation import Selection, messages_to_scan
from operators.lore.entries import Book
from operators.lore.index import Index, Item
from operators.lore.keys import Finder
from operators.lore.macros import ANYONE, Macros
from operators.messages import Line, Transcript
from operators.ports import History
from operators.turn.turn import Character, Provider, Section, Turn
from sources.cards.containers import MAX_JSON_BYTES, read_file, unpack
from sources.cards.lenient import Warn
from sources.cards.lorebook import parse_lorebook
from sources.providers import HISTORY_LINES

BOOK_SUFFIXES = (".toml", ".json", ".lorebook", ".png", ".charx")

_TAIL = ("depth-note", "post-history")
_NOT_DEFINITION = frozenset({"system-prompt", "examples", "greeting", "nickname", *_TAIL})
_LABELS = {"personality": "Personality: ", "scenario": "Scenario: "}
_CROWD = f'Several people may talk here. "{ANYONE}" means whichever you are answering: use their own name.'
_LINES_A_MESSAGE = 8  # allowing for a reply's chunks

_files_in = once_a_tick(files_in)

log = logging.getLogger("familiar")


class Persona:
    def __init__(self, config: Config) -> None:
        """Read every file once, and raise SettingsError for the first that is wrong."""
        self._config = config
        self._texts = Watched(read_text, strict=True)
        self._books = Watched(lambda path: read_book(path, lambda _: None), strict=True)
        self._slow_keys: set[str] = set()  # logged once each
        self._indexed: tuple[object, Index] = (None, Index({}, ""))
        self._index(self._char(self._read()))
        self._texts.strict = self._books.strict = False

    def character(self, settings: InForce) -> Character:
        return Character(self._config.name, settings.aliases, self._definition(self._read()))

    def standing(self, settings: InForce) -> list[Section]:
        """The same bytes on every turn and after a restart, until a file is edited."""
        texts = self._read()
        char = self._char(texts)

        def stable(name: str, priority: int, heading: str = "") -> Section:
            text = _timeless(texts.get(name, ""), char)
            return Section(name, text and heading + text, priority, stable=True)

        lore = Selection(self._index(char), char, settings.limits.lore_tokens).text(standing=True)
        sections = [
            stable("system-prompt", 88),
            Section("persona", self._definition(texts), 90, stable=True),
            Section("constant lore", lore, 70, stable=True),
            stable("examples", 30, f"How {char} talks. These examples did not happen:\n"),
            stable("greeting", 20, f"How {char} might open a conversation:\n"),
        ]
        if any(ANYONE in section.text for section in sections):
            sections.append(Section("crowd", _CROWD, 91, stable=True))
        return [section for section in sections if section.text]

    def providers(self, settings: InForce, history: History) -> list[Provider]:
        """What goes last in a prompt. There are none for a familiar without lore or closing instructions."""
        texts = self._read()
        closing = "\n\n".join(texts[name] for name in _TAIL if name in texts)
        depth = self._index(self._char(texts)).messages_needed

        def macros(turn: Turn) -> Macros:
            return self.macros(speaker(Line.of(turn.address or turn.messages[-1]), turn.character))

        def lore(turn: Turn) -> Observable[Section]:
            def scan(transcript: Transcript) -> Section:
                selection = self.select(settings, messages_to_scan(turn, transcript), macros(turn))
                return Section("lore", selection.text(standing=False), 60)

            lines = min(HISTORY_LINES, len(turn.messages) + depth * _LINES_A_MESSAGE)
            return from_call(lambda: history.recent(turn.messages[-1], lines)).map(scan)

        def instructions(turn: Turn) -> Observable[Section]:
            return at_once(Section("post-history", macros(turn).expand(closing), 85))

        providers = [Provider("lore", lore, cheap=True)] if depth else []
        return [*providers, Provider("post-history", instructions)] if closing else providers

    def greeting(self, settings: InForce, user: str = "friend") -> str:
        """Give the name of whoever is greeted, where it is known."""
        return self.macros(user).expand(self._read().get("greeting", ""))

    def macros(self, user: str) -> Macros:
        """For text that is used once, and so may vary."""
        return Macros(self._char(self._read()), user, datetime.now().astimezone(), Random())

    def select(self, settings: InForce, messages: Sequence[str], macros: Macros) -> Selection:
        selection = Selection(self._index(macros.char), macros.char, settings.limits.lore_tokens)
        finder = Finder(time.thread_time)
        selection.scan(messages, macros, finder)
        if slow := finder.timed_out - self._slow_keys:
            self._slow_keys |= slow
            log.warning("Regex keys of the lore ran out of time: %d, such as %.80r", len(slow), min(slow))
        return selection

    def oversized(self, settings: InForce) -> list[Item]:
        char = self._char(self._read())
        return Selection(self._index(char), char, settings.limits.lore_tokens).oversized()

    def _read(self) -> dict[str, str]:
        texts: dict[str, str] = {}
        for path in _files_in(self._config.home.persona, ".md"):
            if text := self._texts.get(path):
                name = path.stem.lower()
                texts[name] = f"{texts[name]}\n\n{text}" if name in texts else text
        return texts

    def _char(self, texts: dict[str, str]) -> str:
        return texts.get("nickname", "").strip() or self._config.name

    def _definition(self, texts: dict[str, str]) -> str:
        char = self._char(texts)
        parts = ((name, _timeless(text, char)) for name, text in texts.items() if name not in _NOT_DEFINITION)
        return "\n\n".join(_LABELS.get(name, "") + text for name, text in parts if text)

    def _index(self, char: str) -> Index:
        paths = _files_in(self._config.home.lore, *BOOK_SUFFIXES)
        books = {path.name: book for path in paths if (book := self._books.get(path))}
        source, index = self._indexed
        if source != (books, char):
            index = Index(books, char)
        self._indexed = ((books, char), index)
        return index


def read_book(path: Path, warn: Warn) -> Book:
    """One of our own files, or another program's lorebook or card."""
    if path.suffix.lower() == ".toml":
        return read_toml(path, Book, max_bytes=2 * MAX_JSON_BYTES)
    with naming(path):
        return parse_lorebook(unpack(read_file(path)), warn)


@lru_cache(maxsize=256)
def _timeless(text: str, char: str) -> str:
    return Macros(char).expand(text)
