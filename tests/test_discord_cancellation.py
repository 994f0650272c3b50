"""What new input does to a reply that is under way in the running familiar."""

import pytest

from tests.loopback.discord import Channel, Fault, Message, User
from tests.loopback.model import Answer
from tests.loopback.stage import ANN, BOB, Stage, prompt
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")

NEVER = Answer("Stale and unfinished", stall_after=2)
SLOW = Answer("At last.", first_token_s=0.5)


async def start_turn(stage: Stage, channel: Channel, text: str, author: User = ANN) -> Message:
    """Say something and wait for the model call that it causes."""
    calls = len(stage.replies)
    message = stage.discord.say(channel, author, text)
    await until(lambda: len(stage.replies) > calls)
    return message


async def test_a_thought_in_three_messages_gets_one_answer(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(NEVER, NEVER, "It sleeps.")

    for text in ("Aria", "so", "about the dragon?"):
        await start_turn(stage, channel, text)
    await channel.post()
    await stage.settle()

    assert channel.posted == ["It sleeps."]
    assert [call.closed_early for call in stage.replies] == [True, True, False]
    assert all(text in stage.replies[-1].messages[-1]["content"] for text in ("Aria", "so", "the dragon?"))
    assert stage.decisions == []


async def test_history_holds_the_partial_reply_between_the_two_messages(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(Answer("One.\n\nTwo.\n\nThree never ends at all", stall_after=7), "Very well.")

    stage.discord.say(channel, ANN, "Aria, count")
    await channel.post(2)
    await stage.ask(channel, "Aria, stop")
    history = await stage.familiar.history(channel)

    assert channel.posted == ["One.", "Two.", "Very well."]
    assert stage.replies[0].closed_early
    assert [(turn["role"], turn["text"].split()) for turn in history] == [
        ("user", ["Aria,", "count"]),
        ("assistant", ["One.", "Two."]),
        ("user", ["Aria,", "stop"]),
        ("assistant", ["Very", "well."]),
    ]
    assert not any(turn.get("unconfirmed") for turn in history)


async def test_a_send_in_flight_is_finished_and_recorded_before_the_next_turn(stage: Stage) -> None:
    channel, slow_send = stage.channel(), Fault(held=True)
    stage.discord.inject("send", channel, slow_send)
    stage.will_say("One.\n\nTwo.", "Very well.")

    stage.discord.say(channel, ANN, "Aria, count")
    await until(lambda: slow_send.struck)
    stage.discord.say(channel, ANN, "Aria, stop")
    await stage.settle()
    slow_send.release()
    await channel.post(2)

    assert channel.posted == ["One.", "Very well."]
    _, asked, answered, stopped = (message["content"] for message in stage.replies[-1].messages)
    assert ("count" in asked, answered, "stop" in stopped) == (True, "One.", True)


async def test_a_remark_that_cuts_a_reply_short_is_weighed_with_no_lull(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(Answer("One.\n\nTwo never ends at all", stall_after=5), "Very well.")
    stage.will_decide("YES")

    await stage.ask(channel, "Aria, count")
    await stage.ask(channel, "enough of that", BOB)

    assert channel.posted == ["One.", "Very well."]
    assert len(stage.decisions) == 1


async def test_a_crowd_restarts_the_answer_only_once(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(NEVER, Answer("One.\n\nTwo never ends at all", first_token_s=0.5, stall_after=5))

    await start_turn(stage, channel, "Aria, count")
    await start_turn(stage, channel, "anyway", BOB)
    for name in ("Cy", "Di", "Ed"):
        stage.discord.say(channel, User(name), "lol")
    await channel.post()
    await until(lambda: stage.replies[1].closed_early)
    await stage.settle()

    assert channel.posted == ["One."]
    assert len(stage.replies) == 2


async def test_editing_a_pending_message_restarts_the_turn(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(NEVER, "Woof.")

    stage.discord.edit(await start_turn(stage, channel, "Aria, I own a cat"), "Aria, I own a dog")

    assert (await channel.post()).text == "Woof."
    assert "own a dog" in prompt(stage.replies[1])
    assert "own a cat" not in prompt(stage.replies[1])


async def test_deleting_a_pending_address_withdraws_it(stage: Stage) -> None:
    channel = stage.channel()
    stage.will_say(NEVER, "Too late.")

    stage.discord.delete(await start_turn(stage, channel, "Aria, oops"))
    await until(lambda: stage.replies[0].closed_early)
    await stage.settle()

    assert (len(stage.replies), channel.posts) == (1, [])


async def test_typing_reactions_previews_bots_and_other_channels_do_not_cancel(stage: Stage) -> None:
    discord, channel = stage.discord, stage.channel()
    stage.will_say(SLOW, "Restarted.")

    question = await start_turn(stage, channel, "Aria, look")
    discord.start_typing(channel, BOB)
    discord.react(question, BOB, "👀")
    discord.edit(question, question.text)
    discord.say(channel, User("Clank", bot=True), "beep")
    await stage.settle()

    assert (await channel.post()).text == SLOW.text
    assert len(stage.replies) == 1
