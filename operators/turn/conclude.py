"""A turn's failure boundary."""

import reactivex as rx
from reactivex import Observable, abc

from operators.bridge import Operator, seconds
from operators.errors import LimitError
from operators.events import Ended, Landed, Outcome, Refused, Triggered
from operators.ports import Outbox
from operators.stream import defer
from operators.turn.turn import Turn

FAILURE_MARK = "⚠️"
_OUTCOMES: dict[str, Outcome] = {"deciding": "declined", "composing": "silent", "delivering": "answered"}


def conclude(turn: Turn, outbox: Outbox) -> Operator[Landed, Landed]:
    """Report how the turn ended, and never fail. It settles what it saw, unless it was cancelled."""

    def apply(landings: Observable[Landed], scheduler: abc.SchedulerBase) -> Observable[Landed]:
        began, ended = seconds(scheduler), False

        def end(outcome: Outcome, error: Exception | None = None) -> None:
            nonlocal ended
            if ended:
                return
            ended = True
            if turn.state.phase == "delivering":
                spoken_to = {turn.asker, *(message.author for message in turn.messages if message.addressed)}
                turn.state.attention.spoke((author.name for author in spoken_to), seconds(scheduler))
            turn.report(Ended(outcome=outcome, duration_s=seconds(scheduler) - began, error=error))
            if outcome in ("cancelled", "interrupted"):
                turn.state.phase = "waiting"
            else:
                turn.state.finish(turn.messages)

        def fail(error: Exception, _: object) -> Observable[Landed]:
            if turn.address and isinstance(error, LimitError):
                turn.report(Refused(channel=turn.channel, error=error))
            elif turn.address:
                outbox.react(turn, turn.address, FAILURE_MARK)
            end("failed", error)
            return rx.empty()

        turn.report(Triggered(reason=turn.reason, messages=turn.messages))
        return (
            landings.do_action(on_completed=lambda: end(_OUTCOMES[turn.state.phase]))
            .catch(fail)
            .finally_action(lambda: end("interrupted" if turn.state.phase == "delivering" else "cancelled"))
        )

    return lambda landings: defer(lambda scheduler: apply(landings, scheduler))
