"""Files as people and Windows save them: each reads like a clean one, or the message names the cause."""

import json

import pytest

from flows.commands.history import read_turns
from flows.config.config import Config
from flows.config.environment import Environment, secret
from flows.config.home import Home, slug
from flows.persona import Persona
from operators.errors import FamiliarError, SettingsError
from operators.messages import Channel
from operators.turn.address import is_named
from sources.cards.card import parse_card
from sources.cards.containers import unpack

HALL = Channel("1")
TURN = json.dumps({"id": "1", "role": "user", "author": "Bo", "text": "Hi", "time": "2026-01-01"})


@pytest.fixture
def home(tmp_path):
    Home(tmp_path / "aria").create()
    return Home(tmp_path / "aria")


@pytest.fixture
def env_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LLM_MODEL", raising=False)
    return tmp_path / ".env"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("name = “Aria”", "straight quotes"),
        ('name = "Aria”\n', "straight quotes"),
        ('llm.reply.model = "C:\\Users\\me\\aria.gguf"', "path with /"),
        ('name =\xa0"Aria"', "no-break"),
        ("```toml", "``` lines"),
        ("open_dms = True", "true or false"),
        ("deadline_s = 1,5", "no comma"),
        ("interjection = quiet", 'in "quotes"'),
        ("name: Aria", "key = value"),
        ('[twitch]\naliases = ["birdie"]', "aliases, above the first [table]"),
    ],
)
def test_a_slip_in_toml_is_named(home, line, cause):
    home.character_file.write_bytes(f"# Aria’s settings\r\n{line}".encode())
    with pytest.raises(SettingsError) as raised:
        Config(home)
    assert cause in str(raised.value)


def test_settings_and_personas_are_found_in_any_letter_case(home):
    (home.path / "character.toml").unlink()
    (home.path / "Character.TOML").write_text('name = "Moth"')
    (home.channels / "1.TOML").write_text('mode = "full_rp"')
    (home.persona / "Persona.MD").write_text("Fond of lamps.")
    (home.persona / "~$rsona.md").write_bytes(b"\xff")
    config = Config(home)
    assert (config.name, config.in_force(HALL).mode) == ("Moth", "full_rp")
    persona = Persona(config).character(config.in_force(HALL)).persona
    assert "Fond of lamps." in persona
    assert "quick-witted" in persona

    (home.channels / "1.TOML").rename(home.channels / "1.toml")
    assert config.is_summoned(HALL)
    (home.path / "character.toml").touch()
    with pytest.raises(SettingsError, match="differ only in case"):
        Config(Home(home.path))


def test_the_txt_that_notepad_adds_is_pointed_out(home, env_file, caplog):
    (home.persona / "about.md.txt").touch()
    env_file.with_name(".env.txt").touch()
    home.require()
    Environment.load()
    assert "about.md.txt is not read" in caplog.text
    assert ".env.txt is not read" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffLLM_MODEL=C:\\new\\a b.gguf\r\n\r\n",
        "llm_model = 'C:\\new\\a b.gguf '",
        "export LLM_MODEL=“C:\\new\\a b.gguf”  # mine",
    ],
)
def test_a_variable_reads_the_same_however_it_is_written(env_file, caplog, text):
    env_file.write_bytes(text.encode())
    assert Environment.load().llm_model == secret("LLM_MODEL") == "C:\\new\\a b.gguf"
    assert not caplog.messages


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b'LLM_MODEL="C:\\new\\a.gguf"', "LLM_MODEL .* backslash"), ("A=b".encode("utf-16"), "PowerShell")],
)
def test_an_env_file_that_would_be_misread_is_refused(env_file, content, cause):
    env_file.write_bytes(content)
    with pytest.raises(SettingsError, match=cause):
        Environment.load()


@pytest.mark.parametrize(
    "line",
    [b"set A=hunter2", b'$env:A="hunter2"', b"A: hunter2", b"hunter2", "A=hunter2".encode("utf-16-le")],
)
def test_an_ignored_line_of_an_env_file_is_named_but_not_quoted(env_file, caplog, line):
    env_file.write_bytes(b"LLM_MODEL=starter\r\n\r\n" + line)
    assert Environment.load().llm_model == "starter"
    assert "line 3 is ignored" in caplog.text
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (f"[{TURN}]".encode(), "one whole turn a line"),
        (json.dumps(json.loads(TURN), indent=2).encode(), "one whole turn a line"),
        (f"{TURN}\n{TURN[:-1]},}}".encode(), r"line 2: .* at column .* no comma"),
        (TURN.encode("utf-16"), "PowerShell"),
    ],
)
def test_a_history_in_another_form_is_explained(tmp_path, content, cause):
    (file := tmp_path / "hall.jsonl").write_bytes(content)
    with pytest.raises(FamiliarError, match=cause):
        read_turns(file)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\r\n", "empty"),
        ("{\n“name”: 1}", "straight quotes"),
        ('{"name": 1,\n}', "no comma"),
        ("// a", "comments"),
    ],
)
def test_a_slip_in_a_card_is_named(text, cause):
    with pytest.raises(SettingsError, match=cause):
        unpack(text.encode())


def test_a_name_whose_accents_are_separate_characters_is_the_same_name(tmp_path):
    card = parse_card({"name": "Rene\u0301e", "nickname": "Zoe\u0308", "first_mes": "Hi"}, print)
    assert is_named("Hello, Renée", (card.name,))
    assert (slug(card.name), card.nickname) == ("renée", "Zoë")

    environment = Environment(_env_file=None, familiar_home=tmp_path, familiar_id="rene\u0301e")
    assert Home.find(environment).id == "renée"


def test_names_that_windows_reserves_are_avoided(tmp_path):
    environment = Environment(_env_file=None, familiar_home=tmp_path)
    assert Home.find(environment, slug("Aux")).id == "aux_"
    with pytest.raises(SettingsError, match="Windows reserves"):
        Home.find(environment, "Con")
