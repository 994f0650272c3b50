"""Turn to a slot's second model when its first is out of reach."""

from collections.abc import Callable
from dataclasses import replace

import reactivex as rx
from reactivex import Observable, abc

from operators.bridge import seconds
from operators.errors import LimitError, ModelError
from operators.events import FellBack, Report
from operators.model import Model, Piece, Request
from operators.stream import defer

FALLBACK = ".fallback"  # ends the name of a slot's second model
REST_S = 30.0  # after an outage, the fallback is asked first for so long


def with_fallback(model: Model, has_fallback: Callable[[str], bool], report: Report) -> Model:
    """Ask the other model at once after an outage or a limit, unless text has come.

    After text the call fails as usual. If it may be retried, since nothing has shown, the fallback goes first.
    """
    resting_until: dict[str, float] = {}

    def attempt(request: Request, scheduler: abc.SchedulerBase) -> Observable[Piece]:
        slot, has_text = request.slot, False

        def is_resting() -> bool:
            return slot in resting_until and seconds(scheduler) < resting_until[slot]

        def note_text(_: Piece) -> None:
            nonlocal has_text
            has_text = True

        def note_outage(error: Exception) -> None:
            if isinstance(error, ModelError) and error.outage and not is_resting():
                resting_until[slot] = seconds(scheduler) + REST_S
                report(
                    FellBack(channel_id=request.channel_id, turn_id=request.turn_id, slot=slot, error=error)
                )

        def recover(error: Exception, _: object) -> Observable[Piece]:
            out_of_reach = isinstance(error, LimitError) or (isinstance(error, ModelError) and error.outage)
            if has_text or not out_of_reach:
                return rx.throw(error)
            return second.catch(lambda later, _: rx.throw(error if isinstance(later, LimitError) else later))

        main = model(request).do_action(on_error=note_outage)
        spare = model(replace(request, slot=slot + FALLBACK))
        first, second = (spare, main) if is_resting() else (main, spare)
        return first.do_action(note_text).catch(recover)

    return lambda request: defer(
        lambda scheduler: attempt(request, scheduler) if has_fallback(request.slot) else model(request)
    )
