"""Splits a streaming reply into the messages that a person would send."""

from operators.bridge import Operator
from operators.model import Piece
from operators.text.cap import Capper
from operators.text.fences import Lines
from operators.text.incremental import Processor, incrementally
from operators.text.sentences import is_stop, sentence_starts

DEFAULT_CAP = 1900
_RESCAN_RATIO = 8  # held text is searched again once it has grown by an eighth, which keeps time linear


def chunk(sentence_split_threshold: int | None, cap: int = DEFAULT_CAP) -> Operator[Piece, Piece]:
    """Emit finished chunks, the same ones for any token boundaries.

    Each paragraph is a chunk, emitted when its blank line arrives. One over the threshold goes out a sentence
    at a time, each about a word after its end. With no threshold the reply stays whole. No chunk is longer
    than the cap. An error or a Retract drops the unfinished chunk, and Truncated its unfinished sentence.
    """
    _check(cap)
    return incrementally(lambda: WholeSentences(_chunker(sentence_split_threshold, cap)))


def split(text: str, threshold: int | None, cap: int = DEFAULT_CAP) -> list[str]:
    """The chunks that `chunk` makes of a complete text."""
    _check(cap)
    chunker = _chunker(threshold, cap)
    return chunker.feed(text) + chunker.finish()


def _check(cap: int) -> None:
    if cap < 1:
        raise ValueError(f"The cap must be at least 1, not {cap}.")


def _chunker(threshold: int | None, cap: int) -> Processor:
    return Capper(cap) if threshold is None else _Paragraphs(threshold, cap)


class WholeSentences(Processor):
    """Ends a reply that broke off at its last whole sentence, unless that would leave nothing."""

    def __init__(self, chunker: Processor) -> None:
        self._chunker = chunker
        self._has_emitted = False

    def feed(self, text: str) -> list[str]:
        chunks = self._chunker.feed(text)
        self._has_emitted |= bool(chunks)
        return chunks

    def finish(self) -> list[str]:
        return self._chunker.finish()

    def truncate(self) -> list[str]:
        *chunks, last = self.finish() or [""]
        if last and not is_stop(last.rstrip("*_\"'”’)」")[-1:] or "."):
            end = max(0, last.rfind("\n\n"), *sentence_starts(last, complete=True))
            if end or chunks or self._has_emitted:
                last = last[:end].strip() if last[:end].count("```") % 2 == 0 else last
        return [*chunks, last] if last else chunks


class _Paragraphs(Processor):
    """Decides a character at a time, so token boundaries cannot matter."""

    def __init__(self, threshold: int, cap: int) -> None:
        self._threshold = threshold
        self._capper = Capper(cap)
        self._lines = Lines()
        self._paragraph = _Paragraph(threshold)

    def feed(self, text: str) -> list[str]:
        chunks = []
        for char in text:
            if self._lines.take(char):
                chunks += self.finish()
            elif sentences := self._paragraph.take(char):
                chunks += self._capped(sentences)
        return chunks

    def finish(self) -> list[str]:
        ended, self._paragraph = self._paragraph, _Paragraph(self._threshold)
        return self._capped(ended.release(complete=True))

    def _capped(self, texts: list[str]) -> list[str]:
        return [part for text in texts for part in self._capper.feed(text.strip()) + self._capper.finish()]


class _Paragraph:
    """Holds one paragraph, and gives up its sentences once it is over the threshold."""

    def __init__(self, threshold: int) -> None:
        self._threshold = threshold
        self._held: list[str] = []
        self._is_long = False
        self._after_stop = False
        self._may_hold_sentence = False  # a word has begun after a stop since the last search
        self._next_search = 0

    def take(self, char: str) -> list[str]:
        if not char.isspace():
            self._is_long |= len(self._held) >= self._threshold
        elif not self._held:
            return []
        self._held.append(char)
        if not char.isalnum():
            self._after_stop |= is_stop(char)
        elif self._after_stop:
            self._after_stop, self._may_hold_sentence = False, True
        is_due = self._may_hold_sentence and self._is_long and len(self._held) >= self._next_search
        return self.release(complete=False) if is_due and not _continues_word(char) else []

    def release(self, *, complete: bool) -> list[str]:
        text = "".join(self._held)
        starts = [0, *sentence_starts(text, complete=complete)] if self._is_long else [0]
        ends = [*starts[1:], len(text)] if complete else starts[1:]
        del self._held[: starts[-1]]
        self._may_hold_sentence = False
        self._next_search = len(self._held) + len(self._held) // _RESCAN_RATIO
        return [text[start:end] for start, end in zip(starts, ends, strict=False)]


def _continues_word(char: str) -> bool:
    """The word after a stop tells "U.S. How" from "U.S. Army", but only in scripts that have letter case."""
    return char.islower() or char.isupper() or char.isdigit()
