"""Whole words, in scripts with and without spaces."""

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
