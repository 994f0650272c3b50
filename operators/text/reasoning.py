"""Keep a model's reasoning out of its answer, while the answer streams."""

import regex

from operators.model import Piece, Retract

_NAME = r"(?:think|thinking|thought|reasoning|seed:think)"
_TAG = regex.compile(rf"</?{_NAME}>|\[/?think\]|◁/?think▷", regex.IGNORECASE)
_FILLER = r"(?:ok|okay|alright|all right|hmm?m?|so|well|first|let's see|let me see|let me think)[ ,.…]{1,4}"
_THINKING_ALOUD = regex.compile(rf"(?:{_FILLER}){{0,3}}the user\W", regex.IGNORECASE)


class ReasoningFilter:
    """Takes one stream's tokens and gives back its answer, the same wherever the tokens were split.

    Text after an opening tag is dropped up to the closing tag. A closing tag alone shows that all before
    it was reasoning, and retracts what was let through. To spare that, `hold` keeps everything back until
    a closing tag or the end; None does so only if the text opens like thinking aloud about "the user".
    """

    def __init__(self, hold: bool | None = None) -> None:
        self.unmarked = False  # a closing tag came without an opening one
        self._hold = hold
        self._inside = False
        self._shown = False
        self._kept: list[str] = []
        self._partial_tag = ""

    def feed(self, token: str) -> list[Piece]:
        pieces: list[Piece] = []
        text, self._partial_tag = self._partial_tag + token, ""
        start = 0
        for tag in _TAG.finditer(text, partial=True):
            self._keep(text[start : tag.start()])
            start = tag.end()
            if tag.partial:
                self._partial_tag = tag[0]
                break
            if "/" in tag[0]:
                pieces += self._close()
            else:
                self._inside = True
        self._keep(text[start:])
        return pieces + (self._release() if self._hold is False else [])

    def finish(self, *, cut_short: bool = False) -> list[Piece]:
        """What is left at the end. Held text that was cut short may all be reasoning, so it is dropped."""
        if cut_short and self._hold:
            return []
        self._keep("" if cut_short else self._partial_tag)
        return self._release()

    def _keep(self, text: str) -> None:
        if not self._shown and not self._kept:
            text = text.lstrip()
        if self._inside or not text:
            return
        self._kept.append(text)
        if self._hold is None:
            opening = _THINKING_ALOUD.match("".join(self._kept), partial=True)
            self._hold = None if opening and opening.partial else opening is not None

    def _close(self) -> list[Piece]:
        retracted: list[Piece] = [Retract()] if self._shown and not self._inside else []
        if self._hold or not self._inside:
            self._kept, self._shown = [], False
        self.unmarked |= not self._inside
        self._inside = self._hold = False
        return retracted

    def _release(self) -> list[Piece]:
        text, self._kept = "".join(self._kept), []
        self._shown |= bool(text)
        return [text] if text else []
