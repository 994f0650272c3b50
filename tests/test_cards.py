"""Cards in every container and layout, from the file to the prompt's sections."""

import base64
import io
import json
import struct
import tomllib
import zipfile
import zlib
from argparse import Namespace
from datetime import UTC, datetime
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flows.commands.init import init
from flows.config.config import Config
from flows.config.home import Home
from flows.persona import Persona
from operators.context.prompt import pack
from operators.errors import FamiliarError, SettingsError
from operators.lore.entries import Book
from operators.lore.macros import Macros
from operators.messages import Channel
from sources.cards.card import parse_card
from sources.cards.containers import MAX_FILE_BYTES, MAX_JSON_BYTES, MAX_PARTS, unpack
from sources.cards.editable import book_toml, persona_files

FIELDS = {"name": "Mórag", "description": "{{char}} keeps 灯台.", "first_mes": "Hello, {{user}}."}
JPEG = b"\xff\xd8\xff\xe0" + bytes(100)


def card(spec="chara_card_v2", **fields):
    return json.dumps({"spec": spec, "name": "Stale", "data": FIELDS | fields}).encode()


def png(*texts):
    chunks = [(b"IHDR", bytes(13)), (b"IDAT", zlib.compress(bytes(9))), *texts, (b"IEND", b"")]
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        for kind, body in chunks
    )


def text(payload, keyword=b"chara"):
    return b"tEXt", keyword + b"\0" + base64.b64encode(payload)


