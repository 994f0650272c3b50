"""The pace of a reply, and what faults do to it."""

from asyncio import sleep

import pytest

from operators.errors import DeliveryError, ModelError
from operators.events import Ended, Triggered
from operators.model import Retract, Truncated
from operators.turn.pace import TypingSimulation
from tests.world import play, scene

A, B, C = "a" * 100, "b" * 250, "c" * 10
CUT = ModelError("cut", transient=True)


def in_turn(*answers):
    remaining = iter(answers)
    return lambda _: next(remaining)


@scene()
async def test_each_chunk_follows_typing_for_its_delay_with_no_indicator_in_the_pauses(world):
    world.script = lambda _: [0.4, f"{A}\n\n{B}\n\n{C}"]
    world.say("Bob", "Aria?")
    await sleep(60)
    assert world.typing == [0, 3.2, 9.9]
    assert world.landed() == [(2.5, A), (9.2, B), (10.7, C)]
    assert [post.reply_to for post in world.posts] == [None] * 3


@scene()
async def test_a_slow_model_keeps_the_indicator_up_and_its_chunk_lands_at_once(world):
    world.script = lambda _: [20, A]
    world.say("Bob", "Aria?")
    await sleep(60)
    assert (world.typing, world.landed()) == ([0, 8, 16], [(20, A)])


@pytest.mark.parametrize("speed", [0, -1])
def test_no_speed_means_the_longest_delay(speed):
    assert TypingSimulation(chars_per_second=speed).delay_s("hi") == 6


@scene('default_mode = "full_rp"')
async def test_with_typing_off_the_reply_goes_out_whole(world):
    world.script = lambda _: [0.4, f"{A}\n\n", 1, B]
    world.say("Bob", "Aria?")
    await sleep(60)
    assert world.landed() == [(1.4, f"{A}\n\n{B}")]


@pytest.mark.parametrize("answer", ["[silent]", "", "Aria: "])
def test_silence_sends_nothing_and_settles_the_address(answer):
    async def act(world):
        world.script = lambda _: [0.4, answer]
        world.say("Bob", "Aria?")
        await sleep(60)
        assert (world.posts, world.typing, len(world.calls)) == ([], [0], 1)
        assert world.reported(Ended)[0].outcome == "silent"

    play(act)


@pytest.mark.parametrize(("settings", "posted"), [("", "Fine."), ("narrator = true", "Fine.\nBob: me too")])
def test_only_a_narrator_writes_other_peoples_lines(settings, posted):
    async def act(world):
        world.script = lambda _: ["Aria: Aria:Fine.\nBob: me too"]
        world.say("Bob", "Aria?")
        await sleep(60)
        assert (await world.stored())[1:] == [("assistant", posted)]

    play(act, files={"channels/1.toml": settings})


@scene()
async def test_retracted_reasoning_is_neither_posted_nor_waited_for(world):
    world.script = lambda _: [f"{B}\n\n{B}\n\n", 1, Retract(), C]
    world.say("Bob", "Aria?")
    await sleep(60)
    assert world.landed() == [(1, C)]


@scene()
async def test_a_reply_is_tried_again_while_nothing_has_shown(world):
    limited = ModelError("429", transient=True, retry_after_s=7)
    world.script = in_turn([f"{B}\n\nhalf", 1, CUT], [limited], [A])
    world.say("Bob", "Aria?")
    await sleep(60)
    assert [call.started for call in world.calls] == [0, 1.5, 8.5]
    assert world.landed() == [(8.5, A)]


@scene()
async def test_a_cut_after_the_first_chunk_delivers_the_finished_ones_and_repeats_none(world):
    world.script = lambda _: [f"{A}\n\n{B}\n\nhalf", 3, CUT]
    question = world.say("Bob", "Aria?")
    await sleep(60)
    assert [text for _, text in world.landed()] == [A, B]
    assert (len(world.calls), world.marked) == (1, [question.id])


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (CUT, 4),
        (ModelError("401"), 1),
        (ModelError("429", transient=True, retry_after_s=3600), 1),
        (ZeroDivisionError(), 1),
    ],
)
def test_a_failed_turn_posts_nothing_marks_the_address_and_leaves_the_channel_working(error, attempts):
    async def act(world):
        world.script = lambda _: [f"{B}\n\n", 0.1, error]
        question = world.say("Bob", "Aria?")
        await sleep(60)
        assert (world.posts, world.marked, len(world.calls)) == ([], [question.id], attempts)
        world.script = lambda _: [C]
        world.say("Bob", "Aria!")
        await sleep(60)
        assert await world.stored() == [("user", "Aria?"), ("user", "Aria!"), ("assistant", C)]

    play(act)


@pytest.mark.parametrize(
    ("error", "kept"), [(DeliveryError("403"), []), (TimeoutError(), [("Hello.", False)])]
)
def test_a_refused_chunk_leaves_history_and_a_doubtful_one_stays_unconfirmed(error, kept):
    async def act(world):
        world.send_errors = [error]
        question = world.say("Bob", "Aria?")
        await sleep(60)
        turns = []
        await world.history.each_turn("1", lambda line, confirmed: turns.append((line.text, confirmed)))
        assert (turns[1:], world.marked) == (kept, [question.id])

    play(act)


def test_a_doubtful_send_of_a_cancelled_turn_is_not_answered_again():
    async def act(world):
        world.send_errors, world.send_s = [TimeoutError()], 5
        world.say("Bob", "Aria?")
        await sleep(3)
        world.say("Cat", "unrelated")
        await sleep(60)
        assert [event.reason for event in world.reported(Triggered)] == ["address", "cut_short"]

    play(act)


@pytest.mark.parametrize(
    ("mode", "written", "posted"),
    [
        ("text_conversation_rp", "Sure.\n\nThe dose is one hun", ["Sure."]),
        ("text_conversation_rp", "Sure. The dose is small.", ["Sure. The dose is small."]),
        ("full_rp", "Sure.\n\nIt is safe. The dose is one hun", ["Sure.\n\nIt is safe."]),
        ("full_rp", "one endless sentence that", ["one endless sentence that"]),
    ],
)
def test_a_reply_that_runs_out_of_tokens_ends_at_its_last_whole_sentence(mode, written, posted):
    async def act(world):
        world.script = lambda _: [written, Truncated()]
        world.say("Bob", "Aria?")
        await sleep(60)
        assert [text for _, text in world.landed()] == posted

    play(act, f'default_mode = "{mode}"')


@scene()
async def test_a_reply_made_only_of_someone_elses_lines_is_tried_again(world):
    world.script = in_turn(["Bob: and another thing"], [C])
    world.say("Bob", "Aria?")
    await sleep(60)
    assert world.landed() == [(0.8, C)]
