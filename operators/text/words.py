"""Whole words, in scripts with and without spaces."""

from functools import lru_cache

import regex

# A letter, mark or digit of a script that separates its words. Korean attaches its particles, so it is out.
_SPACED = (
    r"(?![\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー])[\p{L}\p{M}\p{N}]"
)
_is_spaced = regex.compile(_SPACED).match


def whole_word(word: str) -> str:
    """A `regex` pattern for the text where it is not part of a longer word."""
    before = f"(?<!{_SPACED})" if _is_spaced(word[:1]) else ""
    after = f"(?!{_SPACED})" if _is_spaced(word[-1:]) else ""
    return before + regex.escape(word) + after


@lru_cache(maxsize=64)
def any_word(words: tuple[str, ...]) -> regex.Pattern[str]:
    """Finds any of them as a whole word, in any letter case."""
    return regex.compile("|".join(map(whole_word, words)), regex.IGNORECASE | regex.FULLCASE)
