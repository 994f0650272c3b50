"""Pack a turn's context into a request whose prefix stays the same from turn to turn."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import groupby

from operators.bridge import Operator
from operators.context.script import attributed, clip, defuse, speaker
from operators.events import Prompted
from operators.memory.recall import Memories
from operators.memory.remember import remembered
from operators.messages import Line, Transcript
from operators.model import ChatMessage, Request, estimate_tokens
from operators.turn.state import MAX_IMAGES
from operators.turn.turn import Section, Turn

HISTORY_SHARE = 0.25  # of the budget: kept for history and recall, and the most that one message takes
KEPT_AFTER_TRIM = 0.6  # history is trimmed in blocks, since each trim costs the server its cache
STABLE_SHARE = 0.65
MEMORIES_SHARE = 0.06  # the most for each provider of recall
CROWDED = 0.8
SHORTEST_SECTION = 100  # tokens; less room than this is not worth a shortened section
_FRAMING_TOKENS = 40  # the opening and the notes' heading
_OPENING = ChatMessage("user", "[The conversation begins.]")


@dataclass(frozen=True, slots=True)
class Prompt:
    turn: Turn
    request: Request
    speakers: tuple[str, ...]  # the other people in it


def prompt(budget_tokens: int) -> Operator[Turn, Prompt]:
    """One system message of stable sections, then history in strict alternation, with the other sections last."""

    def build(turn: Turn) -> Prompt:
        def render(line: Line) -> str:
            limit = int(budget_tokens * HISTORY_SHARE) - 1
            mine = line.role == "assistant"
            return clip(defuse(line.text), limit) if mine else attributed(line, turn.character, limit)

        @cache
        def cost(line: Line) -> int:
            return estimate_tokens(render(line)) + 1

        transcript = next((item for item in turn.context if isinstance(item, Transcript)), Transcript())
        most = int(budget_tokens * MEMORIES_SHARE)
        memories = [
            replace(item, tokens=min(item.tokens, most))
            for item in turn.context
            if isinstance(item, Memories)
        ]
        room = budget_tokens - _FRAMING_TOKENS - sum(group.tokens for group in memories)
        sections, cut = pack([item for item in turn.context if isinstance(item, Section)], budget_tokens)
        room -= sum(estimate_tokens(section.text) + 1 for section in sections)
        lines = _window(turn, transcript, room, cost)
        held = {line.id for line in lines} | {message.id for message in turn.state.pending}  # or held back
        if recalled := remembered(memories, {(turn.channel.id, each) for each in held}):
            first_note = next(
                (index for index, each in enumerate(sections) if not each.stable), len(sections)
            )
            sections.insert(first_note, Section("recall", recalled))
        chat = [
            ChatMessage(role, ("\n" if role == "user" else "\n\n").join(map(render, run)))
            for role, run in groupby(lines, lambda line: line.role)
        ]
        if chat[-1].role == "assistant":  # what awaits an answer was edited while that reply was under way
            edits = "\n".join(render(Line.of(message)) for message in turn.messages)
            chat.append(ChatMessage("user", f"[Edited since your reply:]\n{clip(edits, budget_tokens // 8)}"))
        if chat[0].role == "assistant":
            chat.insert(0, _OPENING)
        if notes := "\n\n".join(defuse(section.text) for section in sections if not section.stable):
            heading = f"[Notes that only {turn.character.name} sees]"
            chat[-1] = ChatMessage("user", f"{chat[-1].content}\n\n{heading}\n{notes}")
        if images := [image for message in turn.messages for image in message.images][-MAX_IMAGES:]:
            chat[-1] = replace(chat[-1], images=tuple(images))
        request = Request(
            "reply", (system_message(sections), *chat), turn.channel.id, turn.id, person_id=turn.asker.id
        )
        left_out = not transcript.complete or len(lines) < len(transcript.lines)
        crowded = left_out or sum(map(cost, lines)) > room * CROWDED
        turn.report(Prompted(request=request, cut=cut, history=tuple(lines), crowded=crowded))
        speakers = {speaker(line, turn.character): None for line in lines if line.role == "user"}
        return Prompt(turn, request, tuple(speakers))

    return lambda turns: turns.map(build)


def system_message(sections: Sequence[Section]) -> ChatMessage:
    return ChatMessage("system", "\n\n".join(defuse(section.text) for section in sections if section.stable))


def pack(sections: Sequence[Section], budget_tokens: int) -> tuple[list[Section], tuple[str, ...]]:
    """The sections that fit by priority, in their given order, and the names of those shortened or dropped.

    Stable ones go first, into a share of their own, so that a long note never changes the prefix.
    """
    used = 0
    texts: dict[int, str] = {}
    cut: list[str] = []
    for index, section in sorted(
        enumerate(sections), key=lambda pair: (not pair[1].stable, -pair[1].priority)
    ):
        room = int(budget_tokens * (STABLE_SHARE if section.stable else 1 - HISTORY_SHARE)) - used
        fits = estimate_tokens(section.text) <= room
        if not fits:
            cut.append(section.name)
        if section.text and (fits or room >= SHORTEST_SECTION):
            texts[index] = clip(section.text, room)
            used += estimate_tokens(texts[index])
    return [replace(sections[index], text=texts[index]) for index in sorted(texts)], tuple(cut)


def _window(turn: Turn, transcript: Transcript, room: int, cost: Callable[[Line], int]) -> list[Line]:
    """History from where the last prompt began if that still fits, else its newest part and what is owed."""
    owed = {message.id for message in turn.messages if message.addressed} | {turn.messages[-1].id}
    start = turn.state.history_start
    lines = [line for line in _with_pending(transcript, turn) if line.position >= start or line.id in owed]
    costs = {line.id: cost(line) for line in lines}
    total = sum(costs.values())
    if total <= room and (transcript.complete or transcript.lines[0].position <= start):
        return lines
    kept: set[str] = set()
    used = 0
    for line in reversed(lines):
        if line.id in owed and (not kept or used + costs[line.id] <= room):
            kept.add(line.id)
            used += costs[line.id]
    for line in reversed(lines):
        if line.id not in owed:
            used += costs[line.id]
            if used > min(room, total) * KEPT_AFTER_TRIM:
                break
        if line.role == "user":  # a reply shares its position, so the window can begin only here
            turn.state.history_start = max(start, line.position)
    start = turn.state.history_start
    return [line for line in lines if (line.id in kept if line.id in owed else line.position >= start)]


def _with_pending(transcript: Transcript, turn: Turn) -> list[Line]:
    """History, with any pending message that it lacks because it was late, cut off or could not be stored."""
    known = {line.id for line in transcript.lines}
    last_known = max(
        (index for index, message in enumerate(turn.messages) if message.id in known), default=-1
    )
    end = max([turn.state.history_start, *(line.position for line in transcript.lines[-1:])])
    earlier = [Line.of(message) for message in turn.messages[: last_known + 1] if message.id not in known]
    return [
        *earlier,
        *transcript.lines,
        *(Line.of(message, end) for message in turn.messages[last_known + 1 :]),
    ]
