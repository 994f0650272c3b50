"""Finds where sentences end: sentencex proposes, and spans, abbreviations and graphemes may object."""

from bisect import bisect_left
from collections.abc import Iterator
from functools import lru_cache

import regex
import sentencex  # type: ignore[import-untyped]

from operators.text.cap import JOINS_PREVIOUS
from operators.text.spans import find_spans

_STOP = regex.compile(r"\p{Sentence_Terminal}")
_WORD = regex.compile(r"[\p{L}\p{N}]")

# sentencex pairs marks less carefully than `find_spans`, so it is shown spaces in their place.
_MARK = regex.compile(
    r"""[(\[] [.!?]{1,4} [)\]]  # an aside such as (!) or [...] ends nothing
      | (?!(?<=[^\W_])['’_][^\W_])  # but keep the marks inside a word
        ["'*_~|`\p{Pi}\p{Pf}\p{Ps}\p{Pe}]
        (?<!\b\w{1,2}\.?\))  # and those of a list, as in 1)""",
    regex.VERBOSE,
)
_GAP = regex.compile(
    rf"""(?: ["'*_~|\p{{Pf}}\p{{Pe}}]*+ \s++ | (?<=[。！？｡]\W{{0,4}}) \p{{Pe}}*+ (?![。！？｡、，]) )
         (?!{JOINS_PREVIOUS})""",
    regex.VERBOSE,
)
_SPEECH_TAG = regex.compile(r"""(?<=["'\p{Pi}\p{Pf}\p{Pe}])\s*+(?:[—–] )?[\p{Ll}とっ]""")
_LIST_MARKER = regex.compile(r"(?<=(?:^|\n|: )[^\w\n]{0,8}(?:\d{1,3}|\p{L})[.)]{1,2})")

# Lower-case ASCII words with a vowel are left to English: other languages abbreviate to "art." and "so.".
_DOTTED_WORD = regex.compile(
    r"(?<=(?<![^\s*\p{Pi}\p{Ps}])(?![a-z]*[aeiouy][a-z]*\.)(?:\w\.)*(\w{1,12})\.)\s\W*+(\w{0,12})"
)
_OTHER_LANGUAGES = ("de", "es", "fr", "it", "pt", "ru", "el", "ar", "hi")


@lru_cache(maxsize=4096)
def is_stop(char: str) -> bool:
    """Whether the character can end a sentence, in any script."""
    return bool(_STOP.match(char))


def sentence_starts(text: str, *, complete: bool) -> Iterator[int]:
    """Where each sentence but the first begins. In an incomplete paragraph, only those that are settled."""
    spans = find_spans(text)
    for end in _proposed_ends(text):
        index = bisect_left(spans.closed, end, key=lambda span: span.start) - 1
        if index >= 0 and end in (span := spans.closed[index]):
            if _WORD.search(text, end, span.stop):
                continue
            end = span.stop  # the closing marks stay with their sentence
        if not complete and (end > spans.undecided_from or not _WORD.search(text, end)):
            return
        gap = _GAP.match(text, end)
        if gap and not _continues(text, end):
            yield gap.end()


def _proposed_ends(text: str) -> Iterator[int]:
    encodable = text.encode(errors="replace").decode()  # sentencex refuses lone surrogates
    plain = _MARK.sub(lambda mark: " " * len(mark[0]), encodable)
    for sentence in sentencex.get_sentence_boundaries("en", plain)[:-1]:
        if words := sentence["text"].rstrip():
            yield sentence["start_index"] + len(words)


def _continues(text: str, at: int) -> bool:
    if _SPEECH_TAG.match(text, at) or _LIST_MARKER.match(text, at):
        return True
    dotted = _DOTTED_WORD.match(text, at)
    return dotted is not None and _is_foreign_abbreviation(dotted[1], dotted[2])


def _is_foreign_abbreviation(word: str, following: str) -> bool:
    """Whether the word is an initial or an abbreviation that English, already consulted, does not know."""

    def joins(language: str, following: str) -> bool:
        return len(sentencex.segment(language, f"and then {word}. {following}")) == 1

    if len(word) == 1 and not word.isascii() and word.lower() != word.upper():
        return True
    if not (word.isdigit() and following):  # only an ordinal depends on what follows, as in "3. Mai"
        following = "Name"
    return not joins("en", "Name") and any(joins(language, following) for language in _OTHER_LANGUAGES)
