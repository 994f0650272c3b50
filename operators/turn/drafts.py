"""Let an operator on plain text work on a stream whose text may be retracted."""

from collections.abc import Sequence

from reactivex import Observable, abc
from reactivex.disposable import CompositeDisposable, SerialDisposable
from reactivex.subject import Subject

from operators.bridge import Operator, T
from operators.model import Piece, Retract
from operators.stream import Stream, defer


def by_draft(operator: Operator[str, T], between: Sequence[T] = ()) -> Operator[Piece, T]:
    """Apply the operator to the text. At each Retract, dispose it, emit `between`, and apply it anew."""

    def apply(pieces: Observable[Piece]) -> Observable[T]:
        def subscribe(
            observer: abc.ObserverBase[T], scheduler: abc.SchedulerBase | None
        ) -> abc.DisposableBase:
            current, texts = SerialDisposable(), Subject[str]()

            def begin() -> None:
                current.disposable = defer(lambda _: operator(texts)).subscribe(observer, scheduler=scheduler)

            def take(piece: Piece) -> None:
                if isinstance(piece, str):
                    texts.on_next(piece)
                elif isinstance(piece, Retract):
                    current.disposable = CompositeDisposable()
                    for item in between:
                        observer.on_next(item)
                    begin()

            begin()
            source = pieces.subscribe(take, texts.on_error, texts.on_completed, scheduler=scheduler)
            return CompositeDisposable(source, current)

        return Stream(subscribe)

    return apply
