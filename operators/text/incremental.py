"""Runs a plain, incremental text processor as an operator."""

from collections.abc import Callable
from typing import Protocol

from reactivex import Observable, abc

from operators.bridge import Operator
from operators.model import Piece, Retract


class Processor(Protocol):
    done: bool = False  # it wants no more text

    def feed(self, text: str) -> list[str]:
        """Take more text, and return the output that it settles."""

    def finish(self) -> list[str]:
        """Return the output that was held back."""


def incrementally(make: Callable[[], Processor]) -> Operator[Piece, Piece]:
    """Feed text to a processor made for each subscriber, and complete when it or the source is done.

    What it holds is dropped on an error, and on a Retract, which is passed on and starts a new processor.
    """

    def apply(pieces: Observable[Piece]) -> Observable[Piece]:
        def subscribe(
            observer: abc.ObserverBase[Piece], scheduler: abc.SchedulerBase | None
        ) -> abc.DisposableBase:
            processor = make()

            def on_next(piece: Piece) -> None:
                nonlocal processor
                if isinstance(piece, Retract):
                    processor = make()
                    observer.on_next(piece)
                    return
                for text in processor.feed(piece):
                    observer.on_next(text)
                if processor.done:
                    on_completed()

            def on_completed() -> None:
                for text in processor.finish():
                    observer.on_next(text)
                observer.on_completed()

            return pieces.subscribe(on_next, observer.on_error, on_completed, scheduler=scheduler)

        return Observable(subscribe)

    return apply
