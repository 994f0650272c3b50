"""Show pictures to a model that can see them."""

from dataclasses import replace

import reactivex as rx
from reactivex import Observable

from operators.errors import ModelError
from operators.model import Model, Piece, Request
from operators.stream import defer


def sighted_or_not(model: Model, request: Request) -> Observable[Piece]:
    """If the model turns a request with images away, ask again with only the notes that stand for them."""
    if not any(message.images for message in request.messages):
        return model(request)
    blind = replace(request, messages=tuple(replace(message, images=()) for message in request.messages))

    def attempt(_: object) -> Observable[Piece]:
        pieces: list[Piece] = []

        def recover(error: Exception, _: object) -> Observable[Piece]:
            refused = type(error) is ModelError and (not error.transient or "image" in str(error).lower())
            return model(blind) if refused and not pieces else rx.throw(error)

        return model(request).do_action(pieces.append).catch(recover)

    return defer(attempt)
