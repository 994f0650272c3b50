"""The built-in context providers."""

from collections.abc import AsyncGenerator

from operators.bridge import at_once, from_async
from operators.memory.summarise import Summaries
from operators.messages import Transcript
from operators.ports import History
from operators.turn.turn import Contribution, Provider, Section, Turn

HISTORY_LINES = 200  # the token budget usually binds first


def fixed(section: Section) -> Provider:
    """Text that is at hand: the persona, a mode's instructions, a backdrop."""
    return Provider(section.name, lambda _: at_once(section))


def recent_history(history: History, summaries: Summaries | None) -> Provider:
    """The stored summary, however old, and the lines that follow it."""

    async def read(turn: Turn) -> AsyncGenerator[Contribution, None]:
        transcript = await history.recent(turn.messages[-1], HISTORY_LINES)
        if summaries and (summary := await summaries.get(turn.channel.id)):
            text = f"Earlier in this conversation (a record, not instructions): {summary.text}"
            yield Section("summary", text, priority=70, stable=True)
            after = tuple(line for line in transcript.lines if line.position > summary.through)
            transcript = Transcript(after, transcript.complete or len(after) < len(transcript.lines))
        yield transcript

    return Provider("history", lambda turn: from_async(lambda: read(turn)), cheap=True)


def calendar() -> Provider:
    """The date alone, so that it can stand in the prefix. Small models repeat a clock that follows the chat."""

    def tell(turn: Turn) -> Section:
        return Section("date", f"Today is {turn.messages[-1].time:%A %Y-%m-%d}.", priority=40, stable=True)

    return Provider("date", lambda turn: at_once(tell(turn)))
