import pytest
import reactivex as rx
from hypothesis import given, settings
from hypothesis import strategies as st

from operators.model import Retract, whole
from operators.text.reasoning import ReasoningFilter

seeded = settings(derandomize=True, deadline=None, max_examples=300)
FRAGMENTS = ["<think>", "</think>", "[THINK]", "[/THINK]", "<", "</", "think", ">", " ", "\n", "é", "Okay, "]
tangled = st.lists(st.sampled_from([*FRAGMENTS, "the user", "Hi."]), max_size=12).map("".join)
prose = st.text("ab .\n>é", max_size=20)
cuts = st.sets(st.integers(0, 80))


def split(text, at):
    edges = [0, *sorted(at), None]
    return [text[edges[index] : edges[index + 1]] for index in range(len(edges) - 1)]


def filtered(tokens, hold=None, cut_short=False):
    reasoning = ReasoningFilter(hold)
    return [piece for token in tokens for piece in reasoning.feed(token)] + reasoning.finish(
        cut_short=cut_short
    )


def answer(tokens, hold=None):
    return whole(rx.from_iterable(filtered(tokens, hold))).run()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("<think>plan</think>\n\nHello", "Hello"),
        ("\n<THINKING>plan</Thinking>Hello", "Hello"),
        ("[THINK]plan[/THINK]Hello", "Hello"),
        ("◁think▷plan◁/think▷Hello", "Hello"),
        ("One <think>plan</think>two<think>more</think>.", "One two."),
        ("<think>never closed", ""),
        ("Hello<think>never closed</thi", "Hello"),
        ("Okay, so the user wants a greeting.\n</think>\n\nHello", "Hello"),
        ("The user is you, silly.", "The user is you, silly."),
        ("I <3 you, [sic] <b>1 < 2</b> <", "I <3 you, [sic] <b>1 < 2</b> <"),
        ("Okay", "Okay"),
    ],
)
def test_only_the_answer_is_ever_emitted(text, expected):
    assert "".join(filtered(text)) == "".join(filtered([text])) == expected


@pytest.mark.parametrize("tokens", [["Hello", " there", "."], ["Okay then", ", the user"], ["The username"]])
def test_an_ordinary_reply_passes_token_by_token(tokens):
    reasoning = ReasoningFilter()
    assert [reasoning.feed(token) for token in tokens] == [[token] for token in tokens]


def test_a_lone_closing_tag_retracts_what_came_before():
    assert filtered(["A plan", "</th", "ink> ", "Hi"]) == ["A plan", Retract(), "Hi"]


def test_held_text_is_released_at_the_end_unless_it_was_cut_short():
    assert filtered(["A ", "plan"], hold=True) == ["A plan"]
    assert filtered(["A ", "plan"], hold=True, cut_short=True) == []


def test_holding_can_be_switched_off():
    assert filtered(["The user ", "is"], hold=False) == ["The user ", "is"]


@seeded
@given(tangled, cuts, st.sampled_from([None, True, False]))
def test_token_boundaries_never_change_the_answer(text, at, hold):
    assert answer(split(text, at), hold) == answer(text, hold) == answer([text], hold)


@seeded
@given(prose, prose, cuts, st.sampled_from([("<think>", None), ("", True), ("Hmm, the user ", None)]))
def test_reasoning_that_can_be_foreseen_never_shows(plan, reply, at, start):
    opening, hold = start
    assert "".join(filtered(split(f"{opening}{plan}</think>{reply}", at), hold)) == reply.lstrip()
