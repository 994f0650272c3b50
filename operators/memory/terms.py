"""The terms by which a text is indexed and looked up: words, `@speaker` and `#date`."""

import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import datetime

import regex

MAX_INDEXED_CHARS = 8000
MAX_QUERY_CHARS = 1000
MAX_QUERY_WORDS = 48

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー"
_RUNS = regex.compile(rf"([{_UNSPACED}]+)|([[\p{{L}}\p{{M}}\p{{N}}]--[{_UNSPACED}]]+)", regex.V1)
_NOISE = regex.compile(
    r"[\u0300-\u036f\ufe00-\ufe0f]|\b\w+n['’]t\b|['’](?:s|d|m|ll|re|ve)\b"
)  # accents, clitics
_CAPITALISED = regex.compile(r"\b(\p{Lu}\w*)(?:['’]s\b)?")
_HAN = regex.compile(r"\p{Han}")
_STOP_WORDS = frozenset(
    regex.findall(
        r"\w+",
        """a about after again all also am an and any are as at be because been before being both but by can
        could did do does doing during each for from had has have having he her here hers him his how i if in
        into is it its just me more most my no not of off on once only or other our out over she should so some
        such than that the their them then there these they this those through to too until up us very was we
        were what when where which while who whom why with would you your yours
        haha hello hey hi hmm lmao lol oh ok okay please thanks yeah yep yes""",
    )
)
_MONTHS = regex.findall(
    r"\w+", "january february march april may june july august september october november december"
)
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_DATE = regex.compile(
    rf"\b(?:{_DAY} (?:of )?)?(?P<month>{'|'.join(_MONTHS)})(?: {_DAY})?(?:,? ?(?P<year>\d{{4}}))?\b"
    r"|\b(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)\b",
    regex.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Query:
    text: str
    words: tuple[str, ...]
    speakers: tuple[str, ...]  # any word may be someone's name
    dates: tuple[str, ...]

    @classmethod
    def of(cls, text: str) -> "Query":
        """Of a long text, only the start and the end count."""
        if len(text) > MAX_QUERY_CHARS:
            text = f"{text[: MAX_QUERY_CHARS // 2]}\n{text[-MAX_QUERY_CHARS // 2 :]}"
        words = tuple(dict.fromkeys(_words(text)))
        if len(words) > MAX_QUERY_WORDS:
            words = words[: MAX_QUERY_WORDS // 2] + words[-MAX_QUERY_WORDS // 2 :]
        speakers = tuple(f"@{word}" for word in words)
        return cls(text, words, speakers, tuple(dict.fromkeys(_dates_in(text)))[:MAX_QUERY_WORDS])

    def topic(self, known_speakers: Collection[str]) -> str:
        """The text without these speakers' names, which would outweigh its meaning; empty if no word is left."""

        def unless_name(word: regex.Match[str]) -> str:
            return "" if any(f"@{each}" in known_speakers for each in _words(word[1])) else word[0]

        text = _CAPITALISED.sub(unless_name, self.text)
        return text if any(_words(text)) else ""


def index_terms(text: str, author: str | None, time: datetime | None) -> str:
    speaker = (f"@{word}" for word in _words(author or "", characters=False))
    date = _date_terms(time.year, time.month, time.day) if time else ()
    return " ".join(dict.fromkeys((*_words(text[:MAX_INDEXED_CHARS]), *speaker, *date)))


def _words(text: str, *, characters: bool = True) -> Iterator[str]:
    """Words in lower case without accents. Scripts without spaces give pairs of characters, and Han single ones."""
    plain = unicodedata.normalize("NFC", _NOISE.sub("", unicodedata.normalize("NFKD", text).casefold()))
    for unspaced, word in _RUNS.findall(plain):
        if unspaced:
            yield from (unspaced[start : start + 2] for start in range(max(len(unspaced) - 1, 1)))
            yield from _HAN.findall(unspaced) if characters else ()
        elif word not in _STOP_WORDS:
            yield word


def _dates_in(text: str) -> Iterator[str]:
    for found in _DATE.finditer(text):
        if found[0] != "may":  # the verb
            name = found["month"].casefold()
            month = _MONTHS.index(name) + 1 if name in _MONTHS else int(name) if name.isdecimal() else 0
            yield from _date_terms(int(found["year"] or 0), month, int(found["day"] or 0))


def _date_terms(year: int, month: int, day: int) -> Iterator[str]:
    yield f"#m{month}"
    if year:
        yield f"#y{year}m{month}"
    if day:
        yield f"#m{month}d{day}"
