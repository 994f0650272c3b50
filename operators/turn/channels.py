"""Give each channel its own stream and its own state."""

from collections.abc import Callable
from weakref import WeakValueDictionary

import reactivex as rx
from reactivex import Observable

from operators.bridge import Operator, T
from operators.messages import Input
from operators.turn.state import ChannelState

IDLE_S = 3600.0


def by_channel(converse: Callable[[Observable[Input], ChannelState], Observable[T]]) -> Operator[Input, T]:
    """Merge one conversation for each channel, and let go of those that have long been idle."""

    def apply(inputs: Observable[Input]) -> Observable[T]:
        states: WeakValueDictionary[str, ChannelState] = WeakValueDictionary()
        groups = inputs.group_by_until(
            lambda change: states.setdefault(change.channel_id, ChannelState()),
            lambda change: change,
            lambda group: _falls_idle(group, group.key),
        )
        return groups.flat_map(lambda group: converse(group, group.key))

    return lambda inputs: rx.defer(lambda _: apply(inputs))


def _falls_idle(inputs: Observable[Input], state: ChannelState) -> Observable[Input]:
    return inputs.debounce(IDLE_S).filter(lambda _: not state.busy)
