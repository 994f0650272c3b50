"""Find lore keys in text: words and phrases in any script, and JavaScript's /patterns/."""

import math
import re
import unicodedata
from collections.abc import Callable
from dataclasses import dataclass, field

import regex

from operators.text.words import whole_word

MAX_PATTERN_SIZE = 20_000
PATTERN_TIME_S = 0.005
ALL_PATTERNS_TIME_S = 0.05  # in one scan
HINT_LENGTH = 4

_SLASHED = re.compile(r"/(.+)/([dgimsuvy]*)", re.DOTALL)
_FLAGS = {"i": regex.IGNORECASE, "m": regex.MULTILINE, "s": regex.DOTALL}
_REPEAT = re.compile(r"(?<!\\u)\{0*(\d{1,9})|\)\+")
_VERBOSE = re.compile(r"\(\?[\w-]*x")  # not JavaScript, and it could hide a repeat from `pattern_size`
_CODE_POINT = re.compile(r"\\u\{([0-9a-fA-F]{1,6})\}")
_LONE_A = regex.compile(whole_word("a"))


def is_pattern(key: str) -> bool:
    return _SLASHED.fullmatch(key) is not None


def pattern_size(key: str) -> int:
    """A bound on the compiled size: `regex` writes repeats out in full, and compiling has no time limit."""
    repeats = (int(count or 1) + 1 for count in _REPEAT.findall(key[:MAX_PATTERN_SIZE]))
    return len(key) * math.prod(repeats)


def compile_pattern(key: str) -> regex.Pattern[str] | None:
    """None for a key that is plain text, or that is faulty or too large as a pattern."""
    slashed = _SLASHED.fullmatch(key)
    if not slashed or pattern_size(key) > MAX_PATTERN_SIZE or _VERBOSE.search(key):
        return None
    source = _CODE_POINT.sub(lambda point: f"\\U{point[1]:0>8}", slashed[1])
    source = source.replace("[^]", r"[\s\S]").replace(r"\k<", r"\g<")
    try:
        return regex.compile(source, sum(_FLAGS.get(flag, 0) for flag in set(slashed[2])))
    except Exception:  # besides its own error, the parser lets ValueError, RecursionError and others out
        return None


@dataclass(frozen=True, slots=True)
class Text:
    raw: str
    plain: str  # one spelling for each accent, width and apostrophe
    folded: str

    @classmethod
    def of(cls, raw: str) -> "Text":
        plain = unicodedata.normalize("NFKC", raw).replace("’", "'")
        return cls(raw, plain, plain.casefold())

    def hints(self) -> set[str]:
        """Every `Key.hint` that the text could satisfy."""
        text = self.folded
        return {text[at : at + size] for size in range(HINT_LENGTH + 1) for at in range(len(text))}


@dataclass(frozen=True, slots=True)
class Key:
    text: Text
    pattern: regex.Pattern[str] | None
    case_sensitive: bool
    whole_words: bool

    @property
    def hint(self) -> str:
        """A scrap that any matching text holds, so that an index can pass over most keys."""
        return "" if self.pattern else self.text.folded[:HINT_LENGTH]


@dataclass(slots=True)
class Finder:
    """Looks for keys during one scan. A pattern that runs out of time counts as absent."""

    clock: Callable[[], float]
    time_left_s: float = ALL_PATTERNS_TIME_S
    timed_out: set[str] = field(default_factory=set)

    def finds(self, key: Key, text: Text) -> bool:
        if key.pattern:
            return self._search(key.text.raw, key.pattern, text.raw)
        word, within = (key.text.plain, text.plain) if key.case_sensitive else (key.text.folded, text.folded)
        return _has_word(within, word) if key.whole_words and " " not in word else word in within

    def _search(self, key: str, pattern: regex.Pattern[str], text: str) -> bool:
        began = self.clock()
        try:
            if self.time_left_s > 0 and key not in self.timed_out:
                return pattern.search(text, timeout=PATTERN_TIME_S, concurrent=False) is not None
        except (TimeoutError, MemoryError):
            pass
        finally:
            self.time_left_s -= self.clock() - began
        self.timed_out.add(key)
        return False


def _has_word(text: str, word: str) -> bool:
    """As `whole_word` would find it, without the cost of compiling a pattern for each key."""
    at = -1
    while (at := text.find(word, at + 1)) >= 0:
        end = at + len(word)
        if not (_joined(text[at - 1 : at], word[0]) or _joined(word[-1], text[end : end + 1])):
            return True
    return False


def _joined(left: str, right: str) -> bool:
    return not (_LONE_A.match("a" + left) or _LONE_A.match("a" + right))
