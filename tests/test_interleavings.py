"""The rules of cancellation hold however inputs, tokens, sends and faults interleave."""

import re
from asyncio import sleep
from itertools import count, cycle, pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from operators.errors import DeliveryError, ModelError
from operators.events import Ended, Landed, Prompted
from tests.world import now, play

# A coarse grid, and a few loop ticks on top, force ties.
gaps = st.sampled_from([0, 0, 0.5, 0.5, 1, 1, 2, 5, 10])
actions = st.tuples(
    gaps,
    st.integers(0, 8),
    st.sampled_from(["address", "address", "chat", "chat", "chat", "edit", "delete"]),
    st.sampled_from(["Bob", "Cy", "Di"]),
)
answers = st.tuples(
    gaps, st.integers(0, 3), st.sampled_from([None, None, None, "cut", "fatal"]), st.booleans()
)
PACE = """
interjection = "very_eager"
[typing_simulation]
min_delay_s = {delay}
max_delay_s = {delay}
inter_line_pause_s = {delay}
[limits]
max_bystander_restarts = {bound}
max_restarts = {bound}
"""


@settings(max_examples=300, derandomize=True, deadline=None)
@given(
    st.lists(actions, min_size=1, max_size=14),
    st.lists(answers, min_size=1, max_size=5),
    st.lists(st.sampled_from([None, None, None, DeliveryError("refused")]), max_size=6),
    st.sampled_from([0, 0.5, 2]),
    st.sampled_from([0, 0.5]),
    st.sampled_from([1, 2, 1000]),
)
def test_any_interleaving(inputs, model_answers, send_errors, send_s, delay, bound):
    next_answer, attempts = cycle(model_answers), count()

    def script(request):
        wait_s, chunks, fault, speak = next(next_answer)
        if request.slot == "decision":
            return [wait_s, "YES" if speak else "NO"]
        attempt = next(attempts)
        steps = [step for n in range(chunks) for step in (wait_s, f"{request.turn_id} {attempt} {n}\n\n")]
        return [*steps, "half", ModelError(fault, transient=fault == "cut")] if fault else steps

    async def act(world):
        world.script, world.send_s, world.send_errors = script, send_s, list(send_errors)
        said, texts, arrivals = [], {}, {}
        for number, (gap, ticks, kind, who) in enumerate(inputs):
            await sleep(gap)
            for _ in range(ticks):
                await sleep(0)
            if kind in ("address", "chat"):
                said.append(world.say(who, f"<{number}>" + " Aria" * (kind == "address")))
                texts[said[-1].id], arrivals[number] = said[-1].text, now()
            elif said and kind == "edit":
                texts[said[-1].id] += " more"
                world.edit(said[-1], texts[said[-1].id])
            elif said:
                world.delete(said[-1])
                del texts[said.pop().id]
        await sleep(1000)

        stored = await world.stored()
        landed = [text for _, text in world.landed()]
        prompts = {event.turn_id: event.request for event in world.reported(Prompted)}
        saw = {
            turn: numbers("".join(m.content for m in request.messages)) for turn, request in prompts.items()
        }

        # Stored equals landed, and equals what people said.
        assert [part for role, text in stored if role == "assistant" for part in text.split("\n\n")] == landed
        assert [text for role, text in stored if role == "user"] == list(texts.values())
        assert [event.text for event in world.reported(Landed)] == landed

        # Sends never overlap; a reply is one attempt's chunks from the first on, each whole and once.
        assert all(a.started + send_s <= b.started for a, b in pairwise(world.posts))
        for turn in prompts:
            parts = [post.text.split()[1:] for post in world.posts if post.text.startswith(turn)]
            assert parts == [[parts[0][0], str(n)] for n in range(len(parts))]
        assert all(post.text.split()[0] in prompts for post in world.posts)

        # No chunk is stale: only a protected turn's first may follow input that it did not see.
        remaining = numbers("".join(texts.values()))
        for post in world.posts:
            turn, _, n = post.text.split()
            if n != "0" or bound == 1000:
                assert all(each in saw[turn] for each in remaining if arrivals[each] < post.started)

        # In history a reply follows exactly the inputs that it saw.
        before = set()
        for role, text in stored:
            if role == "user":
                before |= numbers(text)
            else:
                assert before == saw[text.split()[0]] & remaining

        # Prompts alternate, and every address is settled by a turn that saw it.
        for request in prompts.values():
            assert re.fullmatch("su(au)*", "".join(message.role[0] for message in request.messages))
        settling = {event.turn_id for event in world.reported(Ended) if event.outcome != "cancelled"}
        settling |= {event.turn_id for event in world.reported(Landed)}
        covered = set().union(*(saw.get(turn, set()) for turn in settling))
        assert numbers("".join(text for text in texts.values() if "Aria" in text)) <= covered
        assert all(call.ended is not None for call in world.calls)

    play(act, PACE.format(delay=delay, bound=bound))


def numbers(text):
    return set(map(int, re.findall(r"<(\d+)>", text)))
