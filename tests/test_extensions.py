"""The seams, with the examples exactly as docs/extending.md gives them."""

import json
import re
from asyncio import sleep
from pathlib import Path

import pytest

from flows.config.home import Home
from flows.extensions import Extensions
from flows.testing import feed, rehearse
from operators.desk import Command
from operators.errors import SettingsError
from operators.events import AwaitingApproval, Ended, Provided, Trouble
from operators.model import Retract
from tests.world import play, scene

PAGE = (Path(__file__).parents[1] / "docs/extending.md").read_text()
EXAMPLES = {name: code for code, name in re.findall(r"```python\n(# (\w+\.py)\n.*?)```", PAGE, re.DOTALL)}
FLOW = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1]
MINE = """
import asyncio
from flows.api import Landed, Section
seen = []
def broken(*_): raise KeyError
def wrong(*_): return 7
async def slow(turn): await asyncio.sleep(99)
async def think(turn): return turn.adding(Section("mine", "A thought."))
def shout(turn, text): return text.upper()
def note(events): return events.filter(lambda event: isinstance(event, Landed)).do_action(seen.append)
"""


def familiar(tmp_path, flow):
    home = Home(tmp_path / "aria")
    home.create({"character.toml": flow, "mine.py": MINE, **EXAMPLES})
    return home.path


def test_the_three_examples_work_together(tmp_path):
    done = rehearse(familiar(tmp_path, FLOW), [(0, "roll 3d1")], lambda _: "Damn it.", until_s=3700)
    assert "The dice (3d1) came up 3." in done.requests[0].messages[-1].content
    assert "Bell: The hour strikes." in done.requests[1].messages[-1].content
    assert done.sent == [(0.8, "darn it."), (3600.8, "darn it.")]


def test_the_testing_example_holds(tmp_path):
    folder = familiar(tmp_path, FLOW)
    code = re.search(r"```python\n(from flows.testing.*?)```", PAGE, re.DOTALL)[1]
    exec(code, {"soften": Extensions(folder).find("polite:soften"), "folder": folder})
    assert feed(lambda items: items.debounce(5), [(0, "a"), (1, "b"), (9, "c")])[0] == (6, "b")


def test_processors_and_sinks_run_and_broken_extensions_cost_only_themselves(tmp_path):
    flow = """[flow]
        inputs = ["mine:broken", "mine:wrong"]
        providers = ["mine:broken", "mine:wrong", { use = "mine:slow", deadline_s = 1 }]
        pre_processors = ["mine:think"]
        post_processors = ["mine:shout", "mine:wrong"]
        sinks = ["mine:broken", "mine:note"]"""
    folder = familiar(tmp_path, flow)
    done = rehearse(folder, [(0, "hi")], lambda _: "Hello.")
    assert done.sent == [(1.4, "HELLO.")]
    assert "A thought." in done.requests[0].messages[-1].content
    mine = [event.status for event in done.events if isinstance(event, Provided) and "mine" in event.provider]
    assert (mine, sum(isinstance(event, Trouble) for event in done.events)) == (
        ["error", "error", "timeout"],
        3,
    )
    assert [event.text for event in Extensions(folder).find("mine:seen")] == ["HELLO."]


@pytest.mark.parametrize("seam", ["transforms", "pre_processors"])
@pytest.mark.parametrize("name", ["broken", "wrong"])
def test_one_that_fails_its_turn_leaves_the_channel_working(tmp_path, seam, name):
    done = rehearse(
        familiar(tmp_path, f'flow.{seam} = ["mine:{name}"]'), [(0, "a"), (9, "b")], lambda _: "Hi."
    )
    assert [event.outcome for event in done.events if isinstance(event, Ended)] == ["failed", "failed"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("dice:rol", "no attribute 'rol'"),
        ("dyce:roll", "dyce.py"),
        ("roll", "file:function"),
        ("mine:shout", "of 1 arg"),
    ],
)
def test_a_wrong_name_fails_at_the_start(tmp_path, name, cause):
    with pytest.raises(SettingsError, match=cause):
        rehearse(familiar(tmp_path, f'flow.providers = ["{name}"]'), [], str)


@scene('flow.transforms = ["polite:soften"]', EXAMPLES)
async def test_a_transform_lets_a_retraction_through(world):
    world.script = lambda _: ["Thinking.\n\n", 0.1, Retract(), "Damn."]
    world.say("Bob", "Aria?")
    await sleep(9)
    assert world.landed() == [(0.8, "darn.")]


async def test_extensions_run_in_the_real_process_and_replay_sends_nothing(offline):
    real = offline.familiar
    real.write("polite.py", EXAMPLES["polite.py"])
    real.configure(flow={"transforms": ["polite:soften"]}, llm={"reply": {"model": "speaker"}})
    offline.will_say("Damn.")
    assert (await real.cli("chat", stdin="hi")).stdout == "darn.\n"

    said = [("user", "Aria?", 0), ("assistant", "Damn.", 4), ("user", "Aria!", 30)]
    turns = [
        {"id": n, "role": r, "author": "Bo", "text": t, "time": f"2026-01-01T00:00:{n:02}"}
        for r, t, n in said
    ]
    (real.root / "past.jsonl").write_text("\n".join(map(json.dumps, turns)))
    printed = (await real.cli("replay", "past.jsonl")).stdout
    assert [row.split(None, 1) for row in printed.splitlines()] == [
        ["0.00", "Bo: Aria?"],
        ["0.80", "-> darn."],
        ["30.00", "Bo: Aria!"],
        ["30.85", "-> (a reply that the recording lacks)"],
    ]
    assert len(offline.replies) == 1

    real.configure(flow={"sinks": ["nowhere:f"]})
    refused = await real.cli("chat")
    assert (refused.returncode, "nowhere:f" in refused.stderr, "Traceback" in refused.stderr) == (
        1,
        True,
        False,
    )


@pytest.mark.parametrize(("verdict", "landed"), [("approve", [(5, "Hello.")]), ("reject", []), ("skip", [])])
def test_the_desk_can_hold_replies_for_approval(verdict, landed):
    async def act(world):
        command = world.services.desk.commands.on_next
        command(Command("approval_on"))
        world.say("Bob", "Aria?")
        await sleep(5)
        (waiting,) = world.reported(AwaitingApproval)
        assert (waiting.text, world.posts) == ("Hello.", [])
        command(Command(verdict, waiting.turn_id * (verdict != "skip")))
        await sleep(9)
        assert (world.landed(), len(world.reported(Ended))) == (landed, 1)

    play(act)


@scene()
async def test_a_muted_familiar_stores_but_does_not_answer(world):
    world.say("Bob", "Aria?")
    await sleep(0.5)
    world.services.desk.commands.on_next(Command("mute"))
    world.say("Bob", "Aria!")
    await sleep(60)
    assert (world.posts, len(await world.stored())) == ([], 2)
