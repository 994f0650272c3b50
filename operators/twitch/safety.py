"""What may come in from chat, and go out on air."""

import unicodedata
from collections.abc import Sequence

import regex

from operators.text.chunk import split
from operators.text.words import any_word

MAX_LINE = 500
_LONG_TERM = 5  # so many letters inside a name are no accident

_INVISIBLE = regex.compile(r"[\p{Cf}\p{Extended_Pictographic}\ufe0f*_~`|]")
_NAME_PARTS = regex.compile(r"(?<=\p{Ll})(?=\p{Lu})|[\d_]+")
_DOT = r"\p{Cf}*[.．｡]\p{Cf}*"
_LINK = regex.compile(
    r"(?i:\b[a-z][a-z0-9+]*)://\S*"
    rf"|(?<![\w-])(?:\d+(?:{_DOT}\d+){{3}}|(?:[\w-]+{_DOT})+\p{{Cased}}{{2,}}\b)(?:[:/?#]\S*)?"
)
_MARKDOWN_LINK = regex.compile(r"\[([^\[\]]*)\]\([^()]*\)")
_MARKUP = regex.compile(r"[*`]|(?!\s)\p{Cc}|~~|\|\||(?m:^ *(?:#+|>|-) )")
_COMMAND_START = regex.compile(r"^[\s/.!\\\p{Cf}]+")


def is_blocked(text: str, terms: tuple[str, ...]) -> bool:
    """Whether a term stands in the text as a whole word, in any case, fancy letters or hidden markup."""
    plain = unicodedata.normalize("NFKC", text)
    return bool(terms) and any(any_word(terms).search(_INVISIBLE.sub(gap, plain)) for gap in ("", " "))


def is_blocked_name(name: str, terms: tuple[str, ...]) -> bool:
    inside = any(len(term) >= _LONG_TERM and term.casefold() in name.casefold() for term in terms)
    return inside or is_blocked(name, terms) or is_blocked(_NAME_PARTS.sub(" ", name), terms)


def chat_line(reply: str, terms: tuple[str, ...], thanked: Sequence[str] = ()) -> str:
    """One plain line that names everyone to be thanked, and is no command and holds no link or blocked term."""
    text = _MARKUP.sub("", _MARKDOWN_LINK.sub(r"\1", reply[: 4 * MAX_LINE]))
    sentences = split(" ".join(_LINK.sub("", text).split()), 0, MAX_LINE)
    for count in range(len(sentences), -1, -1):
        line = _COMMAND_START.sub("", " ".join(sentences[:count]))
        if is_blocked(line, terms):
            continue
        if missing := [name for name in dict.fromkeys(thanked) if not any_word((name,)).search(line)]:
            line = f"Thank you, {', '.join(missing)}! {line}".rstrip()
        if len(line) <= MAX_LINE:
            return line
    return ""
