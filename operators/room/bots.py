"""Keep two bots from talking to each other for ever."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace

from reactivex import Observable

from operators.bridge import Operator
from operators.messages import Channel, Input, Message
from operators.stream import defer


def limit_bots(max_rounds: Callable[[Channel], int]) -> Operator[Input, Input]:
    """After a few messages from bots, let the rest be stored but not answered, until a person speaks."""

    def apply(inputs: Observable[Input]) -> Observable[Input]:
        rounds: Counter[str] = Counter()  # only for channels in which a bot spoke last

        def count(change: Input) -> Input:
            match change:
                case Message(is_bot=False):
                    del rounds[change.channel_id]
                case Message():
                    rounds[change.channel_id] += 1
                    if rounds[change.channel_id] > max_rounds(change.channel):
                        return replace(change, answerable=False)
            return change

        return inputs.map(count)

    return lambda inputs: defer(lambda _: apply(inputs))