def charx(payload, name="card.json", method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr(zipfile.ZipInfo(name), payload, method)
        archive.writestr(zipfile.ZipInfo("../escape.txt"), "never read")
    return buffer.getvalue()


CONTAINERS = {
    "V1": json.dumps(FIELDS).encode(),
    "V2": card(),
    "V3": card("chara_card_v3"),
    "older": json.dumps(
        dict(zip(["char_name", "char_persona", "char_greeting"], FIELDS.values(), strict=True))
    ).encode(),
    "BOM": card().decode().encode("utf-8-sig"),
    "UTF-16": card().decode().encode("utf-16"),
    "tEXt": png(text(card(), b"Chara")),
    "unpadded": png((b"tEXt", text(card())[1].rstrip(b"="))),
    "ccv3 wins": png(text(card("chara_card_v3"), b"ccv3"), text(card(name="Old"))),
    "zTXt": png((b"zTXt", b"chara\0\0" + zlib.compress(base64.b64encode(card())))),
    "iTXt": png((b"iTXt", b"chara\0\0\0en\0\0" + base64.b64encode(card()))),
    "deflated iTXt": png((b"iTXt", b"chara\0\1\0\0\0" + zlib.compress(base64.b64encode(card())))),
    "CHARX": charx(card("chara_card_v3")),
    "JPEG and zip": JPEG + charx(card("chara_card_v3")),
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FAMILIAR_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("FAMILIAR_ID", raising=False)
    return tmp_path / "home"


def make(root, data, familiar_id="aria"):
    (path := root.parent / "card.bin").write_bytes(data)
    init(Namespace(id=familiar_id, card=path))


def opened(root, familiar_id="aria"):
    config = Config(Home(root / familiar_id))
    return Persona(config), config.in_force(Channel("1"))


@pytest.mark.parametrize("kind", CONTAINERS)
def test_every_container_gives_the_same_character_and_keeps_the_original(root, kind, capsys):
    make(root, CONTAINERS[kind], None)
    persona, in_force = opened(root, "mórag")
    assert (persona.character(in_force).name, persona.character(in_force).persona) == (
        "Mórag",
        "Mórag keeps 灯台.",
    )
    assert persona.greeting(in_force, "Bo") == "Hello, Bo."
    assert (root / "mórag/originals/card.bin").read_bytes() == CONTAINERS[kind]
    assert capsys.readouterr().err == ""


REFUSALS = {
    "not a card or lorebook": lambda: b"Dear diary",
    "holds no card": png,
    "not a character card": lambda: b'{"name": "left-pad", "description": "Pads", "version": "1"}',
    "not an object": lambda: b"[1]",
    "lore import": lambda: b'{"entries": {}}',
    "RisuAI": lambda: png((b"tEXt", b"chara\0rcc||abc")),
    "damaged": lambda: charx(card())[:-30],
    "no card.json": lambda: charx(card(), "other.json"),
    "unusual way": lambda: charx(card(), method=zipfile.ZIP_BZIP2),
    "nested too deeply": lambda: b"[" * 100_000,
    "it is larger than": lambda: bytes(MAX_FILE_BYTES + 1),
    "text is larger than": lambda: charx(bytes(2 * MAX_JSON_BYTES)),
    "text is larger than 10": lambda: png((b"zTXt", b"chara\0\0" + zlib.compress(bytes(2 * MAX_JSON_BYTES)))),
    "chunks": lambda: png(*[(b"IDAT", b"")] * MAX_PARTS),
    "bytes of text": lambda: card(description="é" * 600_000),
    "10,000 entries": lambda: card(character_book={"entries": [{}] * 10_001}),
    "regex keys": lambda: card(character_book={"entries": [{"keys": ["/a{999}/"]}] * 100}),
}


@pytest.mark.parametrize("cause", REFUSALS)
def test_a_refusal_names_the_file_and_the_cause_and_makes_nothing(root, cause):
    with pytest.raises(SettingsError, match=rf"card\.bin: .*{cause}"):
        make(root, REFUSALS[cause]())
    assert not root.exists()


def test_an_existing_familiar_is_left_alone(root):
    make(root, card())
    with pytest.raises(FamiliarError, match="exists already"):
        make(root, card(name="Other"))
    assert Config(Home(root / "aria")).name == "Mórag"


def test_sloppy_fields_import_with_a_warning_each(root, capsys):
    extensions = {"depth_prompt": {"prompt": "Whisper.", "depth": ""}, "regex_scripts": [{}], "world": "Sea"}
    sloppy = {
        "name": " ",
        "alternate_greetings": "Ahoy.",
        "scenario": "Fog \ud83d{{getvar::x}}",
        "character_book": None,
    }
    make(root, card(**sloppy, extensions=extensions))
    warnings = capsys.readouterr().err
    for cause in (
        "name is blank",
        "alternate_greetings",
        "depth is not",
        "regex scripts",
        "'Sea'",
        "{{getvar}}",
    ):
        assert cause in warnings
    persona, in_force = opened(root)
    assert persona.character(in_force).persona == "Aria keeps 灯台.\n\nScenario: Fog"
    assert (root / "aria/memory/self/greetings/1.md").read_text() == "Ahoy."


def test_an_ordinary_card_fits_whole_and_its_prefix_survives_a_restart(root, capsys):
    varying = "{{random:a,b,c,d}} {{pick::e::f::g}} {{roll:d1000000}} at {{time}}. "
    fields = {
        "nickname": "Mo",
        "description": varying + "She tends the lamp. " * 400 + "{{char}} likes {{user}}.",
        "system_prompt": "{{original}} Be gruff.",
        "mes_example": "<START>\r\n{{user}}: Hi\r\n{{char}}: Hm.\r\n" * 30,
        "post_history_instructions": "Stay brief.",
        "creator_notes": "Download my other cards",
        "character_book": {"entries": [{"constant": True, "content": varying + "Tides rule."}]},
    }
    make(root, card("chara_card_v3", **fields))
    persona, in_force = opened(root)
    sections = persona.standing(in_force)
    assert pack(sections, in_force.limits.prompt_tokens) == (sections, ())
    assert opened(root)[0].standing(in_force) == sections
    assert persona.character(in_force).names == ("Mórag", "Mo")
    prefix = "\n".join(section.text for section in sections)
    for part in (
        "Be gruff.",
        "Mo likes the user.",
        "Tides rule.",
        "Mo: Hm.",
        "Hello, the user.",
        "Several people",
    ):
        assert part in prefix
    for part in ("{{", "<START>", "\r", "Stay brief", "Download"):
        assert part not in prefix
    assert not any("Download" in path.read_text() for path in (root / "aria/memory").rglob("*.md"))
    assert capsys.readouterr().err == ""


def test_a_card_that_is_too_long_for_a_prompt_says_so(root, capsys):
    make(root, card(description="word " * 5000))
    assert "too long for a prompt: persona" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("written", "expanded"),
    [
        ("{{Char}} <bot> <USER> {{ user }}", "Mo Mo {{char}} {{char}}"),
        ("a{{// note on {{char}} }}{{comment: x}}{{hidden_key:y}}b", "ab"),
        ("{{random:a\\,b}} {{pick::{{char}}::{{char}}}} {{reverse:abc}}", "a,b Mo cba"),
        ("{{roll:1}} {{roll:d1}} {{roll::3d1+2}} {{roll 2d1}}", "1 1 5 2"),
        ("a\n{{trim}}\nb{{newline}}c", "ab\nc"),
        ("{{weekday}} {{time}}", "Friday 03:04"),
        ("{{#if x}}kept{{/if}}{{setvar::a::b}}", "kept"),
        ('{{"a": 1}} {{{char}}} }} {{open', '{{"a": 1}} {Mo} }} {{open'),
    ],
)
def test_macros_expand_once(written, expanded):
    assert Macros("Mo", "{{char}}", datetime(2026, 1, 2, 3, 4, tzinfo=UTC)).expand(written) == expanded


def test_given_chance_random_varies_and_pick_does_not():
    macros = Macros("Mo", chance=Random(0))
    assert {macros.expand("{{random:a,b}}") for _ in range(20)} == {"a", "b"}
    assert len({macros.expand("{{pick:a,b}}") for _ in range(20)}) == 1


SCRAPS = [
    "{{",
    "}}",
    "roll:",
    "random:",
    "@@activate\n",
    "@@",
    "'''",
    "'",
    '"',
    "\\",
    "\r",
    "\x7f",
    "\ud800",
    "/",
    "(",
    "é",
]
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.lists(st.sampled_from(SCRAPS)).map("".join),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["prompt", "depth", "names"]), inner)
    ),
    max_leaves=3,
)
CARD_KEYS = "name nickname description first_mes alternate_greetings depth_prompt world"
BOOK_KEYS = (
    "keys secondary_keys selective selectiveLogic content comment order position probability group scan_depth"
)


def objects(keys):
    fields = st.dictionaries(st.sampled_from(keys.split()), VALUES, max_size=5)
    return st.builds(lambda own: own | {"extensions": own}, fields)


@settings(derandomize=True, deadline=None, max_examples=120, database=None)
@given(objects(CARD_KEYS), objects(BOOK_KEYS), st.lists(objects(BOOK_KEYS) | VALUES, max_size=3))
def test_any_values_in_a_card_become_files_that_read_back_the_same(fields, options, entries):
    parsed = parse_card(unpack(card(**fields, character_book=options | {"entries": entries})), print)
    assert Book.model_validate(tomllib.loads(book_toml(parsed.book).encode().decode())) == parsed.book
    assert persona_files(parsed)["description.md"].encode().decode() == parsed.description


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.sampled_from(list(CONTAINERS)), st.integers(0, 999), st.integers(0, 4), st.binary(max_size=4))
def test_a_damaged_file_is_read_or_refused_with_a_reason(kind, at, cut, patch):
    data = bytearray(CONTAINERS[kind])
    data[at % len(data) : at % len(data) + cut] = patch
    try:
        assert "description.md" in persona_files(parse_card(unpack(bytes(data)), print))
    except SettingsError as error:
        assert str(error).endswith(".")
