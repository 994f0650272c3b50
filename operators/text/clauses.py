"""Splits a streaming reply into the clauses that are spoken one after another."""

import regex

from operators.bridge import Operator
from operators.model import Piece
from operators.text.cap import JOINS_PREVIOUS
from operators.text.incremental import Processor, incrementally
from operators.text.sentences import is_stop
from operators.text.speakable import Speakable

FIRST_WORDS = 4
GROWTH = 4  # while one word plays, at least this many more are written and synthesised
MOST_WORDS = 30
SPARE_WORDS = 3  # how far past its aim a clause may run to find a natural break
MOST_CHARS = 300

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_WORD = regex.compile(rf"{_UNSPACED}{{1,3}}|[\p{{L}}\p{{N}}](?:(?!{_UNSPACED})\S)*")
_LEFTOVERS = regex.compile(r"^(?:\W+\s|(?:[\s\p{Pe}\p{Pf}\p{Terminal_Punctuation}…—–](?!(?<=\.)\d))+)")
_ENDING = regex.compile(
    r"(?r)(?P<word>\w*)(?P<mark>[\p{Terminal_Punctuation}…—–]|(?<= )-(?= )|--)"
    r"(?P<gap>[\"'\p{Pe}\p{Pf}]* )?"
)
# With no next word to go by, only what seldom ends a sentence counts: "No." and "OK." must not wait.
_ABBREVIATION = regex.compile(
    r"\p{Cased}|Mrs?|Ms|Mx|Dra?|Prof|St|Mt|Sra?|Jr|Capt|Lt|Sgt|Col|Gen|Rev|Ph|Mme|Mlle|Hr|Fr|Nr|vs|etc|approx|bzw"
)
_MAY_CUT_BEFORE = regex.compile(rf"(?!{JOINS_PREVIOUS}){_UNSPACED}")
_OPENS_PHRASE = regex.compile(
    r"(?i)and|but|or|because|although|though|unless|until|while|when|where|which|who|if|that|with|without"
    r"|about|after|before|from|for|in|into|on|at"
)
_LEANS_ON_NEXT = regex.compile(
    rf"(?i)(?:.* )?(?:(?:an?|the|my|your|his|her|its|our|their|some|every)(?: \S+)?|{_OPENS_PHRASE.pattern}"
    r"|of|to|by|as|so|than|I|we|he|she|they|am|is|are|was|were|be|been|has|have|had|will|would|can|could"
    r"|not|very|really|\w+['’](?:s|t|m|d|re|ve|ll)|\S+[.\d]) "
)


def clauses() -> Operator[Piece, Piece]:
    """Emit clauses that each hold a word and no markup, the same ones for any token boundaries.

    The first goes out at its first punctuation mark or after a few words, and later ones grow to whole
    sentences. An error or a Retract drops the unfinished clause, and so does Truncated unless it is the first.
    """
    return incrementally(_Clauses)


class _Clauses(Processor):
    def __init__(self) -> None:
        self._speakable = Speakable()
        self._held = ""
        self._words_out = 0

    def feed(self, text: str) -> list[str]:
        return self._split("".join(map(self._speakable.take, text)))

    def finish(self) -> list[str]:
        return self._split(self._speakable.finish() + "\n")

    def truncate(self) -> list[str]:
        is_first = not self._words_out
        rest = self.finish()
        is_whole = rest and is_stop(rest[-1].rstrip("\"'”’」")[-1])
        return rest if is_whole else rest[:-1] or rest[:is_first]

    def _split(self, text: str) -> list[str]:
        return [clause for char in text if (clause := self._take(char))]

    def _take(self, char: str) -> str:
        if char == "\n":
            return self._release(len(self._held))
        if not char.isspace():
            self._held += char
        elif self._held[-1:].strip():
            self._held += " "
        end = self._end()
        return self._release(end) if end else ""

    def _end(self) -> int:
        """Where the clause ends in the held text, or 0 if it goes on."""
        text, is_first = self._held, not self._words_out
        if len(text) >= MOST_CHARS:
            return text.rfind(" ") + 1 or len(text)
        if text[-1:].isalnum() and not _MAY_CUT_BEFORE.match(text[-1]):
            return 0
        words = len(_WORD.findall(text))
        aim = min(FIRST_WORDS + GROWTH * self._words_out, MOST_WORDS)
        if (ending := _ENDING.match(text)) and _ends_clause(ending, at_once=is_first):
            is_due = is_first or is_stop(ending["mark"]) or words >= aim // 2
            return len(text) if is_due else 0
        if not text.endswith(" "):
            return len(text) - 1 if words > aim + SPARE_WORDS and _MAY_CUT_BEFORE.match(text[-1]) else 0
        before, _, last = text[:-1].rpartition(" ")
        if words > aim * 3 // 4 and _OPENS_PHRASE.fullmatch(last) and not _leans(before + " "):
            return len(before)
        return len(text) if words >= aim + SPARE_WORDS * _leans(text) else 0

    def _release(self, end: int) -> str:
        clause, self._held = _LEFTOVERS.sub("", self._held[:end]).strip(), self._held[end:].lstrip()
        words = len(_WORD.findall(clause))
        self._words_out += words
        return regex.sub(r" (?=[,.;:!?]+(?!\w))", "", clause) if words else ""


def _leans(text: str) -> bool:
    return bool(_LEANS_ON_NEXT.fullmatch(text))


def _ends_clause(ending: regex.Match[str], *, at_once: bool) -> bool:
    """Whether a mark is a break. After a digit, only the space that follows can tell."""
    word, mark = ending["word"], ending["mark"]
    if mark == "." and _ABBREVIATION.fullmatch(word):
        return False
    if ending["gap"]:
        return True
    if word[-1:].isdigit() or (not word and mark in ".:"):
        return mark in "。！？"
    return at_once or mark in "—。！？、，；"
