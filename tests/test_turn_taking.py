"""When the familiar speaks, and what new input does to a turn."""

from asyncio import sleep

import pytest

from operators.errors import ModelError
from operators.events import Ended, Triggered
from operators.messages import Channel
from tests.world import play, scene

THREE_PARTS = [0.4, "a" * 100, "\n\n", "b" * 250, "\n\n", "c" * 250]


def judging(verdict, reply=(0.4, "Hello."), decision_s=0.5):
    return lambda request: [decision_s, verdict] if request.slot == "decision" else reply


@pytest.mark.parametrize(
    ("text", "addressed"),
    [
        ("ARIA, hi", True),
        ("is that aria's hat?", True),
        ("_Aria_", True),
        ("hey little bird!", True),
        ("ねえアリアさん", True),
        ("你好Aria你好", True),
        ("malaria is spreading", False),
        ("Ariaé", False),
        ("https://example.org/aria/", False),
    ],
)
def test_a_name_as_a_whole_word_is_an_address_and_needs_no_decision(text, addressed):
    async def act(world):
        world.say("Bob", text)
        await sleep(5)
        assert [call.request.slot for call in world.calls] == (["reply"] if addressed else [])

    play(act, 'aliases = ["Little Bird", "アリア"]')


@scene('chattiness = "Only about cheese."')
async def test_a_lull_restarts_with_each_message_and_ends_in_one_decision(world):
    world.script = judging("Yes.")
    for _ in range(8):
        world.say("Bob", "hm")
        await sleep(9)
    await sleep(30)
    (decision,) = world.calls_to("decision")
    assert decision.started == 73
    assert "Only about cheese." in decision.text
    assert "quick-witted" in decision.text
    assert world.typing == [73.5]
    assert world.landed() == [(74.3, "Hello.")]


@scene('interjection = "quiet"')
async def test_each_no_brings_the_next_decision_three_messages_closer(world):
    for _ in range(12 + 9 + 6 + 3 + 3):
        await sleep(1)
        world.say("Bob", "hm")
    await sleep(1)
    assert [call.started for call in world.calls] == [12, 21, 27, 30, 33]
    assert world.typing == []


@pytest.mark.parametrize("answer", [ModelError("down", transient=True), "Perhaps", "", "No, not yes"])
def test_a_failed_or_unclear_decision_is_a_no(answer):
    async def act(world):
        world.script = judging(answer)
        world.say("Bob", "hm")
        await sleep(60)
        assert [event.outcome for event in world.reported(Ended)] == ["declined"]
        assert (len(world.calls), world.marked) == (1, [])

    play(act)


@scene()
async def test_follow_ups_before_the_first_chunk_get_one_answer(world):
    for text in ("Aria", "so", "about the dragon?"):
        world.say("Bob", text)
        await sleep(0.6)
    await sleep(60)
    assert world.landed() == [(2.0, "Hello.")]
    assert world.calls[-1].last_words == "Bob: Aria\nBob: so\nBob: about the dragon?"


@scene()
async def test_new_input_closes_the_request_drops_the_rest_and_is_weighed_at_once(world):
    world.script = judging("YES", [*THREE_PARTS, 60])
    world.say("Bob", "Aria?")
    await sleep(4)
    world.script = judging("YES")
    world.say("Cy", "wait")
    await sleep(90)
    assert world.calls[0].ended == 4
    assert [event.reason for event in world.reported(Triggered)] == ["address", "cut_short"]
    assert await world.stored() == [
        ("user", "Aria?"),
        ("assistant", "a" * 100),
        ("user", "wait"),
        ("assistant", "Hello."),
    ]


@scene()
async def test_a_send_in_flight_is_finished_and_stands_before_the_input_that_cancelled_it(world):
    world.send_s = 1
    world.say("Bob", "Aria?")
    await sleep(1)
    world.say("Bob", "Aria, one more thing")
    await sleep(60)
    assert [role for role, _ in await world.stored()] == ["user", "assistant", "user", "assistant"]
    assert world.calls[1].started == 1.8


@scene()
async def test_a_crowd_restarts_a_reply_once_and_then_cancels_only_the_rest(world):
    world.script = judging("NO", THREE_PARTS)
    question = world.say("Bob", "Aria?")
    for _ in range(30):
        await sleep(0.7)
        world.say("Cy", "chatter")
    assert world.landed() == [(3.2, "a" * 100)]
    assert world.posts[0].reply_to == question.id
    assert len(world.calls_to("reply")) == 2


@scene()
async def test_nobody_restarts_a_reply_more_than_five_times(world):
    for _ in range(7):
        world.say("Bob", "Aria!")
        await sleep(0.5)
    assert world.landed() == [(3.3, "Hello.")]
    await sleep(60)
    assert len(world.landed()) == 2  # the held address is still owed its answer


@scene()
async def test_input_is_held_for_fifteen_seconds_at_most(world):
    world.script = lambda _: [100, "Late."]
    for who in ("Bob", "Cy", "Cy", "Cy"):
        world.say(who, "Aria?" if who == "Bob" else "chatter")
        await sleep(1)
    await sleep(200)
    assert [call.started for call in world.calls] == [0, 1, 17]


@scene('interjection = "very_eager"')
async def test_an_address_does_not_wait_behind_a_protected_decision(world):
    world.script = judging("NO", decision_s=10)
    for _ in range(5):
        world.say("Cy", "chatter")
        await sleep(1)
    world.say("Bob", "Aria?")
    await sleep(2)
    assert [call.started for call in world.calls_to("decision")] == [2, 3]
    assert world.landed() == [(5.8, "Hello.")]


@scene()
async def test_editing_a_pending_message_restarts_the_turn_and_deleting_it_ends_it(world):
    world.script = lambda _: [2, "Hello."]
    message = world.say("Bob", "Aria, I own a cat")
    await sleep(1)
    world.edit(message, message.text)  # as a link preview does
    await sleep(0.5)
    world.edit(message, "Aria, I own a dog")
    await sleep(1)
    world.delete(message)
    await sleep(60)
    assert [(call.started, "cat" in call.last_words) for call in world.calls] == [
        (0, True),
        (1.5, False),
    ]
    assert (world.posts, await world.stored()) == ([], [])


@scene()
async def test_editing_an_answered_message_reaches_history_and_cancels_nothing(world):
    world.script = lambda _: THREE_PARTS
    message = world.say("Bob", "Aria, I own a cat")
    await sleep(3)
    world.edit(message, "Aria, I own a dog")
    await sleep(60)
    assert len(world.landed()) == 3
    assert (await world.stored())[0] == ("user", "Aria, I own a dog")


@scene()
async def test_channels_do_not_cancel_each_other_and_work_after_a_long_silence(world):
    for _ in range(2):
        world.say("Bob", "Aria?")
        await sleep(0.5)
        world.say("Cy", "Aria?", Channel("2"))
        await sleep(9999.5)
    assert [time for time, _ in world.landed()] == [0.8, 1.3, 10000.8, 10001.3]


@scene()
async def test_an_edit_that_a_protected_turn_did_not_see_is_still_answered(world):
    message = world.say("Bob", "Aria, my cat?")
    await sleep(0.1)
    world.say("Cy", "lol")
    await sleep(0.1)
    world.edit(message, "Aria, my dog?")
    await sleep(60)
    assert len(world.landed()) == 2
    assert world.calls[-1].request.messages[-1].role == "user"
    assert world.calls[-1].last_words.endswith("my dog?")
