"""What fires, what fits, and where it goes."""

import asyncio
import json
import time
from argparse import Namespace
from itertools import count
from random import Random

import pytest

from flows.commands import lore
from flows.config.config import Config
from flows.config.home import Home
from flows.persona import Persona
from operators.errors import SettingsError
from operators.lore.activation import Selection, marked
from operators.lore.index import Index
from operators.lore.keys import Finder
from operators.lore.macros import Macros
from operators.messages import Channel
from sources.cards.lorebook import parse_lorebook
from tests.world import scene


def entry(key, content="Lore.", **fields):
    return {"key": [key], "content": content, **fields}


def world_info(*entries, **options):
    return {"entries": dict(enumerate(entries)), **options}


def fired(book, *said, budget=1500, seed=0, finder=None):
    selection = Selection(Index({"book": parse_lorebook(book, print)}, "Mo"), "Mo", budget)
    messages = [marked("Bo", text) for text in said]
    selection.scan(messages, Macros("Mo", "Bo", chance=Random(seed)), finder or Finder(time.thread_time))
    return " ".join((selection.text(standing=True) + " " + selection.text(standing=False)).split())


@pytest.mark.parametrize(
    ("key", "fields", "fires", "does_not"),
    [
        ("AI", {}, "Maine has an ai.", "Maine"),
        ("кот", {}, "КОТ спит", "который"),
        ("龙", {}, "那条龙很大", "那条蛇很大"),
        ("AI", {}, "这个AI很好", "这个MAIN很好"),
        ("café", {}, "cafe\u0301!", "cafés"),
        ("can't send", {}, "I can’t send it", "I can send"),
        ("c++", {}, "I like C++.", "I like c"),
        ("a.io", {"use_regex": True}, "see a.io", "see axio"),
        ("dark wood", {}, "dark woods", "dark, wood"),
        ("wood", {"matchWholeWords": False}, "woods", "word"),
        ("Rose", {"extensions": {"case_sensitive": True}}, "Rose", "rose"),
        ("{{char}}'s hat", {}, "mo's hat", "his hat"),
        ("/drag(on|ons)\\b/i", {}, "DRAGONS", "dragoon"),
        ("/Elf/", {}, "Elfish", "elf"),
        ("/\\x01{{user}}: hi/", {}, "hi there", "oh hi"),
        ("/(?<c>\\u{61})[^]\\k<c>/u", {}, "a\na", "a\nb"),
        ("/(/", {}, "a /(/ b", "("),
        ("/((a{999}){999}){999}/", {}, "/((a{999}){999}){999}/", "aaa"),
    ],
)
def test_keys_match_in_any_script(key, fields, fires, does_not):
    book = world_info(entry(key, **fields))
    assert (fired(book, fires), fired(book, does_not)) == ("Lore.", "")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"selectiveLogic": 0}, [False, True, True]),
        ({"selectiveLogic": 1}, [True, True, False]),
        ({"selectiveLogic": 2}, [True, False, False]),
        ({"selectiveLogic": 3}, [False, False, True]),
        ({"selective": False}, [True] * 3),
        ({"keysecondary": []}, [True] * 3),
    ],
)
def test_secondary_keys(fields, expected):
    book = world_info(entry("cat", selective=True, keysecondary=["red", "big"]) | fields)
    assert [bool(fired(book, text)) for text in ("cat", "red cat", "big red cat")] == expected


def test_world_info_is_read_in_the_order_of_its_numbers():
    assert fired({"entries": {"10": entry("cat", "B"), "9": entry("cat", "A")}}, "cat") == "A B"


def test_switches_and_decorators():
    book = world_info(
        entry("cat", "A", disable=True),
        entry("cat", "B", enabled=False, constant=True),
        entry("cat", "@@dont_activate\nC"),
        entry("dog", "@@depth 4\r\n@@activate\r\nD"),
        entry("cat", "E", probability=0, useProbability=False),
        entry("cat", "F", probability=0),
        entry("cat", "E"),
    )
    assert fired(book, "cat") == "D E"


def test_depth_sticky_and_delay_count_messages():
    entries = [
        entry("cat", "A"),
        entry("cat", "B", scanDepth=1),
        entry("cat", "C", sticky=2),
        entry("cat", "D", delay=2),
    ]
    book = world_info(*entries)
    assert [fired(book, "cat", *["."] * later) for later in range(5)] == ["A B C", "A C D", "C", "C", ""]
    assert fired(world_info(*entries, scan_depth=3), "cat", ".", ".") == "A C D"


@pytest.mark.parametrize(
    ("first", "second", "options", "expected"),
    [
        ({}, {}, {}, "b c a"),
        ({"content": "x{{hidden_key:b}}"}, {}, {}, "x c a"),
        ({"preventRecursion": True}, {}, {}, "b"),
        ({}, {"excludeRecursion": True}, {}, "b"),
        ({}, {"delayUntilRecursion": True}, {}, "b c a"),
        ({"delayUntilRecursion": True}, {}, {}, ""),
        ({}, {}, {"recursive_scanning": False}, "b"),
    ],
)
def test_recursion(first, second, options, expected):
    book = world_info(entry("a", "b") | first, entry("b", "c") | second, entry("c", "a"), **options)
    assert fired(book, "a") == expected


