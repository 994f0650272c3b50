"""Runs a plain, incremental text processor as an operator."""

from collections.abc import Callable, Sequence
from typing import Protocol

from reactivex import Observable, abc

from operators.bridge import Operator
from operators.errors import ModelError
from operators.model import Piece, Retract, Truncated
from operators.stream import Stream


class Processor(Protocol):
    done: bool = False  # it wants no more text

    def feed(self, text: str) -> list[str]:
        """Take more text, and return the output that it settles."""

    def finish(self) -> list[str]:
        """Return the output that was held back."""

    def truncate(self) -> Sequence[Piece]:
        """The same, for text that broke off."""
        return [*self.finish(), Truncated()]


def incrementally(make: Callable[[], Processor]) -> Operator[Piece, Piece]:
    """Feed text to a processor made for each subscriber, and complete when it or the source is done.

    What it holds is dropped on an error, and on a Retract, which is passed on and starts a new processor.
    """

    def apply(pieces: Observable[Piece]) -> Observable[Piece]:
        def subscribe(
            observer: abc.ObserverBase[Piece], scheduler: abc.SchedulerBase | None
        ) -> abc.DisposableBase:
            processor: Processor | None = None  # made for the first text, so that the request leaves sooner

            def on_next(piece: Piece) -> None:
                nonlocal processor
                if isinstance(piece, Retract):
                    processor = None
                    observer.on_next(piece)
                    return
                processor = processor or make()
                if isinstance(piece, Truncated):
                    for rest in processor.truncate():
                        observer.on_next(rest)
                    observer.on_completed()
                    return
                try:
                    texts = processor.feed(piece)
                except ModelError as error:
                    observer.on_error(error)
                    return
                for text in texts:
                    observer.on_next(text)
                if processor.done:
                    on_completed()

            def on_completed() -> None:
                for text in processor.finish() if processor else ():
                    observer.on_next(text)
                observer.on_completed()

            return pieces.subscribe(on_next, observer.on_error, on_completed, scheduler=scheduler)

        return Stream(subscribe)

    return apply
