"""A Stream does what Rx's own Observable does."""

import pytest
import reactivex as rx
from hypothesis import given, settings
from hypothesis import strategies as st
from reactivex.disposable import Disposable

from operators.stream import Stream, defer

SIGNALS = st.lists(st.sampled_from([0, 1, 2, 3, "error", "complete"]), max_size=5)
STAGES = {
    "map": lambda stream, log: stream.map(lambda item: 6 // item),  # fails at 0
    "filter": lambda stream, log: stream.filter(lambda item: 6 // item > 2),
    "do_action": lambda stream, log: stream.do_action(lambda item: log.append(("saw", 6 // item))),
    "take": lambda stream, log: stream.take(2),
    "pipe": lambda stream, log: stream.pipe(rx.operators.skip(1), rx.operators.default_if_empty(1)),
}


def observe(kind, deferred, stages, early, late, start_fails):
    log, observers = [], []

    def signal(each):
        for observer in observers:
            match each:
                case "error":
                    observer.on_error(KeyError())
                case "complete":
                    observer.on_completed()
                case "dispose":
                    subscription.dispose()
                case _:
                    observer.on_next(each)

    def start(observer, _scheduler):
        if start_fails:
            raise OSError
        observers.append(observer)
        for each in early:
            signal(each)
        return Disposable(lambda: log.append("disposed"))

    stream = deferred(lambda _: kind(start))
    for stage in stages:
        stream = STAGES[stage](stream, log)
    subscription = stream.subscribe(
        log.append, lambda error: log.append(type(error)), lambda: log.append("completed")
    )
    for each in late:
        signal(each)
    return log


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.lists(st.sampled_from(list(STAGES)), max_size=4),
    SIGNALS,
    st.lists(st.sampled_from([0, 1, 2, 3, "error", "complete", "dispose"]), max_size=5),
    st.sampled_from([False, False, False, True]),
)
def test_any_signals_give_the_same_items_ends_and_disposals(stages, early, late, start_fails):
    case = (stages, early, late, start_fails)
    assert observe(Stream, defer, *case) == observe(rx.Observable, rx.defer, *case)


def test_an_error_that_nobody_handles_is_raised():
    with pytest.raises(ZeroDivisionError):
        defer(lambda _: 1 // 0).subscribe()
