"""The graph. Every medium runs this one flow, and differs only in what it passes in."""

from collections.abc import Callable

import reactivex as rx
from reactivex import Observable

from flows.media import Medium
from flows.stages import Services, Stages
from operators.bridge import at_once, merge_map
from operators.context.gather import gather
from operators.context.pictures import sighted_or_not
from operators.context.processors import post_process, pre_process
from operators.context.prompt import Prompt, prompt
from operators.events import Landed, Reason, Received
from operators.messages import Channel, Input
from operators.model import Piece
from operators.room.manners import drop_asides, read_the_room, rest_while
from operators.room.reactions import react
from operators.text.clean import clean
from operators.turn.address import notice_names
from operators.turn.channels import by_channel
from operators.turn.conclude import conclude
from operators.turn.decide import decide
from operators.turn.hold import hold
from operators.turn.retry import note_first_token, retry
from operators.turn.state import ChannelState
from operators.turn.trigger import trigger
from operators.turn.turn import Turn


def conversations(
    inputs: Observable[Input], services: Services, medium: Callable[[Channel], Medium]
) -> Observable[Landed]:
    config, memory = services.config, services.memory

    def converse(channel_inputs: Observable[Input], state: ChannelState) -> Observable[Landed]:
        return (
            channel_inputs.do_action(memory.history.record)
            .do_action(lambda change: services.report(Received(channel_id=change.channel_id, change=change)))
            .pipe(read_the_room(state))
            .pipe(hold(state, lambda channel: config.in_force(channel).limits))
            .switch_map(lambda channel: turn(state, Stages.of(channel, services), medium(channel)))
        )

    return inputs.filter(memory.may_hear).pipe(
        drop_asides(lambda channel: channel.id.isdigit() and config.in_force(channel).ignores_asides),
        rest_while(lambda channel: services.desk.muted or config.in_force(channel).paused),
        notice_names(config.names),
        by_channel(converse),
    )


def turn(state: ChannelState, stages: Stages, medium: Medium) -> Observable[Landed]:
    settings, services = stages.settings, stages.services

    def weigh(reason: Reason) -> Observable[Landed]:
        if services.desk.muted:
            return rx.empty()
        turn = stages.begin(reason, state, medium.guidance)
        deciding = decide(
            services.model, services.memory.history, settings.chattiness, overlap=not stages.pre_processors
        )
        return at_once(turn).pipe(deciding, merge_map(answer), conclude(turn, medium.outbox))

    def answer(turn: Turn) -> Observable[Landed]:
        return at_once(turn).pipe(
            pre_process(stages.pre_processors),
            gather(settings.deadline_s),
            prompt(settings.limits.prompt_tokens),
            merge_map(write),
            medium.deliver(turn, settings),
        )

    def write(prompt: Prompt) -> Observable[Piece]:
        return (
            sighted_or_not(services.model, prompt.request)
            .pipe(
                note_first_token(prompt.turn),
                clean(prompt.turn.character.names, () if settings.narrator else prompt.speakers),
                post_process(prompt.turn, stages.post_processors),
                medium.split(settings),
                retry(prompt.turn),
            )
            .pipe(
                services.extensions.transform(settings.flow),
                services.desk.approval(prompt.turn),
                react(prompt.turn, medium.outbox),
            )
        )

    return medium.ready().pipe(
        merge_map(lambda _: trigger(state, settings.interjection, settings.text_lull_timeout)),
        merge_map(weigh),
    )
