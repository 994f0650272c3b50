"""What is said somewhere is used only where everyone present could have read it."""

import json
import re
from asyncio import sleep

from hypothesis import given, settings
from hypothesis import strategies as st

from operators.messages import Channel, Survey
from tests.world import play, scene

HALL, YARD, STAFF, FAR, DM, TERMINAL = map(Channel, ("hall", "yard", "staff", "far", "dm", "terminal"))
THREAD, HUSHED = Channel("thread", "hall"), Channel("hushed", "hall")
SERVERS = {"one": [HALL, YARD, STAFF, THREAD, HUSHED], "two": [FAR]}
CHANNELS = [*SERVERS["one"], FAR, DM, TERMINAL]
EAGER = "limits.prompt_tokens = 900\n[memory]\nwrite_after_idle_s = 3"
PADDING = " and so on" * 40

steps = st.tuples(
    st.sampled_from(["say", "say", "say", "ask", "ask", "toggle", "edit", "delete", "forget", "wait"]),
    st.sampled_from(CHANNELS),
    st.sampled_from(["Bob", "Cy"]),
)


def secrets(text):
    return set(re.findall(r"zq\d+x", text))


def copying(request):
    """Background models that keep every secret that they are shown, and cite nothing."""
    text = request.messages[-1].content
    if request.slot == "summary":
        return [1, "walrus " + " ".join(secrets(text))]
    if text.startswith("Old facts"):
        return [1, '{"replacements": [{"old": 1, "new": 1}]}']
    return [1, json.dumps({"facts": [{"about": "Bob", "fact": f"walrus {each}"} for each in secrets(text)]})]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(steps, min_size=12, max_size=30))
def test_no_prompt_or_search_holds_what_its_audience_could_not_read(script):
    async def act(world):
        world.background_script = copying
        is_open = {channel: channel not in (STAFF, HUSHED) for channel in CHANNELS}
        said = {}  # each secret that still stands, with its message

        def survey():
            for server, channels in SERVERS.items():
                world.memory.places.update(
                    Survey(server, {channel: is_open[channel] for channel in channels})
                )

        def readable(here):
            neighbours = next((channels for channels in SERVERS.values() if here in channels), [])
            public = [each for each in neighbours if is_open[each] and (not each.parent_id or is_open[HALL])]
            return {secret for secret, message in said.items() if message.channel in (here, *public)}

        survey()
        for number, (kind, channel, who) in enumerate(script):
            secret, before = f"zq{number}x", len(world.calls)
            if kind == "say":
                said[secret] = world.say(who, f"Aria walrus {secret}{PADDING}", channel)
            elif kind == "ask":
                world.say(who, "Aria, the walrus?", channel)
            elif kind == "toggle":
                is_open[channel] = not is_open[channel]
                survey()
            elif kind == "forget":
                await world.memory.people.forget(who)
                said = {each: message for each, message in said.items() if message.author.id != who}
            elif kind in ("edit", "delete") and said:
                message = said.pop(next(iter(said)))
                world.edit(message, "never mind") if kind == "edit" else world.delete(message)
            await sleep(10 if kind == "wait" else 1)
            assert all(secrets(call.text) <= readable(channel) for call in world.calls[before:])
            hits = await world.memory.search(channel.id, "walrus", 100)
            assert secrets(" ".join(hit.text for hit in hits)) == readable(channel)

    play(act, EAGER)


@scene('memory.links = [["terminal", "dm"], ["far", "one"]]')
async def test_links_join_exactly_what_they_name(world):
    world.memory.places.update(Survey("one", {HALL: True, STAFF: False}))
    assert await world.memory.audience("terminal") == {"terminal", "dm"}
    assert await world.memory.audience("far") == {"far", "hall"}
    assert await world.memory.audience("staff") == {"staff", "hall", "far"}
    assert await world.memory.audience("unknown") == {"unknown"}
