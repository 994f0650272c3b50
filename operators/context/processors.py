"""Optional steps before the providers and after the model."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

import reactivex as rx
from reactivex import Observable

from operators.bridge import Operator, at_once
from operators.errors import PreProcessorError
from operators.events import Skipped
from operators.model import Piece, whole
from operators.stream import defer
from operators.turn.turn import Turn

PreProcessor: TypeAlias = Callable[[Turn], Observable[Turn]]
PostProcessor: TypeAlias = Callable[[Turn, str], Observable[str]]


def pre_process(processors: Mapping[str, PreProcessor]) -> Operator[Turn, Turn]:
    """Apply each as listed. One that raises PreProcessorError is skipped; any other error fails the turn."""

    def run(name: str, turn: Turn) -> Observable[Turn]:
        def skip(error: Exception, _: object) -> Observable[Turn]:
            if not isinstance(error, PreProcessorError):
                return rx.throw(error)
            turn.report(Skipped(processor=name, error=error))
            return at_once(turn)

        return defer(lambda _: processors[name](turn)).last_or_default(turn).catch(skip)

    def apply(turns: Observable[Turn]) -> Observable[Turn]:
        for name in processors:
            turns = turns.flat_map(partial(run, name))
        return turns

    return apply


def post_process(turn: Turn, processors: Mapping[str, PostProcessor]) -> Operator[Piece, Piece]:
    """Apply each to the whole reply, last listed first, skipping any that raises. With none, text streams on."""

    def run(name: str, text: str) -> Observable[str]:
        def skip(error: Exception, _: object) -> Observable[str]:
            turn.report(Skipped(processor=name, error=error))
            return at_once(text)

        return defer(lambda _: processors[name](turn, text)).last_or_default(text).catch(skip)

    def apply(pieces: Observable[Piece]) -> Observable[Piece]:
        if not processors:
            return pieces
        texts = whole(pieces).filter(lambda text: bool(text.strip()))
        for name in reversed(list(processors)):
            texts = texts.flat_map(partial(run, name))
        return texts

    return apply
