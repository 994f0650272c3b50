"""Read the room: what to leave out, what is meant for the familiar, and when to wait."""

from collections.abc import Callable
from dataclasses import replace

import reactivex as rx
import regex
from reactivex import Observable, abc

from operators.bridge import Operator, at_once, seconds
from operators.messages import Channel, Deleted, Edited, Input, Message, Reposted, Typing
from operators.stream import defer
from operators.turn.state import ChannelState

TYPING_SHOWS_S = 10.0  # Discord never says that someone has stopped
_RECHECK_S = 0.5
_ASIDE = regex.compile(r"\(\((?:[^()]|\([^()]*\))*+\)\)|(?m:^[ \t]*//.*)|\A\(\((?s:(?!.*\)\)).*)")
_ONLY_A_REPLY = regex.compile(r"\[replying to [^\n]*\]")
_CODE_OR_ASIDE = regex.compile(rf"(?P<code>(?s:```.*?```)|`[^`\n]*`)|{_ASIDE.pattern}")


def drop_asides(in_character: Callable[[Channel], bool]) -> Operator[Input, Input]:
    """In role-play, take out `((this))` and lines like `// this`, and drop a message that holds nothing else."""

    def without(message: Message) -> Message:
        if not in_character(message.channel):
            return message
        text = _CODE_OR_ASIDE.sub(lambda found: found["code"] or "", message.text).strip()
        return replace(message, text="" if text != message.text and _ONLY_A_REPLY.fullmatch(text) else text)

    def apply(change: Input) -> Input:
        match change:
            case Message():
                return without(change)
            case Edited(message) | Reposted(_, message):
                if (kept := without(message)).text:
                    return replace(change, message=kept)
                stored_id = change.original_id if isinstance(change, Reposted) else message.id
                return Deleted(message.channel_id, frozenset({stored_id}))
        return change

    return lambda inputs: inputs.map(apply).filter(
        lambda change: not isinstance(change, Message) or bool(change.text)
    )


def rest_while(is_paused: Callable[[Channel], bool]) -> Operator[Input, Input]:
    """Let a paused channel's messages be stored, but not answered."""

    def apply(change: Input) -> Input:
        if isinstance(change, Message) and is_paused(change.channel):
            return replace(change, answerable=False)
        return change

    return lambda inputs: inputs.map(apply)


def read_the_room(state: ChannelState) -> Operator[Input, Input]:
    """Mark the messages that follow up on the familiar's, and note who is typing."""

    def apply(change: Input, now_s: float) -> Input:
        match change:
            case Typing():
                state.typing_until = {who: then for who, then in state.typing_until.items() if then > now_s}
                state.typing_until[change.author_id] = now_s + TYPING_SHOWS_S
            case Message(is_bot=False):
                state.typing_until.pop(change.author.id, None)
                if state.attention.hear(change.author.name, change.text, now_s):
                    return replace(change, follows_up=True)
        return change

    return lambda inputs: defer(
        lambda scheduler: inputs.map(lambda change: apply(change, seconds(scheduler)))
    )


def after_typing(state: ChannelState) -> Observable[bool]:
    """Emit once nobody who awaits an answer is typing more, or the channel's patience for that has run out."""

    def wait(scheduler: abc.SchedulerBase) -> Observable[bool]:
        def may_go_on(_: object = None) -> bool:
            askers = (
                message.author.id for message in state.pending if message.addressed or message.follows_up
            )
            typing_until = max((state.typing_until.get(who, 0.0) for who in askers), default=0.0)
            return seconds(scheduler) >= min(typing_until, state.waits_until or typing_until)

        if may_go_on():
            return at_once(True)
        state.waits_until = state.waits_until or seconds(scheduler) + state.max_typing_wait_s
        return rx.interval(_RECHECK_S).map(may_go_on).filter(bool).take(1)

    return defer(wait)
