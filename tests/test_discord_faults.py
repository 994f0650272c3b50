"""The running familiar under a failing model server or a failing Discord."""

import pytest
from discord import Permissions

from tests.loopback.discord import Fault, Overwrite
from tests.loopback.model import Answer
from tests.loopback.process import Process
from tests.loopback.stage import ANN, Stage, prompt
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.mark.parametrize(
    "failure",
    [
        Answer(status=429, headers={"Retry-After": "0"}),
        Answer(status=503),
        Answer("Half of a thought", cut_after=3),
    ],
    ids=["429", "503", "cut stream"],
)
async def test_the_model_is_retried_while_nothing_has_been_shown(stage: Stage, failure: Answer) -> None:
    stage.will_say(failure, "Whole.")

    assert await stage.ask(stage.channel()) == "Whole."
    assert len(stage.replies) == 2


async def test_a_stream_cut_after_a_chunk_is_not_retried_and_its_half_is_not_posted(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(Answer("One.\n\nTwo goes on" + " and on" * 20, tokens_per_s=40, cut_after=30), "Next.")

    await stage.ask(channel)
    await until(lambda: stage.replies[0].ended)
    await stage.settle()
    await stage.ask(channel)

    assert channel.posted == ["One.", "Next."]
    assert len(stage.replies) == 2


async def test_a_failed_turn_is_marked_and_logged_and_the_channel_goes_on(
    stage: Stage, process: Process
) -> None:
    channel = stage.channel()
    stage.will_say(Answer(status=400, body={"error": {"message": "The oracle is out."}}), "Back.")

    question = stage.discord.say(channel, ANN, "Aria, first try")
    assert await until(lambda: question.reactions) == [(stage.discord.bot, "⚠️")]
    await process.logged("The oracle is out.")
    await stage.ask(channel)

    assert channel.posted == ["Back."]
    assert [message["role"] for message in stage.replies[1].messages] == ["system", "user"]
    assert "first try" in prompt(stage.replies[1])


@pytest.mark.parametrize(
    "fault",
    [{"status": 429}, {"status": 503}, {"status": 503, "lands": True}, {"reset": True, "lands": True}],
    ids=["429", "503", "503 after posting", "reset after posting"],
)
async def test_a_troubled_send_lands_exactly_once(stage: Stage, fault: dict) -> None:
    channel = stage.channel()
    stage.discord.inject("send", channel, Fault(**fault))
    stage.will_say("One.\n\nTwo.")

    stage.discord.say(channel, ANN, "Aria, count")
    await channel.post(2)

    assert channel.posted == ["One.", "Two."]


async def test_a_send_that_lands_but_is_never_confirmed_is_remembered(stage: Stage) -> None:
    channel = stage.channel()
    for _ in range(3):
        stage.discord.inject("send", channel, Fault(status=503, lands=True))
    stage.will_say("In doubt.", "Next.")

    question = stage.discord.say(channel, ANN, "Aria, count")
    await until(lambda: question.reactions)
    await stage.ask(channel)

    assert channel.posted == ["In doubt.", "Next."]
    assert "In doubt." in prompt(stage.replies[-1])


async def test_a_refused_chunk_ends_the_reply_and_is_not_remembered(stage: Stage) -> None:
    channel = stage.channel()
    stage.discord.inject("send", channel, Fault(status=400, code=200000))  # AutoMod
    stage.will_say("Rude word.\n\nRuder word.", "Sorry.")

    question = stage.discord.say(channel, ANN, "Aria, swear")
    await until(lambda: question.reactions)
    await stage.ask(channel)

    assert channel.posted == ["Sorry."]
    assert "Rude" not in prompt(stage.replies[-1])


async def test_a_failed_typing_call_does_not_stop_the_reply(stage: Stage) -> None:
    channel = stage.channel()
    stage.discord.inject("typing", channel, Fault(status=503))

    assert await stage.ask(channel) == "Hello."


async def test_it_answers_without_the_permission_that_replies_need(stage: Stage) -> None:
    channel, no_history = stage.channel(), Overwrite(deny=Permissions(read_message_history=True))
    stage.discord.update_channel(channel, overwrites={stage.discord.bot: no_history})
    stage.will_say(Answer(stall_after=0), "Hello.")

    stage.discord.say(channel, ANN, "Aria?")
    await until(lambda: stage.replies)

    assert await stage.ask(channel, "anyone?") == "Hello."


async def test_cancelling_during_a_global_rate_limit_does_not_jam_later_requests(stage: Stage) -> None:
    channel, limit = stage.channel(), Fault(status=429, is_global=True, retry_after_s=0.3)
    stage.discord.inject("typing", channel, limit)
    stage.will_say(Answer(stall_after=0), "Hello.")

    stage.discord.say(channel, ANN, "Aria?")
    await until(lambda: limit.struck and stage.replies)

    assert await stage.ask(channel) == "Hello."


async def test_a_message_sent_while_the_gateway_is_down_is_answered_after_the_resume(stage: Stage) -> None:
    channel, gateway = stage.channel(), stage.discord.gateway
    identifies = gateway.identifies

    gateway.disconnect()

    assert await stage.ask(channel) == "Hello."
    assert gateway.identifies == identifies
