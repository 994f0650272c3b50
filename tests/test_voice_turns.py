"""Taking turns by voice, in virtual time. The ear is scripted, and each spoken word lasts 0.4 s."""

import asyncio
from asyncio import sleep
from itertools import count

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flows.media import Voice
from flows.voice.rooms import in_a_call
from operators.errors import ModelError
from operators.messages import Author
from operators.voice.floor import Floor, has_words
from operators.voice.hearing import Finished, Transcribed, Voiced
from operators.voice.speech import FRAME_BYTES, FRAME_S, Speech
from sinks.playback import Playback
from tests.world import HALL, now, play, scene

WORD_FRAMES = 20
STORY = "One two three, four five six. Seven eight nine ten."


class Call:
    """Each frame holds the word that it belongs to, so `frames` is what a listener heard, and when."""

    def __init__(self, world, *, alone=True, reply=(0.4, STORY)):
        self.world, self.frames, self.broken_at, self._playing = world, [], None, False
        playback = Playback(self.play, world.history)
        self.floor = Floor(HALL, lambda: world.config.settings.voice, playback, lambda: alone, world.clock)
        self.floor.inputs.subscribe(world.inputs.on_next)
        playback.changes.subscribe(lambda _: self.floor.review())
        world.config.overrides[HALL.id] = in_a_call(world.config.settings.voice)
        world.medium = Voice(world.medium.outbox, self.floor, self, playback)
        world.script = lambda request: ["NO"] if request.slot == "decision" else reply

    async def synthesise(self, text):
        await sleep(0.05)
        if self.broken_at and self.broken_at in text:
            raise ModelError("no voice")
        words = text.split()
        pcm = b"".join(word.encode().ljust(FRAME_BYTES) * WORD_FRAMES for word in words)
        return Speech(pcm, tuple(WORD_FRAMES * FRAME_S * (n + 1) + 1e-6 for n in range(len(words))))

    def play(self, read):
        async def pull():
            while (frame := read()) is not None:
                self.frames.append((now(), frame.decode().strip()))
                await sleep(FRAME_S)
            self._playing = False

        if not self._playing:
            self._playing = True
            self.world.scheduler.spawn(pull())

    async def burst(self, text, seconds=0.5, who="Bob", *, so_far=0.0, ends=True):
        """Speech, its transcript 0.1 s later, and the end of the turn 0.5 s after that."""
        speaker = Author(who, who)
        for tenth in range(1, round(seconds * 10) + 1):
            self.floor.hear(Voiced(speaker, so_far + tenth / 10))
            await sleep(0.1)
        await sleep(0.1)
        self.floor.hear(Transcribed(speaker, text))
        if ends:
            await sleep(0.5)
            self.floor.hear(Finished(speaker))

    def sounded(self, since, until):
        return [word for time, word in self.frames if since < time < until]


@scene()
async def test_the_model_starts_at_the_pause_and_its_audio_waits_for_the_end_of_the_turn(world):
    call = Call(world, reply=[0.1, "*sighs* Fine."])
    await call.burst("Hello there")
    await sleep(5)
    assert (world.calls[0].started, call.frames[0]) == (0.6, (1.1, "Fine."))
    assert "said aloud" in world.calls[0].text
    assert (await world.stored(), world.typing) == ([("user", "Hello there"), ("assistant", "Fine.")], [])


@scene()
async def test_a_pause_in_mid_sentence_leaves_no_trace(world):
    call = Call(world, reply=[0.1, "Fine."])
    await call.burst("I think", ends=False)
    await sleep(0.8)
    await call.burst("I think we should go", so_far=0.5)
    await sleep(5)
    assert call.frames[0][0] == 2.5
    assert await world.stored() == [("user", "I think we should go"), ("assistant", "Fine.")]


@scene()
async def test_a_backchannel_pauses_and_resumes_from_the_start_of_the_word_and_a_lone_wait_stops(world):
    call = Call(world)
    await call.burst("Tell me")
    await sleep(0.51)
    began = now()
    await call.burst("Mm-hm.", 0.3)
    assert call.sounded(began, now()) == []
    resumed = now()
    await sleep(0.91)
    assert call.sounded(resumed - 0.01, now())[: WORD_FRAMES + 1] == ["two"] * WORD_FRAMES + ["three,"]
    world.script = lambda _: ["Yes?"]
    await call.burst("Wait", 0.3)
    await sleep(5)
    assert await world.stored() == [
        ("user", "Tell me"),
        ("assistant", "One two three,"),
        ("user", "Wait"),
        ("assistant", "Yes?"),
    ]


