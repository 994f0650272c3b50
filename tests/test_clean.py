import pytest
import reactivex as rx
from hypothesis import given, settings
from hypothesis import strategies as st
from reactivex.subject import Subject

from operators.errors import ModelError
from operators.model import Retract
from operators.text.clean import SILENT, clean

quick = settings(derandomize=True, max_examples=300, deadline=None, database=None)

FRAGMENTS = [*"*_:： \n.[]", "Aria", "aria:", "Bob", "Bob:", "\r\n", "```", "hi", SILENT, "[sil"]


def cleaned(pieces, own=("Aria", "Élan (bot)"), others=("Bob", "Ariadne")):
    try:
        seen = []
        rx.from_iterable(pieces).pipe(clean(own, others)).subscribe(seen.append)
        assert "" not in seen
        return "".join(seen)
    except ModelError:
        return None


def listen():
    source, seen = Subject(), []
    source.pipe(clean(["Aria"], ["Bob"])).subscribe(seen.append, seen.append, lambda: seen.append(None))
    return source, seen


@pytest.mark.parametrize(
    ("written", "posted"),
    [
        ("Aria: Aria:Hello", "Hello"),
        ("\n ARIA ： Hello", "Hello"),
        ("**Aria:** Hello", "Hello"),
        ("**Aria**: *waves*", "*waves*"),
        ("Aria:*waves*", "*waves*"),
        ("*Aria: waves*", "*waves*"),
        ("[Aria]: Hello", "Hello"),
        ("élan (BOT): Hello", "Hello"),
        ("Aria: One\r\nAria: Two\n\nAria: Three", "One\r\nTwo\n\nThree"),
        ("Aria:", ""),
        ("Fine.\nBob: me too\nAria: good", "Fine.\n"),
        ("Fine.\n**bob:** me too", "Fine.\n"),
        ("Ariadne: hello", None),
        ("Aria: Bob: look", "Bob: look"),
        ("Aria: ```\nBob: 1\nAria: 2\n```\nBob: hi", "```\nBob: 1\nAria: 2\n```\n"),
        ("Bye. [silent]", "Bye. "),
        ("**[silent]**\nAria: Well, hello.", "Well, hello."),
        ("*waves*[silent]", "*waves*"),
    ],
)
def test_labels_and_markers_are_removed(written, posted):
    assert cleaned([written]) == cleaned(written) == posted


@pytest.mark.parametrize(
    "text",
    [
        "Aria",
        "Aria is here",
        "Bobby: hi",
        "Ask Bob: he knows",
        "Note: this",
        "- Bob: tank",
        "a\n    b",
        "[sil",
        "*silent*",
        "...",
        "***",
    ],
)
def test_other_text_is_untouched(text):
    assert cleaned([text]) == cleaned(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "",
        " \n",
        SILENT,
        " [SILENT]\n",
        "**[Silent]**",
        "`[silent]`",
        "Aria: [silent].",
        "> *_[silent]_*",
        r"\[silent\]",
        "```\n[silent]\n```",
    ],
)
def test_silence_yields_no_text(text):
    assert cleaned([text]) == cleaned(text) == ""


def test_a_narrator_may_write_for_others():
    assert cleaned("Fine.\nBob: me too", others=()) == "Fine.\nBob: me too"


def test_a_namesake_or_a_blank_name_does_not_cut_the_reply():
    assert cleaned("Aria: Hi\n: there", others=("aria", "")) == "Hi\n: there"


def test_another_speakers_label_completes_and_closes_the_request():
    source, seen = listen()
    source.on_next("Fine.\nBob:")
    assert seen == ["Fine.\n", None]
    assert not source.observers


def test_text_and_blank_lines_pass_at_once():
    source, seen = listen()
    tokens = ["Hi", " Bob", " *waves*\n", "\n", "So", "\r\n\r\n"]
    for token in tokens:
        source.on_next(token)
    assert seen == tokens


def test_an_error_drops_held_text():
    source, seen = listen()
    source.on_next("Hi\nBo")
    source.on_error(error := RuntimeError())
    assert seen == ["Hi\n", error]


def test_a_retraction_starts_the_reply_afresh():
    source, seen = listen()
    for piece in ["Hmm [sil", Retract(), "Aria: Hi"]:
        source.on_next(piece)
    assert seen == ["Hmm ", Retract(), "Hi"]


@quick
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25))
def test_token_boundaries_do_not_matter(tokens):
    text = "".join(tokens)
    assert cleaned(tokens) == cleaned([text]) == cleaned(text)
    assert SILENT not in (cleaned(tokens) or "")


@quick
@given(st.lists(st.sampled_from([*"*_ \n[]`\\", "Aria", "Bob", "[sil"]) | st.text("ab.é你"), max_size=25))
def test_text_without_a_label_or_marker_is_never_lost(tokens):
    assert cleaned(tokens) == "".join(tokens).lstrip()
