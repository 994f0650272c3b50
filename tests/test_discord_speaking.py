"""When and where the running familiar speaks."""

import pytest
from discord import ChannelType, MessageType

from tests.loopback.discord import User
from tests.loopback.model import Answer
from tests.loopback.process import PERSONA
from tests.loopback.stage import ANN, BOB, OPERATOR, Stage, prompt
from tests.loopback.waiting import until

pytestmark = pytest.mark.asyncio(loop_scope="session")


@pytest.mark.parametrize("address", ["{user} hi", "{role} hi", "hi, ARIA!", "is birdie awake?"])
async def test_an_address_is_answered_with_one_model_call(stage: Stage, address: str) -> None:
    channel, bot = stage.channel(), stage.discord.bot
    text = address.format(user=bot.mention, role=channel.guild.members[bot][0].mention)

    assert await stage.ask(channel, text) == "Hello."
    await stage.settle()

    assert channel.posted == ["Hello."]
    assert channel.typing_at[0] < channel.posts[0].at
    assert (len(stage.replies), stage.decisions) == (1, [])
    assert PERSONA in stage.replies[0].messages[0]["content"]
    assert "<@" not in prompt(stage.replies[0])


async def test_a_reply_addresses_it_only_if_it_is_to_its_own_message(stage: Stage) -> None:
    channel = stage.channel()
    await stage.ask(channel)

    stage.discord.say(channel, BOB, "nice question", reply_to=channel.messages[0])
    await stage.settle()
    assert len(stage.replies) == 1

    stage.discord.say(channel, BOB, "go on", reply_to=channel.posts[0])
    await channel.post(2)
    assert "go on" in prompt(stage.replies[1])


@pytest.mark.parametrize("text", ["malaria is spreading", "@everyone dinner"])
async def test_what_only_resembles_an_address_is_not_one(stage: Stage, text: str) -> None:
    assert await stage.ignores(stage.channel(), ANN, text)


async def test_bots_and_system_messages_are_ignored(stage: Stage) -> None:
    channel = stage.channel()

    stage.discord.say(channel, ANN, "Aria's corner", type=MessageType.thread_created)
    assert await stage.ignores(channel, User("Clank", bot=True), "Aria, beep")
    await stage.ask(channel)

    [call] = stage.replies
    assert "beep" not in prompt(call)
    assert "corner" not in prompt(call)


async def test_a_channel_without_a_file_is_neither_answered_nor_stored(stage: Stage) -> None:
    channel = stage.discord.add_channel(stage.channel().guild)

    assert await stage.ignores(channel, ANN, "Aria, the password is swordfish")
    await stage.ask(stage.familiar.summon(channel))

    assert "swordfish" not in prompt(stage.replies[0])


@pytest.mark.parametrize(
    ("parent_type", "private"),
    [(ChannelType.text, False), (ChannelType.text, True), (ChannelType.forum, False)],
    ids=["thread", "private thread", "forum post"],
)
async def test_a_thread_inherits_its_parents_file(
    stage: Stage, parent_type: ChannelType, private: bool
) -> None:
    parent = stage.familiar.summon(stage.discord.add_channel(type=parent_type), backdrop="A flooded crypt.")
    thread = stage.discord.add_thread(parent, private=private)

    assert await stage.ask(thread) == "Hello."
    assert "A flooded crypt." in prompt(stage.replies[0])
    assert parent.posts == []


async def test_dms_from_the_owner_and_operators_need_no_address(stage: Stage) -> None:
    for user in (stage.discord.owner, OPERATOR):
        assert await stage.ask(stage.discord.add_dm(user), "evening", user) == "Hello."
    assert stage.decisions == []


async def test_a_strangers_dm_needs_a_file_or_open_dms(stage: Stage) -> None:
    with_ann, with_bob = stage.discord.add_dm(ANN), stage.discord.add_dm(BOB)
    assert await stage.ignores(with_ann, ANN)

    stage.familiar.summon(with_ann)
    assert await stage.ask(with_ann, "evening", ANN) == "Hello."
    assert await stage.ignores(with_bob, BOB)

    stage.configure(open_dms=True)
    assert await stage.ask(with_bob, "evening", BOB) == "Hello."


async def test_after_a_lull_a_yes_makes_it_speak(stage: Stage) -> None:
    stage.configure(text_lull_timeout=0.05, chattiness="Loves talk of weather.")
    stage.will_decide("YES")

    assert await stage.ask(stage.channel(), "looks like rain") == "Hello."

    [decision] = stage.decisions
    assert all(part in prompt(decision) for part in (PERSONA, "Loves talk of weather.", "looks like rain"))


async def test_an_interjection_has_the_same_context_as_an_answer(stage: Stage) -> None:
    stage.configure(text_lull_timeout=0.05)
    stage.will_decide("YES")
    channel = stage.channel(backdrop="A flooded crypt.")
    await stage.ask(channel, "Aria, I lost my hat")

    await stage.ask(channel, "looks like rain")

    for part in (PERSONA, "A flooded crypt.", "I lost my hat", "looks like rain"):
        assert part in prompt(stage.replies[1])


@pytest.mark.parametrize("verdict", ["NO", Answer(status=400)], ids=["no", "failure"])
async def test_a_no_or_a_failed_decision_shows_nothing(stage: Stage, verdict: Answer | str) -> None:
    stage.configure(text_lull_timeout=0.05)
    stage.will_decide(verdict)
    channel = stage.channel()

    remark = stage.discord.say(channel, ANN, "looks like rain")
    await until(lambda: stage.decisions and stage.decisions[0].ended)
    await stage.settle()

    assert (stage.replies, channel.typing_at, channel.posts, remark.reactions) == ([], [], [], [])


async def test_it_considers_interjecting_sooner_after_a_no(stage: Stage) -> None:
    stage.configure(interjection="eager")
    stage.will_decide("NO", "YES")
    channel = stage.channel()

    async def decisions_after(remarks: int) -> int:
        for _ in range(remarks):
            stage.discord.say(channel, ANN, "chatter")
        await stage.settle()
        return len(stage.decisions)

    assert [await decisions_after(remarks) for remarks in (5, 1, 2, 1)] == [0, 1, 1, 2]
    assert (await channel.post()).text == "Hello."


async def test_an_address_does_not_wait_for_a_decision(stage: Stage) -> None:
    stage.configure(text_lull_timeout=0.05)
    stage.will_decide(Answer(stall_after=0))
    channel = stage.channel()
    stage.discord.say(channel, BOB, "looks like rain")
    await until(lambda: stage.decisions)

    assert await stage.ask(channel) == "Hello."
    await until(lambda: stage.decisions[0].closed_early)
