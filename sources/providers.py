"""The built-in context providers."""

from operators.bridge import at_once, from_call
from operators.ports import History
from operators.turn.turn import Provider, Section

HISTORY_LINES = 200  # the token budget usually binds first


def fixed(section: Section) -> Provider:
    """Text that is at hand: the persona, a mode's instructions, a backdrop."""
    return Provider(section.name, lambda _: at_once(section))


def recent_history(history: History) -> Provider:
    return Provider(
        "history",
        lambda turn: from_call(lambda: history.recent(turn.messages[-1], HISTORY_LINES)),
        cheap=True,
    )
