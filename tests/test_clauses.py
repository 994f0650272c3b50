import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reactivex.subject import Subject

from operators.model import Retract, Truncated
from operators.text.clauses import MOST_CHARS, MOST_WORDS, SPARE_WORDS, clauses

FRAGMENTS = [
    *"\"'*_`()[]<>:#“”。，.,!?—-\n 😀",
    *["**", "```", "](", "Mr. ", "sighs", "word ", "and ", "the ", "3.5", "1,000", "你好", "https://a.b/c"],
]


def listen(*pieces, complete=True):
    source, seen = Subject(), []
    source.pipe(clauses()).subscribe(seen.append, seen.append)
    for piece in pieces:
        source.on_next(piece)
    if complete:
        source.on_completed()
    return seen


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ("*sighs* Fine.", "Fine."),
        ("*sighs* fine", "fine"),
        ("_She looks away._ Fine.", "Fine."),
        ("(laughs) Okay [smiles] then.", "Okay then."),
        ("Well, *taps the table* maybe *shrugs*", "Well, maybe"),
        ("Fine. *walks off and", "Fine."),
        ("I *really* mean it", "I really mean it"),
        ("**no**", "no"),
        ("*Really*? *The Hobbit* is ***good***.", "Really? The Hobbit is good."),
        ("He *laughs* at me", "He laughs at me"),
        ("It is far (two miles) away", "It is far two miles away"),
        ("Read [the map](https://a.b/c_d) at https://a.b/e?f=1 now", "Read the map at now"),
        ("Hi 👩‍👩‍👧 👍🏽 🇫🇷 :wave: <:cat:12> <@34> :) you", "Hi you"),
        ("Try:\n```py\nprint(*a[0])\n```\nThen `run` it.", "Try: Then run it."),
        ("# Plan\n- eat\n* ~~sleep~~\n---\n> go", "Plan eat sleep go"),
        ("-5 or .5 at 10:30", "-5 or .5 at 10:30"),
        ("*nods* 😀 ...", ""),
    ],
)
def test_only_speech_is_spoken(written, said):
    assert " ".join(listen(written)) == said


@pytest.mark.parametrize(
    "text", ["Well,", "No.", "OK.", "It's me.", "Wait—", "Mr. Vale!", "About 3.5,  ", "1,000 men,", "你好，"]
)
def test_the_first_clause_waits_for_no_further_word(text):
    assert listen(text, complete=False) == [text.strip()]


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("The old dragon sleeps under", "The old dragon sleeps"),
        ("I saw him and his", "I saw him"),
        ("I think it is a fine day to", "I think it is a fine day"),
    ],
)
def test_without_punctuation_the_first_clause_ends_at_a_natural_break(text, first):
    assert listen(text, complete=False) == [first]


def test_later_clauses_are_whole_sentences():
    text = 'Well... I do not know?! "Go home, Dr. Vale." It costs 3.5, or so.'
    assert listen(text) == ["Well.", "I do not know?!", '"Go home, Dr. Vale."', "It costs 3.5, or so."]


def test_clauses_grow_up_to_a_bound():
    sizes = [len(clause.split()) for clause in listen("word " * 200)]
    assert sizes[0] < sizes[1] < sizes[2] == max(sizes) <= MOST_WORDS + SPARE_WORDS
    assert sum(sizes) == 200


@pytest.mark.parametrize("text", ["今天天气很好" * 80, "ที่นี่มีน้ำ" * 60, "a" * 1000])
def test_text_without_spaces_is_bounded_and_loses_nothing(text):
    parts = listen(text)
    assert "".join(parts) == text
    assert all(len(part) <= MOST_CHARS and part[0].isalpha() for part in parts)


def test_chinese_splits_at_its_own_marks():
    assert listen("你好，天气很好。（笑）走吧！") == ["你好，", "天气很好。", "走吧！"]


def test_a_retraction_drops_what_is_held_and_starts_afresh():
    assert listen("Hm, the user *wants", Retract(), "Yes, go") == ["Hm,", Retract(), "Yes,", "go"]


def test_truncation_drops_the_unfinished_clause_unless_it_is_all():
    assert listen("Yes. And then", Truncated()) == ["Yes."]
    assert listen("Yes. Go now.", Truncated()) == ["Yes.", "Go now."]
    assert listen("And then", Truncated()) == ["And then"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.lists(st.sampled_from(FRAGMENTS), min_size=5, max_size=60))
def test_token_boundaries_do_not_matter_and_every_clause_has_a_word(tokens):
    text = "".join(tokens)
    said = listen(text)
    assert said == listen(*tokens) == listen(*text)
    assert all(any(map(str.isalnum, clause)) and not {*clause} & {*"*`_[]😀\n"} for clause in said)
