"""Try a reply again, for as long as nobody has seen any of it."""

import reactivex as rx
from reactivex import Observable, abc

from operators.bridge import Operator, at_once, seconds
from operators.errors import ModelError
from operators.events import Retrying, Writing
from operators.model import Piece, Retract
from operators.stream import defer
from operators.turn.turn import Turn

BACKOFF_S = (0.5, 1.0, 2.0)
GIVE_UP_S = 120.0  # no attempt begins later than this


def retry(turn: Turn) -> Operator[Piece, Piece]:
    """Resubscribe after a transient ModelError. Any error first retracts a reply of which nothing has shown."""

    def attempt(reply: Observable[Piece], failures: int, give_up_at: float) -> Observable[Piece]:
        def recover(error: Exception, scheduler: abc.SchedulerBase) -> Observable[Piece]:
            if turn.state.has_shown:
                return rx.throw(error)
            wait_s = _wait_s(error, failures)
            if wait_s is None or seconds(scheduler) + wait_s >= give_up_at:
                return at_once(Retract(), then=rx.throw(error))
            turn.report(Retrying(error=error, wait_s=wait_s))
            again = rx.timer(wait_s).flat_map(lambda _: attempt(reply, failures + 1, give_up_at))
            return at_once(Retract(), then=again)

        return reply.catch(lambda error, _: defer(lambda scheduler: recover(error, scheduler)))

    return lambda reply: defer(lambda scheduler: attempt(reply, 0, seconds(scheduler) + GIVE_UP_S))


def note_first_token(turn: Turn) -> Operator[Piece, Piece]:
    is_first = True

    def note(_: Piece) -> None:
        nonlocal is_first
        if is_first:
            is_first = False
            turn.report(Writing())

    return lambda pieces: pieces.do_action(note)


def _wait_s(error: Exception, failures: int) -> float | None:
    if isinstance(error, ModelError) and error.transient and failures < len(BACKOFF_S):
        return BACKOFF_S[failures] if error.retry_after_s is None else error.retry_after_s
    return None
