"""Finds the stretches of a paragraph that belong together: quotations, brackets, markup and code."""

from collections import defaultdict
from dataclasses import dataclass

import regex

from operators.text.fences import Fence, fence_after

_PAIRS = (
    """ "" '' ** __ “” „“ „” ‘’ ‚‘ ‚’ «» »« ‹› ›‹ ＂＂ 「」 『』 ｢｣ 〝〞 〝〟 ﹁﹂ ﹃﹄ """
    "() [] {} （） ［］ 【】 〔〕 〖〗 《》 〈〉"
)
_PARTNERS = [*((pair[0], pair[1]) for pair in _PAIRS.split()), ("||", "||"), ("~~", "~~")]
_OPENERS = {opener for opener, _ in _PARTNERS}
_OPENERS_OF = {mark: [opener for opener, closer in _PARTNERS if closer == mark] for _, mark in _PARTNERS}

_TOKEN = regex.compile(
    r"""(?P<plain> \\[[:punct:]] | [:;]-?[()](?![\w"“]) )  # an escape or an emoticon
      | (?P<code> (?P<ticks>`++) .+? (?<!`)(?P=ticks)(?!`) )
      | `+ | \*+ | _+ | \|\| | ~~ | """
    f"[{regex.escape(''.join(_PAIRS.split()))}]",
    regex.VERBOSE,
)

# These marks have other uses (it's, 5", 2 * 3, snake_case), so their neighbours decide.
_AMBIGUOUS = "\"'’*_"
_SPACED_SCRIPT = r"[\p{Cased}\d\p{Arabic}\p{Hebrew}]"
_MAY_OPEN = regex.compile(rf"(?<!{_SPACED_SCRIPT})(?!'(?i:\d0s|tis|twas|em|cause|til|n)\b)(.)\1*+\S")
_MAY_CLOSE = regex.compile(rf"(?<=\S)(.)\1*+(?!{_SPACED_SCRIPT})")
_MAY_BE_A_SUFFIX = regex.compile(
    r"""(?<=s)['’] |(?<=\d)['"] """
)  # dogs' or 5": a later mark may be the closer


@dataclass(frozen=True, slots=True)
class Spans:
    closed: list[range]  # the outermost ones, in order
    undecided_from: int  # the first opener that more text could still close, else the text's length


def find_spans(text: str) -> Spans:
    """Pair up the marks. An opener that is never closed makes no span, unless it opens a fence."""
    finder = _Finder(text)
    fence: Fence | None = None
    start = fence_start = 0
    for line in text.split("\n"):
        end = start + len(line)
        before, fence = fence, fence_after(line, fence)
        if not before:
            fence_start = start + line.find("```") if fence else end
            finder.scan(start, fence_start)
        if before or fence:
            finder.add(fence_start, start + len(line.rstrip()))
        start = end + 1
    unclosed = (starts[0] for starts in finder.open.values() if starts)
    return Spans(finder.closed, min(unclosed, default=fence_start if fence else len(text)))


class _Finder:
    def __init__(self, text: str) -> None:
        self._text = text
        self.closed: list[range] = []
        self.open: defaultdict[str, list[int]] = defaultdict(list)

    def scan(self, start: int, end: int) -> None:
        for token in _TOKEN.finditer(self._text, start, end):
            if token["code"]:
                self.add(*token.span())
            elif token[0].startswith("`"):
                self.open["`"].append(token.start())
            elif not token["plain"]:
                self._pair(token[0], token.start())

    def add(self, start: int, end: int) -> None:
        while self.closed and self.closed[-1].stop > start:
            start = min(start, self.closed.pop().start)
        self.closed.append(range(start, end))

    def _pair(self, run: str, at: int) -> None:
        ambiguous = run[0] in _AMBIGUOUS
        mark, count = (run[0], len(run)) if ambiguous else (run, 1)
        waiting = next(filter(None, (self.open[opener] for opener in _OPENERS_OF.get(mark, ()))), None)
        if waiting and (not ambiguous or _MAY_CLOSE.match(self._text, at)):
            self.add(waiting[-count:][0], at + len(run))
            if not _MAY_BE_A_SUFFIX.match(self._text, at):
                del waiting[-count:]
        elif mark in _OPENERS and (not ambiguous or _MAY_OPEN.match(self._text, at)):
            self.open[mark] += [at] * count