@scene()
async def test_a_long_burst_cancels_a_reply_being_written_and_no_call_is_made_until_its_words_come(world):
    call = Call(world, reply=[30, "Late."])
    await call.burst("Tell me")
    await call.burst("and another thing", 4)
    assert [(each.started, each.ended) for each in world.calls] == [(0.6, 2.5), (5.2, None)]


@scene()
async def test_an_address_is_still_answered_after_a_long_noise(world):
    call = Call(world, reply=[3, "Fine."])
    await call.burst("Tell me")
    await call.burst("[coughs]", 2)
    await sleep(9)
    assert await world.stored() == [("user", "Tell me"), ("assistant", "Fine.")]


@scene("voice.interrupt_tolerance = 1")
async def test_a_tolerant_character_talks_through_and_answers_afterwards(world):
    call = Call(world)
    await call.burst("Tell me")
    await sleep(0.5)
    world.script = lambda _: ["Yes?"]
    await call.burst("But why", 0.6)
    await sleep(9)
    assert [text for _, text in await world.stored()] == ["Tell me", STORY, "But why", "Yes?"]
    assert len(call.sounded(0, 5.11)) == 10 * WORD_FRAMES


@scene()
async def test_in_a_group_it_needs_an_address_or_a_decision_and_never_starts_over_anyone(world):
    call = Call(world, alone=False, reply=[0.1, "Fine."])
    await call.burst("nice weather")
    await sleep(5)
    assert [(each.request.slot, each.started) for each in world.calls] == [("decision", 2.6)]
    await asyncio.gather(call.burst("Aria, you?"), call.burst("", 1.2, "Cy"))
    free = now()
    await sleep(5)
    assert call.frames[0][0] == free


@scene()
async def test_typed_text_joins_the_call_and_is_answered_aloud(world):
    call = Call(world, reply=["Fine."])
    world.say("Bob", "Aria, typed")
    await sleep(5)
    assert (set(call.sounded(0, 5)), world.posts) == ({"Fine."}, [])


@scene()
async def test_what_cannot_be_synthesised_goes_to_the_text_chat(world):
    call = Call(world)
    call.broken_at = "four"
    await call.burst("Tell me")
    await sleep(9)
    assert [text for _, text in world.landed()] == ["four five six. Seven eight nine ten."]
    assert " ".join(text for _, text in (await world.stored())[1:]) == STORY


@scene()
async def test_after_a_model_failure_the_next_turn_works(world):
    call = Call(world, reply=["One two, three", ModelError("down")])
    await call.burst("Tell me")
    await sleep(5)
    world.script = lambda _: ["Fine."]
    await call.burst("Again")
    await sleep(5)
    assert [text for _, text in await world.stored()] == ["Tell me", "Again", "Fine."]


@pytest.mark.parametrize(
    "text", ["", "Mm-hmm.", "Uh-huh", "Hahaha!", "(laughs)", "Oh, yeah.", "I see", "Hmm..."]
)
def test_sounds_and_backchannels_are_not_words(text):
    assert not has_words(text, ("yeah", "I see"))
    assert has_words(f"{text} no", ("yeah", "I see"))


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.1, 0.45, 1, 3]), st.sampled_from([0.2, 2]), st.sampled_from(["mm", "wait"])
        ),
        min_size=5,
        max_size=8,
    )
)
def test_history_holds_exactly_the_words_heard_and_nobody_is_talked_over(bursts):
    async def act(world):
        call, serial = Call(world), count()
        world.script = lambda _: [0.4, *(f"w{next(serial)}{'.' * (n % 3 == 2)} ".upper() for n in range(6))]
        await call.burst("Tell me")
        for gap, seconds, text in bursts:
            await sleep(gap)
            began = now()
            await call.burst(text, seconds)
            assert call.sounded(began, now()) == []
        await sleep(30)
        longest_run, run, previous = {}, 0, (None, None)
        for time, word in call.frames:
            run = run + 1 if word == previous[1] and time - previous[0] < 1.5 * FRAME_S else 1
            longest_run[word], previous = max(run, longest_run.get(word, 0)), (time, word)
        stored = await world.stored()
        said = [word for role, text in stored if role == "assistant" for word in text.split()]
        assert said == [word for word, frames in longest_run.items() if frames >= WORD_FRAMES / 2]
        assert [text for role, text in stored if role == "user"][1:] == [t for *_, t in bursts if t == "wait"]

    play(act)
