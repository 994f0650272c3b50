"""The terminal commands, through the real process."""

import json
import sqlite3
import stat
import tomllib
from contextlib import closing

import pytest

from tests.loopback.model import Answer

TURNS = [
    {
        "id": "a",
        "role": "user",
        "author": "Bo",
        "text": "héllo\u2028there",
        "time": "2026-01-01T10:00:00+00:00",
    },
    {"id": "b", "role": "assistant", "author": "Aria", "text": "Hi.", "time": "2026-01-01T10:00:09+00:00"},
    {"id": "c", "role": "user", "author": "Cy", "text": "held", "time": "2026-01-01T10:00:05+00:00"},
]


def essentials(turns):
    return [{key: turn[key] for key in TURNS[0]} for turn in turns]


async def test_piped_chat_answers_each_line_before_the_next_and_only_replies_reach_stdout(offline):
    offline.will_say("One.\n\nTwo.", Answer("", status=401), "Three\x1b[2J.")
    done = await offline.familiar.cli("chat", stdin="\ufefffirst\r\n\r\nsecond\nthird")
    assert (done.stdout, done.returncode) == ("One.\nTwo.\nThree[2J.\n", 1)
    assert "401" in done.stderr
    assert [message["content"].split("\n\n[Notes")[0] for message in offline.replies[-1].messages[1:]] == [
        "Friend: first",
        "One.\n\nTwo.",
        "Friend: second\nFriend: third",
    ]


async def test_the_first_chat_makes_a_starter_that_only_its_owner_can_read(offline):
    familiar = offline.familiar
    del familiar.env["FAMILIAR_ID"]
    familiar.env["FAMILIAR_HOME"] = str(familiar.root / "new")
    done = await familiar.cli("chat", stdin="hello")
    assert (done.stdout, done.returncode) == ("Pong.\n", 0)
    for path in (familiar.root / "new").rglob("*"):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0


async def test_init_makes_a_familiar_once(offline):
    first, second = await offline.familiar.cli("init", "moth"), await offline.familiar.cli("init", "moth")
    assert (first.returncode, second.returncode) == (0, 1)
    assert "FAMILIAR_ID=moth" in first.stdout
    assert "exists already" in second.stderr
    assert "Moth is" in (offline.familiar.folder.parent / "moth/memory/self/persona.md").read_text()


async def test_config_show_merges_the_channels_layer(offline):
    channel = offline.channel(mode="full_rp", typing_simulation={"max_delay_s": 9})
    as_json = json.loads(
        (await offline.familiar.cli("config", "show", "--channel", channel.id, "--json")).stdout
    )
    as_toml = tomllib.loads((await offline.familiar.cli("config", "show", "--channel", channel.id)).stdout)
    typing = as_json["typing_simulation"]
    assert (typing["enabled"], typing["min_delay_s"], typing["max_delay_s"]) == (False, 0.02, 9)
    assert as_toml == as_json


async def test_import_is_repeatable_and_export_gives_it_back(offline):
    channel, other = offline.channel(), offline.channel()
    for _ in range(2):
        await offline.familiar.import_history(channel, TURNS)
    assert essentials(await offline.familiar.history(channel)) == TURNS
    await offline.familiar.import_history(other, TURNS[::-1])
    assert [turn["id"] for turn in await offline.familiar.history(other)] == ["a", "c", "b"]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"time": "1/2/2026"}, "line 2: time"),
        ({"time": "0001-01-01T00:00+02:00"}, "the year"),
        ({"role": "system"}, "line 2: role"),
        ({"id": "a"}, "the id 'a'"),
    ],
)
async def test_a_faulty_import_names_the_line_and_imports_nothing(offline, fault, cause):
    channel = offline.channel()
    with pytest.raises(AssertionError, match=cause):
        await offline.familiar.import_history(channel, [TURNS[0], TURNS[1] | fault])
    assert await offline.familiar.history(channel) == []


async def test_a_database_from_a_later_release_is_refused(offline):
    with closing(sqlite3.connect(offline.familiar.folder / "familiar.db")) as database:
        database.execute("PRAGMA user_version = 999")
    done = await offline.familiar.cli("chat", stdin="hello")
    assert done.returncode == 1
    assert "format 999" in done.stderr
    assert "Traceback" not in done.stderr


async def test_doctor_passes_a_sound_setup_and_names_each_fault(offline):
    sound = await offline.familiar.cli("doctor")
    assert (sound.returncode, "FAIL" in sound.stdout) == (0, False)
    offline.will_decide(Answer("", status=401))
    offline.familiar.env["DISCORD_TOKEN"] = "wrong"
    faulty = await offline.familiar.cli("doctor")
    assert [line.split(":")[0] for line in faulty.stdout.splitlines() if line.startswith("FAIL")] == [
        "FAIL  the decision model answers",
        "FAIL  Discord token",
    ]
    assert faulty.returncode == 1
