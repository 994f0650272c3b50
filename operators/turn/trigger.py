"""When to begin weighing the pending messages."""

from typing import Literal, TypeAlias

import reactivex as rx
from reactivex import Observable

from operators.bridge import merge_map
from operators.events import Reason
from operators.room.manners import after_typing
from operators.turn.state import ChannelState

Interjection: TypeAlias = Literal["very_quiet", "quiet", "average", "eager", "very_eager"]

_MESSAGES: dict[Interjection, int] = {
    "very_quiet": 15,
    "quiet": 12,
    "average": 9,
    "eager": 6,
    "very_eager": 3,
}
_STEP = 3  # each NO brings the next decision this much closer, down to this


def trigger(state: ChannelState, interjection: Interjection, lull_s: float) -> Observable[Reason]:
    """Once no send is in flight, emit why a turn begins: at once, or after a lull. Nothing, if none is due.

    It reads the state when it is called, so subscribe at once.
    """

    def when(_: bool) -> Observable[Reason]:
        if not state.pending:
            state.finish(())
            return rx.empty()
        reason = _reason(state, interjection)
        due = rx.timer(lull_s if reason == "lull" else 0.0)
        return merge_map(lambda _: after_typing(state))(due).map(lambda _: reason)

    if state.sending.value:
        return merge_map(when)(state.sending.filter(lambda sending: not sending).take(1))
    return when(False)


def _reason(state: ChannelState, interjection: Interjection) -> Reason:
    if any(message.addressed for message in state.pending):
        return "address"
    if any(message.follows_up for message in state.pending):
        return "follow_up"
    if state.cut_short:
        return "cut_short"
    due = max(_STEP, _MESSAGES[interjection] - _STEP * state.declines)
    return "count" if len(state.pending) >= due else "lull"
