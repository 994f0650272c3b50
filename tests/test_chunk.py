import pytest
import reactivex as rx
import regex
from hypothesis import given, settings
from hypothesis import strategies as st
from reactivex.subject import Subject

from operators.model import Retract
from operators.text.chunk import chunk, split

quick = settings(derandomize=True, max_examples=200, deadline=None, database=None)

FRAGMENTS = [
    *"\"'*_`()[]“”«»「」。.!?\n ",
    "\r\n",
    "\n\n",
    "||",
    "Dr. ",
    "It is. ",
    "word",
    "3.5",
    "你好",
    "1. ",
]
FENCES = ["```", "```py\n", "\n```\n"]
GRAPHEMES = ["👩‍👩‍👧", "🇫🇷", "e\u0301", "👍🏽", "각", "कि", "。\u0301", "a", "!", "。", " "]
thresholds = st.sampled_from([None, 0, 20, 400])


def texts(fragments):
    return st.lists(st.sampled_from(fragments), min_size=10, max_size=80).map("".join)


def listen(threshold, cap=1900):
    source, seen = Subject(), []
    source.pipe(chunk(threshold, cap)).subscribe(seen.append, seen.append)
    return source, seen


def test_paragraphs_are_stripped_and_empty_ones_dropped():
    assert split("\n One. Two.\nThree. \r\n \r\n\n\nFour.\n\n", 400) == ["One. Two.\nThree.", "Four."]
    assert split(" \n\n ", 400) == []


def test_only_a_paragraph_over_the_threshold_splits_into_sentences():
    text = "  Go home. Stay there.  \n\nOh. Fine."
    assert split(text, 20) == ["Go home. Stay there.", "Oh. Fine."]
    assert split(text, 19) == ["Go home.", "Stay there.", "Oh. Fine."]


def test_without_a_threshold_only_the_cap_splits():
    assert split("One.\n\nTwo. Three.\n", None) == ["One.\n\nTwo. Three."]
    assert split("One.\n\nTwo. Three.\n", None, 10) == ["One.\n\nTwo.", "Three."]


@pytest.mark.parametrize(
    "sentence",
    [
        "Dr. Vale paid $3.50 at 5 p.m. on Monday.",
        "Sie kam am 3. Mai bzw. Juni.",
        "Vino la Sra. García.",
        "Это написал А. С. Пушкин, т. е. поэт.",
        "*She nods. She waits.*",
        "**Stop. *Now. Please.* Go.**",
        "It was _odd. Very odd_ indeed.",
        "||He dies. She lives.||",
        "~~Wrong. Very wrong.~~",
        'He said "Go. Now."',
        '"Why? How?" she asked.',
        "He said 'Don't. It's late.'",
        "He said ‘Don’t. It’s late.’",
        "“Go. Now.”",
        "'The dogs' bone. It is here.'",
        '"A 5" nail. Take it."',
        "Он ушёл, т.е. Иван остался.",
        "„Geh. Jetzt.“",
        "»Geh. Jetzt.«",
        "Il dit « Pars. Vite. »",
        "See [the map. It helps](https://example.com/a.B?c=D) first.",
        "It is (I think. Maybe) true.",
        "Run `a. B *c` now.",
        "Try:\n```\nx = 1. Then\n\ny = '2. Next\n```\nand see.",
        "1. Pack the tent.",
        "The plan: 1. Pack the tent.",
        "He met (!) Bob in my_notes.txt.",
    ],
)
def test_a_sentence_is_kept_whole(sentence):
    assert split(f"Look here. {sentence} That is all.", 0) == ["Look here.", sentence, "That is all."]


@pytest.mark.parametrize(
    "sentences",
    [
        ["他说：「走吧。好吗？」", "然后走了。", "好！"],
        ['他说"走吧。好吗"就走了。', "*点头。微笑。*", "好。"],
        ["「行こう。早く！」と言った。", "朝だ。"],
        ["यह घर है।", "वह पेड़ है।"],
        ["كيف حالك؟", "أنا بخير."],
        ["Fine.", "*Nods.*", '"Go."', "Open index.html.", "Done."],
        ["yeah that works.", "see you there."],
    ],
)
def test_sentences_in_other_scripts_and_styles(sentences):
    for separator in ["", " "] if "。" in sentences[0] else [" "]:
        assert split(separator.join(sentences), 0) == sentences


