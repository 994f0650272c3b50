"""Picking, thanking and moderating on a stream, in virtual time."""

from asyncio import sleep
from itertools import count, pairwise

import pytest
from reactivex.subject import Subject

from flows.twitch.cohost import CoHost
from operators.errors import DeliveryError, ModelError
from operators.messages import Author, Channel, Hush, Survey
from operators.twitch.events import TWITCH, Chat, Happening, Removed
from operators.twitch.safety import chat_line, is_blocked_name
from tests.test_voice_turns import Call
from tests.world import HALL, now, play, scene


def viewer(name):
    return Author(f"twitch:{name}", name)


class Stream:
    is_privileged = False
    send_s = 0

    def __init__(self, world, *, on_air=False):
        self.said, self.refusals, self._events, self._ids = [], 0, Subject(), count()
        cohost = CoHost(world.services, self, world.medium.outbox, lambda _: on_air, world.clock)
        world.medium = cohost.medium(HALL if on_air else TWITCH, world.medium)
        cohost.start(world.life, self._events, world.event_stream, world.inputs.on_next)
        self.happen = self._events.on_next

    def chat(self, who, text, **more):
        self.happen(chat := Chat(id=str(next(self._ids)), author=viewer(who), login=who, text=text, **more))
        return chat

    def cheer(self, who, **more):
        self.happen(Happening(kind="cheer", author=viewer(who), amount=100, **more))

    async def say(self, text, reply_to):
        await sleep(self.send_s)
        if self.refusals:
            self.refusals -= 1
            raise DeliveryError("not sent")
        self.said.append((now(), text))
        return f"sent{len(self.said)}"

    @property
    def lines(self):
        return [text for _, text in self.said]


@pytest.mark.parametrize(
    ("reply", "line"),
    [
        ("**Hi**\n\n- there", "Hi there"),
        (" ./!ban Bob", "ban Bob"),
        ("evil.com/x !ban see [this](https://a.b/c) or www.evil.io", "ban see this or"),
        ("Fine. You are a ｇrOb. Bye.", "Fine."),
        ("g**ro**b", ""),
        ("gr👍ob", ""),
        ("Try 203.0.113.5/x пример.рф evil．com evil.\u200bcom now", "Try now"),
        ("Grobe is fine, as is 3.5.", "Grobe is fine, as is 3.5."),
    ],
)
def test_a_line_is_plain_and_safe(reply, line):
    assert chat_line(reply, ("grob",)) == line


def test_a_long_reply_makes_room_for_the_names():
    line = chat_line("Lovely to see you. " * 40 + "Hi Cy.", (), ["Bo_b", "Cy"])
    assert (line.startswith("Thank you, Bo_b, Cy! Lovely"), line.endswith("you."), len(line) <= 500) == (
        True,
    ) * 3


@pytest.mark.parametrize(
    ("name", "blocked"), [("xX_Grob99", True), ("bigGrob", True), ("Grobe", False), ("xzorblex", True)]
)
def test_terms_are_found_in_names(name, blocked):
    assert is_blocked_name(name, ("grob", "zorble")) == blocked


@scene()
async def test_in_a_flood_every_supporter_is_thanked_once_and_soon_and_little_is_stored(world):
    stream = Stream(world)
    world.script = lambda request: [0.4, "NO" if request.slot == "decision" else "Hi all!", 1]
    for tick in range(1500):
        stream.chat(f"v{tick}", "Aria, hi" if tick % 10 == 0 else "pog")
        if tick % 100 in (0, 3):
            stream.cheer(f"fan{tick}x")
        await sleep(0.02)
    await sleep(60)
    for tick in (tick for tick in range(1500) if tick % 100 in (0, 3)):
        (time,) = [time for time, text in stream.said if f"fan{tick}x" in text]
        assert time - tick * 0.02 < 10
    assert min(b[0] - a[0] for a, b in pairwise(stream.said)) >= 1.59
    assert len(world.calls) <= 2 * len(stream.said)
    assert len(await world.stored(TWITCH)) < 150


@pytest.mark.parametrize("answer", [[ModelError("down")], [999], ["[silent]"], ["grob"]])
def test_a_supporter_is_thanked_whatever_the_model_does_and_though_twitch_refuses_once(answer):
    async def act(world):
        stream = Stream(world)
        world.script, stream.refusals = lambda _: answer, 1
        stream.cheer("Bob")
        await sleep(60)
        assert stream.lines == ["Thank you, Bob!"]

    play(act, 'twitch.blocked_terms = ["grob"]')


@scene()
async def test_a_thank_you_that_is_tried_again_follows_what_was_said_meanwhile(world):
    stream = Stream(world)
    world.script, stream.refusals = lambda _: "Yes.", 1
    stream.cheer("Bob")
    await sleep(1)
    stream.chat("Cy", "Aria, hello")
    await sleep(60)
    stored = []
    await world.history.each_turn(TWITCH.id, lambda line, _: stored.append(line.text))
    assert [text for text in stored if "Cy" not in text][-1] == stream.lines[-1] == "Thank you, Bob! Yes."
    assert stored[:2] == ["Aria, hello", "Yes."]


@scene()
async def test_a_wave_of_follows_is_one_thank_you(world):
    stream = Stream(world)
    for number in range(40):
        stream.happen(Happening(kind="follow", author=viewer(f"f{number}")))
        await sleep(0.05)
    await sleep(30)
    assert len(stream.said) == 1
    assert "f0, f1, f2, f3, f4 and 35 more followed" in world.calls[0].text


