"""Follow-ups, typing, asides and reactions, in virtual time."""

from asyncio import sleep

import pytest

from operators.events import Triggered
from operators.messages import Typing
from tests.world import HALL, play, scene


def agreeing(reply="Hello."):
    return lambda request: ["YES" if request.slot == "decision" else reply]


@pytest.mark.parametrize(
    ("lines", "wait_s", "reason"),
    [
        ([("Bob", "really?")], 5, "follow_up"),
        ([("Cy", "Bob, lunch?"), ("Bob", "really?")], 5, "follow_up"),
        ([("Cy", "Bob, lunch?"), ("Bob", "sure, Cy")], 5, "lull"),
        ([("Bob", "really?")], 400, "lull"),
    ],
)
def test_a_follow_up_is_weighed_at_once(lines, wait_s, reason):
    async def act(world):
        world.say("Bob", "Aria?")
        await sleep(wait_s)
        for who, text in lines:
            world.say(who, text)
        await sleep(30)
        assert [event.reason for event in world.reported(Triggered)] == ["address", reason]
        assert world.calls[1].started == wait_s + 10 * (reason == "lull")

    play(act)


@pytest.mark.parametrize(("who", "beats", "lands"), [("Cy", 1, 0.8), ("Bob", 1, 10.8), ("Bob", 9, 12.8)])
def test_the_first_message_waits_up_to_a_cap_while_the_asker_types(who, beats, lands):
    async def act(world):
        world.say("Bob", "Aria?")
        await sleep(0.5)
        for _ in range(beats):
            world.inputs.on_next(Typing(HALL.id, who))
            await sleep(8)
        await sleep(20)
        assert (world.landed(), len(world.calls)) == ([(pytest.approx(lands), "Hello.")], 1)

    play(act)


@pytest.mark.parametrize(
    ("text", "kept"),
    [
        ("((brb Aria))", None),
        ("// brb", None),
        ("((brb", None),
        ("I bow. ((sorry (lag)))", "I bow."),
        ("see https://a.example//b and `f((1))`", "see https://a.example//b and `f((1))`"),
    ],
)
def test_asides_are_left_out_and_cancel_nothing(text, kept):
    async def act(world):
        world.say("Bob", "Aria?")
        await sleep(0.2)
        world.say("Bob", text)
        await sleep(5)
        assert [text for _, text in await world.stored()] == ["Aria?", *filter(None, [kept]), "Hello."]
        assert len(world.calls) == 1 + bool(kept)

    play(act)


@scene()
async def test_the_model_may_answer_with_just_a_reaction(world):
    world.script = agreeing("[react: 👍🏽]")
    message = world.say("Bob", "I passed!")
    await sleep(30)
    assert "[react:" in world.calls[-1].text
    assert (world.marked, world.posts) == ([(message.id, "👍🏽")], [])
