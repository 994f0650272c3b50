"""Notice the familiar's name."""

from collections.abc import Callable
from dataclasses import replace

import regex

from operators.bridge import Operator
from operators.messages import Channel, Edited, Input, Message, Reposted
from operators.text.words import any_word

_LINK = regex.compile(r"https?://\S+|(?m:^> .*)")  # or a quotation


def notice_names(names: Callable[[Channel], tuple[str, ...]]) -> Operator[Input, Input]:
    """Mark as addressed each message that holds one of the names as a whole word, in any letter case."""

    def check(message: Message) -> Message:
        return replace(message, addressed=True) if is_named(message.text, names(message.channel)) else message

    def mark(change: Input) -> Input:
        match change:
            case Message():
                return check(change)
            case Edited(message):
                return Edited(check(message))
            case Reposted(original_id, message):
                return Reposted(original_id, check(message))
        return change

    return lambda inputs: inputs.map(mark)


def is_named(text: str, names: tuple[str, ...]) -> bool:
    return bool(any_word(names).search(_LINK.sub(" ", text)))


def without_names(text: str, names: tuple[str, ...]) -> str:
    return any_word(names).sub("", text)
