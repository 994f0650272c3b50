"""Notice the familiar's name."""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

import regex

from operators.bridge import Operator
from operators.messages import Channel, Edited, Input, Message
from operators.text.words import whole_word

_LINK = regex.compile(r"https?://\S+")


def notice_names(names: Callable[[Channel], tuple[str, ...]]) -> Operator[Input, Input]:
    """Mark as addressed each message that holds one of the names as a whole word, in any letter case."""

    def check(message: Message) -> Message:
        named = _any_of(names(message.channel)).search(_LINK.sub(" ", message.text))
        return replace(message, addressed=True) if named else message

    def mark(change: Input) -> Input:
        match change:
            case Message():
                return check(change)
            case Edited(message):
                return Edited(check(message))
        return change

    return lambda inputs: inputs.map(mark)


def without_names(text: str, names: tuple[str, ...]) -> str:
    return _any_of(names).sub("", text)


@lru_cache(maxsize=64)
def _any_of(names: tuple[str, ...]) -> regex.Pattern[str]:
    return regex.compile("|".join(map(whole_word, names)), regex.IGNORECASE | regex.FULLCASE)