def test_the_budget_goes_to_constants_then_high_orders_then_recursion_and_low_orders_are_placed_first():
    entries = [
        entry("cat", "two dog", order=2),
        entry("cat", "one one", order=1),
        entry("cat", "too long " * 99, order=9),
        entry("dog", "recurse", order=8),
        entry("", "forever", order=0, constant=True),
    ]
    expected = ["forever", "forever two dog", "forever one one two dog", "forever one one two dog recurse"]
    assert [fired(world_info(*entries), "cat", budget=budget) for budget in (3, 6, 9, 12)] == expected
    assert fired(world_info(*entries, token_budget=6), "cat") == expected[1]


def test_probability_and_groups():
    def share(book):
        return [fired(book, "cat", seed=seed) for seed in range(200)]

    assert 35 < share(world_info(entry("cat", probability=25))).count("Lore.") < 65
    rivals = [entry("cat", "A", group="x, y", groupWeight=300), entry("cat", "B", group="y")]
    winners = share(world_info(*rivals))
    assert set(winners) == {"A", "B"}
    assert 135 < winners.count("A") < 165
    assert set(share(world_info(*rivals, entry("cat", "C", group="y", groupOverride=True)))) == {"C"}


def test_a_runaway_pattern_is_stopped_and_the_others_still_fire():
    finder = Finder(time.thread_time)
    book = world_info(entry("/(a|aa)+$/", "A"), entry("/cat/", "B"))
    assert (fired(book, "cat " + "a" * 80 + "!", finder=finder), finder.timed_out) == ("B", {"/(a|aa)+$/"})


def test_patterns_share_one_allowance_and_plain_keys_need_none():
    ticks = count(step=0.03)
    book = world_info(*(entry("/cat/", name) for name in "ABC"), entry("cat", "D"))
    assert fired(book, "cat", finder=Finder(lambda: next(ticks))) == "A B D"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAMILIAR_HOME", str(tmp_path))
    monkeypatch.setenv("FAMILIAR_ID", "aria")
    (home := Home(tmp_path / "aria")).create()
    return home


def add(home, book):
    (path := home.path.parent / "Sea.json").write_text(json.dumps(book))
    lore.import_(Namespace(file=path))


def test_import_never_overwrites_and_test_shows_what_fires(home, capsys):
    first = world_info(entry("tide", "High."), entry("tide", "Never.", probability=0))
    add(home, first)
    edited = home.lore / "sea.toml"
    edited.write_text(edited.read_text().replace("High.", "Low."))
    add(home, first)
    add(home, {"spec": "lorebook_v3", "data": {"entries": [{"keys": "gull, tern", "content": "Loud."}]}})
    assert sorted(path.name for path in home.lore.iterdir()) == ["sea-2.toml", "sea.toml"]
    assert (home.originals / "lore/sea.json").read_text() == json.dumps(first)
    capsys.readouterr()
    lore.test(Namespace(text="A tern on the tide"))
    assert capsys.readouterr() == (
        "sea-2.toml #0 (key 'tern')\n    Loud.\nsea.toml #0 (key 'tide')\n    Low.\n",
        "Left out: sea.toml #1 (its chance is 0%)\n",
    )


def test_import_names_what_is_not_honoured(home, capsys):
    add(
        home,
        world_info(
            entry("/(/", "@@role user\n" + "x" * 9000, cooldown=3, position=4, depth="", vectorized=True)
        ),
    )
    warnings = capsys.readouterr().err
    for cause in ("regex key", "@@role", "cooldown", "position", "depth is not", "vector", "cannot fit"):
        assert cause in warnings


@pytest.mark.parametrize(
    ("book", "cause"),
    [
        ({"lorebookVersion": 5, "entries": []}, "NovelAI"),
        ({"kind": "memory", "entries": []}, "Agnai"),
        ({"type": "risu", "data": []}, "RisuAI"),
        ({"name": "x"}, "no lorebook"),
    ],
)
def test_other_formats_are_declined_by_name(home, book, cause):
    with pytest.raises(SettingsError, match=cause):
        add(home, book)
    assert not any(home.lore.iterdir())


def test_a_dropped_book_applies_and_a_broken_edit_keeps_it_until_a_restart(home, caplog):
    config = Config(home)
    persona, in_force = Persona(config), config.in_force(Channel("1"))
    (path := home.lore / "sea.json").write_text(json.dumps(world_info(entry("", "Salt.", constant=True))))
    assert persona.standing(in_force)[-1].text == "Salt."
    path.write_text("{")
    assert persona.standing(in_force)[-1].text == "Salt."
    assert "sea.json" in caplog.text
    with pytest.raises(SettingsError, match=r"sea\.json"):
        Persona(config)


BOOK = world_info(entry("kraken", "It hunts {{user}}."), entry("", "The sea is cold.", constant=True))


@scene(files={"lore/sea.json": json.dumps(BOOK), "memory/self/post-history.md": "Be kind to {{user}}."})
async def test_constants_stand_in_the_prefix_and_triggered_lore_goes_last(world):
    for who, text in [("Bo", "The kraken, {{char}}?"), ("Cy", "one"), ("Di", "two"), ("Ed", "Aria?")]:
        world.say(who, text)
    await asyncio.sleep(30)
    world.say("Bo", "Thanks, Aria")
    await asyncio.sleep(30)
    first, second = (call.request.messages for call in world.calls_to("reply")[-2:])
    assert first[0] == second[0]
    assert "The sea is cold." in first[0].content
    assert "Bo: The kraken, {{char}}?" in first[-1].content
    assert "It hunts Ed.\n\nBe kind to Ed." in first[-1].content
    assert "Be kind to Bo." in second[-1].content
    assert not any("It hunts" in message.content for message in second)
