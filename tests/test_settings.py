"""Layers, reloading and faults in the files that an operator edits."""

import asyncio

import pytest

from flows.config.config import Config
from flows.config.environment import Environment
from flows.config.files import set_keys
from flows.config.home import Home, slug
from operators.errors import FamiliarError, SettingsError
from operators.messages import Channel

HALL, THREAD = Channel("1"), Channel("2", parent_id="1")


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path / "aria")
    home.create()
    return home


def test_each_layer_overrides_only_the_keys_that_it_sets(home):
    home.character_file.write_text("[typing_simulation]\nchars_per_second = 10\nmax_delay_s = 3")
    home.channel_file("1").write_text('mode = "Full_RP"\n[typing_simulation]\nmax_delay_s = 6')
    home.channel_file("2").write_text("typing_simulation.enabled = true")
    config = Config(home)
    layers = [config.in_force(channel).typing_simulation for channel in (Channel("9"), HALL, THREAD)]
    assert [(each.enabled, each.chars_per_second, each.max_delay_s) for each in layers] == [
        (True, 10, 3),
        (False, 10, 6),
        (True, 10, 6),
    ]


def test_edits_apply_and_a_broken_one_keeps_the_last_good_settings(home, caplog):
    config = Config(home)
    home.character_file.write_bytes(b'\xef\xbb\xbfaliases = ["Birdie"]\r\n')
    assert config.names(HALL) == ("Aria", "Birdie")

    home.character_file.write_text("[typing_simulation]\nchars_per_secnd = 1")
    assert config.names(HALL) == config.names(HALL) == ("Aria", "Birdie")
    (record,) = caplog.messages
    assert str(home.character_file) in record
    assert "typing_simulation.chars_per_secnd (did you mean typing_simulation.chars_per_second?)" in record


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'interjection = "loud"', "interjection: Input should be 'very_quiet'"),
        (b'aliases = "Birdie"', "aliases: Input should be a list"),
        (b'aliases = [" "]', "aliases.0"),
        (b"text_lull_timeout = nan", "text_lull_timeout"),
        (b'[llm.reply]\napi_key = "sk-secret"', "unknown key llm.reply.api_key"),
        (b"[llm.repyl]", "llm.repyl"),
        (b"a = ", "Invalid value"),
        ("name = 'x'".encode("utf-16"), "not UTF-8"),
        (b"#" * 1_000_001, "larger than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_at_start_names_the_file_and_the_cause(home, content, cause):
    home.character_file.write_bytes(content)
    with pytest.raises(SettingsError) as raised:
        Config(home)
    assert "character.toml" in str(raised.value)
    assert cause in str(raised.value)
    assert "sk-secret" not in str(raised.value)


def test_writing_keys_keeps_comments_and_tables_and_text_stays_text(home):
    path = home.channel_file("1")
    path.write_text("# the hall\n[typing_simulation]\nenabled = false  # too slow\n")
    set_keys(path, backdrop='"\nmode = "full_rp"\x1b\\')
    settings = Config(home).in_force(HALL)
    assert (settings.backdrop, settings.mode) == ('"\nmode = "full_rp"\x1b\\', "text_conversation_rp")
    assert "# the hall" in path.read_text()
    assert "# too slow" in path.read_text()


def test_the_operators_only_familiar_is_chosen_over_the_starter(tmp_path):
    environment = Environment(_env_file=None, familiar_home=tmp_path, familiar_id=None)
    for name in ("wren", "aria"):
        Home(tmp_path / name).create()
        assert Home.find(environment).id == name
    assert Home.find(environment, "ARIA").id == "aria"
    with pytest.raises(FamiliarError, match="exists already"):
        Home(tmp_path / "aria").create()
    Home(tmp_path / "bo").create()
    with pytest.raises(SettingsError, match="FAMILIAR_ID to one: aria, bo"):
        Home.find(environment)
    with pytest.raises(SettingsError, match="cannot be"):
        Home.find(environment, "../aria")


def test_names_keep_their_marks_in_the_form_that_people_type(home):
    home.character_file.write_text('name = "Zoe\u0308"', "utf-8")
    assert Config(home).name == "Zo\u00eb"
    assert Home(home.path.parent / slug("प्रिया")).id == "प्रिया"


async def test_our_own_edit_shows_at_once_and_anyone_elses_on_the_next_tick(home):
    config = Config(home)
    assert not config.in_force(HALL).paused
    set_keys(home.channel_file("1"), paused=True)
    assert config.in_force(HALL).paused
    home.channel_file("1").unlink()
    await asyncio.sleep(0)
    assert not config.in_force(HALL).paused
