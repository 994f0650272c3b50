"""Cut a Markdown note into passages that can be recalled one by one."""

import textwrap
from collections.abc import Iterator

import regex

MAX_PASSAGE_CHARS = 600
MAX_TITLE_CHARS = 100

_HEADING = regex.compile(r"^(#{1,6})[ \t]+(.*)$", regex.MULTILINE)
_SENTENCE_END = regex.compile(r"(?<=\n|[.!?] |[。！？])")


def passages(title: str, markdown: str) -> Iterator[str]:
    """A passage for each paragraph, or piece of a long one. Each begins with the title and the headings above it."""
    trail = {0: title}
    opening, *sections = _HEADING.split(markdown)
    yield from _section(trail, opening)
    for marks, heading, body in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        trail = {level: name for level, name in trail.items() if level < len(marks)}
        trail[len(marks)] = heading.strip()
        yield from _section(trail, body)


def _section(trail: dict[int, str], body: str) -> Iterator[str]:
    titles = {name.casefold(): name[:MAX_TITLE_CHARS] for name in trail.values()}
    for paragraph in regex.split(r"\n\s*\n", body):
        yield from (f"{' > '.join(titles.values())}: {piece}" for piece in _pieces(paragraph) if piece)


def _pieces(paragraph: str) -> Iterator[str]:
    piece = ""
    for sentence in _SENTENCE_END.split(paragraph):
        for part in textwrap.wrap(
            sentence, MAX_PASSAGE_CHARS, replace_whitespace=False, drop_whitespace=False
        ):
            if len(piece) + len(part) > MAX_PASSAGE_CHARS:
                yield piece.strip()
                piece = ""
            piece += part
    yield piece.strip()