@scene('twitch.blocked_terms = ["grob"]')
async def test_bots_commands_and_blocked_terms_never_reach_the_model(world):
    stream = Stream(world)
    for who, text in (("nightbot", "Aria!"), ("Bob", "!so Aria"), ("Bob", "Aria grob"), ("grob_1", "Aria?")):
        stream.chat(who, text)
    stream.cheer("BigGrob", text="grob!")
    await sleep(30)
    assert stream.lines == ["Thank you, someone! Hello."]
    assert "grob" not in world.calls[0].text.lower()


@scene("twitch.events = {chat = false, ad_start = false}")
async def test_what_is_switched_off_is_not_picked_and_moderators_are_still_obeyed(world):
    stream = Stream(world)
    stream.chat("Mod", "Aria?", is_moderator=True)
    for kind in ("ad_start", "ad_end"):
        stream.happen(Happening(kind=kind))
        await sleep(10)
    stream.chat("Mod", "!familiar mute", is_moderator=True)
    stream.cheer("Bob")
    await sleep(30)
    assert [text for _, text in await world.stored(TWITCH)] == ["The ad break is over.", "Hello."]


@scene()
async def test_a_viewer_waits_out_a_cooldown(world):
    stream = Stream(world)
    for who in ("Bob", "Bob", "Cy"):
        stream.chat(who, "Aria?")
        await sleep(3)
    await sleep(30)
    assert [round(time) for time, _ in stream.said] == [0, 6, 21]


@pytest.mark.parametrize("removal", [Removed("0"), Removed(author_id="twitch:Bob"), Removed()])
@pytest.mark.parametrize("after_s", [0, 0.3])
def test_a_removed_message_is_never_answered_and_leaves_history(removal, after_s):
    async def act(world):
        stream = Stream(world)
        stream.chat("Bob", "Aria, something vile")
        await sleep(after_s)
        stream.happen(removal)
        await sleep(30)
        assert (stream.said, await world.stored(TWITCH)) == ([], [])

    play(act)


@scene()
async def test_only_moderators_mute_and_support_is_thanked_afterwards(world):
    stream = Stream(world)
    stream.chat("Bob", "!familiar mute")
    stream.chat("Bob", "Aria?")
    await sleep(5)
    stream.cheer("Cy")
    await sleep(0.3)
    stream.chat("Mod", "!Aria mute", is_moderator=True)
    stream.chat("Di", "Aria?")
    await sleep(60)
    assert stream.lines == ["Hello."]
    stream.chat("Mod", "!familiar unmute", is_moderator=True)
    await sleep(5)
    assert stream.lines == ["Hello.", "Thank you, Cy! Hello."]


@scene('[twitch]\non_air = 1\nblocked_terms = ["grob"]')
async def test_on_air_chat_and_the_streamer_share_one_conversation_that_cannot_draw_on_the_server(world):
    call = Call(world, reply=["Hi there."])
    stream = Stream(world, on_air=True)
    world.memory.places.update(Survey("s", {HALL: True, Channel("2"): True}))
    stream.chat("Cy", "Aria, from chat")
    await sleep(5)
    world.script = lambda _: ["Sure. What a grob."]
    await call.burst("from the call")
    await sleep(5)
    assert stream.lines == ["Hi there."]
    assert list(dict.fromkeys(call.sounded(0, 99))) == ["Hi", "there.", "Sure."]
    assert [text for _, text in await world.stored()] == [
        "Aria, from chat",
        "Hi there.",
        "from the call",
        "Sure.",
    ]
    assert await world.memory.audience("1") == await world.memory.audience("twitch") == {"1", "twitch"}


@pytest.mark.parametrize("stop", ["skip", Removed("c1"), Removed()])
def test_thanks_that_are_just_leaving_are_not_repeated(stop):
    async def act(world):
        stream = Stream(world)
        stream.send_s = 0.5
        stream.cheer("Bob", text="hi", message_id="c1")
        await sleep(0.7)
        stream.chat("Mod", "!familiar skip", is_moderator=True) if stop == "skip" else stream.happen(stop)
        await sleep(60)
        assert stream.lines == ["Thank you, Bob! Hello."]

    play(act)


@scene()
async def test_a_cheer_and_its_chat_line_can_both_be_waiting_when_it_is_deleted(world):
    stream = Stream(world)
    chat = stream.chat("Bob", "Aria Cheer100")
    await sleep(0.2)
    stream.cheer("Cy")
    await sleep(0.1)
    stream.cheer("Bob", text="Aria Cheer100", message_id=chat.id)
    stream.happen(Removed(chat.id))
    await sleep(30)
    assert stream.lines == ["Thank you, Cy! Hello.", "Thank you, Bob! Hello."]


@scene()
async def test_a_follower_who_is_banned_is_not_named(world):
    stream = Stream(world)
    for name in ("Al", "Vile"):
        stream.happen(Happening(kind="follow", author=viewer(name)))
    await sleep(3.3)
    stream.happen(Removed(author_id="twitch:Vile"))
    await sleep(30)
    assert (stream.said, await world.stored(TWITCH)) == ([], [])


@scene()
async def test_the_stream_goes_on_after_its_turn_is_stopped_from_elsewhere(world):
    stream = Stream(world)
    stream.cheer("Bob")
    await sleep(0.3)
    world.inputs.on_next(Hush(TWITCH))
    await sleep(30)
    assert stream.lines == ["Thank you, Bob! Hello."]


@scene("twitch.on_air = 1")
async def test_on_air_a_talkative_streamer_delays_no_thanks_and_gets_no_answer_to_half_a_sentence(world):
    call = Call(world, reply=[0.1, "Fine."])
    stream = Stream(world, on_air=True)
    await call.burst("I think", ends=False)
    stream.cheer("Bob")
    for number in range(1, 9):
        await call.burst("I think" + " and" * number, 1, so_far=number, ends=False)
    assert stream.lines == ["Thank you, Bob!"]