@pytest.mark.parametrize(
    "stray",
    [
        "It's Bob's hat.",
        "The dogs' bowl.",
        'A 5" nail.',
        "So 2 * 3 is 2*3.",
        "* A bullet.",
        "Use snake_case.",
        "Sad :( today.",
        "Get 'em now.",
    ],
)
def test_a_mark_that_opens_nothing_does_not_delay_sentences(stray):
    source, seen = listen(0)
    source.on_next(f"{stray} Then more. {stray} And ")
    assert seen == [stray, "Then more.", stray]


@pytest.mark.parametrize("opener", ['"', "*", "(", "「", "||", "`"])
def test_an_unclosed_opener_swallows_nothing(opener):
    source, seen = listen(0)
    source.on_next(f"{opener}First one. Second one.\n\n")
    assert seen == [f"{opener}First one.", "Second one."]


def test_the_cap_cuts_at_the_last_whitespace_or_else_anywhere():
    assert split("aaa bbb ccc ddd", 400, 7) == ["aaa bbb", "ccc ddd"]
    assert split("a" * 4000, 400) == ["a" * 1900, "a" * 1900, "a" * 200]


def test_a_quotation_over_the_cap_is_cut_only_there():
    assert split('"Go on. Go on. Go on. Go on."', 0, 16) == ['"Go on. Go on.', 'Go on. Go on."']


def test_a_cap_below_one_is_refused():
    with pytest.raises(ValueError, match="at least 1"):
        chunk(400, 0)


@pytest.mark.parametrize("threshold", [None, 400])
def test_a_long_fence_is_closed_and_reopened_between_lines(threshold):
    code = [f"    total += price({number})" for number in range(110)]
    parts = split("\n".join(["```python", *code, "```"]), threshold)
    lines = [part.split("\n") for part in parts]
    assert [(part[0], part[-1]) for part in lines] == [("```python", "```")] * 2
    assert [line for part in lines for line in part[1:-1]] == code
    assert max(map(len, parts)) <= 1900


def test_a_fence_is_not_opened_at_the_very_end_of_a_part():
    assert split("Here is the code:\n```py\nprint(1)\n```", None, 26) == [
        "Here is the code:",
        "```py\nprint(1)\n```",
    ]


def test_a_line_of_code_over_the_cap_is_cut_inside_its_fence():
    assert split("```js\n" + "x" * 15 + "\n```", 400, 20) == ["```js\nxxxxxxxxxx\n```", "```js\nxxxxx\n```"]


def test_a_paragraph_is_emitted_with_its_blank_line():
    source, seen = listen(400)
    source.on_next("Hello.\r\n\r")
    assert seen == []
    source.on_next("\n")
    assert seen == ["Hello."]


def test_an_error_drops_the_unfinished_chunk():
    source, seen = listen(400)
    source.on_next("Whole.\n\nHal")
    source.on_error(error := RuntimeError())
    assert seen == ["Whole.", error]


def test_a_retraction_drops_the_buffer_and_its_open_fence():
    source, seen = listen(400)
    for piece in ["```\nthinking", Retract(), "Hi.\n\n"]:
        source.on_next(piece)
    assert seen == [Retract(), "Hi."]


def test_each_subscriber_has_its_own_state():
    source, first, second = Subject(), [], []
    chunks = source.pipe(chunk(400))
    chunks.subscribe(first.append)
    chunks.subscribe(second.append)
    source.on_next("Hi")
    source.on_completed()
    assert first == second == ["Hi"]


@quick
@given(texts(FRAGMENTS + FENCES), thresholds, st.integers(1, 60), st.integers(1, 7))
def test_any_tokens_give_the_same_stripped_chunks_within_the_cap(text, threshold, cap, size):
    chunks = []
    rx.of(*(text[at : at + size] for at in range(0, len(text), size))).pipe(chunk(threshold, cap)).subscribe(
        chunks.append
    )
    assert chunks == split(text, threshold, cap)
    assert all(0 < len(part) <= cap and part == part.strip() for part in chunks)


@quick
@given(texts(FRAGMENTS + FENCES) | st.text(), thresholds, st.integers(1, 60))
def test_no_text_is_lost_and_only_fences_are_added(text, threshold, cap):
    written, sent = "".join(text.split()), "".join("".join(split(text, threshold, cap)).split())
    remaining = iter(sent)
    assert all(char in remaining for char in written)
    assert sent == written or "```" in text


@quick
@given(texts(GRAPHEMES), thresholds, st.integers(5, 30))
def test_no_grapheme_is_split(text, threshold, cap):
    def graphemes(parts):
        return [found for part in parts for found in regex.findall(r"\X", part) if found != " "]

    assert graphemes(split(text, threshold, cap)) == graphemes([text])
