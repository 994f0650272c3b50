import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from operators.errors import ModelError
from sources.llm.sse import EventParser
from tests.test_reasoning import split

lines = st.text("a: é🙂\u2028\x85\x0b", min_size=1, max_size=8)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    events=st.lists(st.lists(lines, min_size=1, max_size=3), max_size=4),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    noise=st.sampled_from(["", ":\n\n", ": PROCESSING\n", "event: message\nid: 1\n"]),
    start=st.sampled_from(["", "\ufeff"]),
    at=st.sets(st.integers(0, 200)),
)
def test_events_survive_any_split_of_the_bytes(events, newline, noise, start, at):
    text = "".join(noise + "".join(f"data: {line}\n" for line in event) + "\n" for event in events)
    body = (start + text.replace("\n", newline)).encode()

    for pieces in (split(body, at), split(body, range(len(body)))):
        parser = EventParser()
        assert [event for piece in pieces for event in parser.feed(piece)] == ["\n".join(e) for e in events]


@pytest.mark.parametrize("piece", [b"x" * 4096, b"data: " + b"x" * 4096 + b"\n"], ids=["line", "event"])
def test_an_endless_event_is_refused(piece):
    parser = EventParser()
    with pytest.raises(ModelError, match="1 MiB"):
        for _ in range(300):
            parser.feed(piece)
