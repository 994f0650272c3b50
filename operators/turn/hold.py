"""The bound on cancelling, without which a crowd could keep the familiar from ever finishing a thought."""

from collections.abc import Callable

import reactivex as rx
from pydantic import Field
from reactivex import Observable, abc

from operators.bridge import Operator, at_once, seconds
from operators.messages import Channel, Deleted, Input, Interrupt, Message
from operators.settings import Settings
from operators.stream import defer
from operators.turn.state import ChannelState


class Patience(Settings):
    max_bystander_restarts: int = Field(1, ge=0)
    max_restarts: int = Field(5, ge=0)
    max_hold_s: float = Field(15, gt=0, le=600)
    max_typing_wait_s: float = Field(12, ge=0, le=600)


def hold(state: ChannelState, patience: Callable[[Channel], Patience]) -> Operator[Input, Channel]:
    """Add each input to the pending messages, and emit when the turn in flight should give way to a new one.

    That is at once, unless the turn has been restarted too often. Then all further input makes one emission,
    when the turn settles or `max_hold_s` after the first was held.
    """

    def apply(inputs: Observable[Input], scheduler: abc.SchedulerBase) -> Observable[Channel]:
        release_at: float | None = None

        def wait(change: Input, touched: list[Message]) -> Observable[Message | Interrupt]:
            nonlocal release_at
            if isinstance(change, Interrupt):
                return at_once(change)
            limits = patience(touched[-1].channel)
            state.max_typing_wait_s = limits.max_typing_wait_s
            if not _is_protected(state, limits) or _cannot_wait(state, change, touched):
                return at_once(touched[-1])
            if release_at is None:
                release_at = seconds(scheduler) + limits.max_hold_s
            patience_ends = rx.timer(max(0.0, release_at - seconds(scheduler)))
            return state.settled.take_until(patience_ends).take(1).to_list().map(lambda _: touched[-1])

        def release(cause: Message | Interrupt) -> Channel:
            nonlocal release_at
            release_at = None
            if isinstance(cause, Message):
                _count_restart(state, cause)
            return cause.channel

        taken = inputs.map(lambda change: (change, state.take(change)))
        relevant = taken.filter(lambda pair: isinstance(pair[0], Interrupt) or bool(pair[1]))
        return relevant.switch_map(lambda pair: wait(*pair)).map(release)

    return lambda inputs: defer(lambda scheduler: apply(inputs, scheduler))


def _is_protected(state: ChannelState, limits: Patience) -> bool:
    return state.phase in ("deciding", "composing") and (
        state.bystander_restarts >= limits.max_bystander_restarts or state.restarts >= limits.max_restarts
    )


def _cannot_wait(state: ChannelState, change: Input, touched: list[Message]) -> bool:
    """An address never waits behind a decision, and one that was withdrawn is not answered."""
    urgent = state.phase == "deciding" or isinstance(change, Deleted)
    return urgent and any(message.addressed for message in touched)


def _count_restart(state: ChannelState, cause: Message) -> None:
    if state.phase == "deciding" and cause.addressed:
        state.restarts = state.bystander_restarts = 0  # its reply has yet to be tried
    elif state.phase in ("deciding", "composing"):
        owed = {message.author.id for message in (*state.pending, cause) if message.addressed}
        state.restarts += 1
        state.bystander_restarts += cause.author.id not in owed
    state.cut_short |= state.phase in ("composing", "delivering")
