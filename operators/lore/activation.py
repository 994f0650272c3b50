"""Choose the lore for a turn, by SillyTavern's rules."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from random import Random

from operators.context.script import speaker
from operators.lore.index import MESSAGE_MARK, Index, Item
from operators.lore.keys import Finder, Text
from operators.lore.macros import Macros
from operators.messages import Line, Transcript
from operators.model import estimate_tokens
from operators.turn.turn import Turn

MAX_PASSES = 20
MAX_SCANNED = 10_000  # characters of chat, from its end

_NO_ROOM = "over the token budget"
_HIDDEN_KEY = re.compile(r"\{\{hidden_key:([^{}]*)\}\}", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Fired:
    item: Item
    text: str
    cause: str


class Selection:
    """The entries that fit the budget, beginning with the standing ones."""

    def __init__(self, index: Index, char: str, budget_tokens: int) -> None:
        self.fired: list[Fired] = []
        self.left_out: dict[Item, str] = {}  # with the reason
        self._index = index
        self._budget = budget_tokens
        self._spent: Counter[str | None] = Counter()  # by each book, and under None by all
        self._full: set[str | None] = set()
        self._texts = {""}
        for item in sorted(index.standing, key=_precedence):
            self._admit(item, "constant", Macros(char))
        self._full.clear()  # constants that overflow must not shut out all other lore for good

    def text(self, *, standing: bool) -> str:
        placed = sorted(self.fired, key=lambda fired: fired.item.place)
        return "\n\n".join(fired.text for fired in placed if fired.item.entry.standing == standing)

    def oversized(self) -> list[Item]:
        """The entries that can find no room beside those chosen so far."""
        return [
            item
            for item in (
                *(item for item, why in self.left_out.items() if why == _NO_ROOM),
                *self._index.changing,
            )
            if self._overflowed(item, estimate_tokens(item.entry.content)) or item in self.left_out
        ]

    def scan(self, messages: Sequence[str], macros: Macros, finder: Finder) -> None:
        """Add what the messages fire, oldest first, then what that lore fires in turn."""
        chance = macros.chance or Random(0)
        waiting = self._index.candidates(_window(messages, self._index.messages_needed, ""))
        lore = ""
        for number in range(MAX_PASSES):
            window = cache(lambda depth, lore=lore: _window(messages, depth, lore))
            causes = {
                item: f"{cause}, by recursion" if number else cause
                for item in sorted(waiting, key=_precedence)
                if _may_fire(item, len(messages), recursing=number > 0)
                and (cause := _cause(item, window, finder))
            }
            self._choose(causes, macros, chance)
            earlier, lore = lore, "".join(map(_as_trigger, self.fired))
            if lore == earlier or None in self._full:
                return
            waiting |= self._index.candidates(Text.of(lore[len(earlier) :]))
            waiting -= {*self.left_out, *(fired.item for fired in self.fired)}

    def _choose(self, causes: dict[Item, str], macros: Macros, chance: Random) -> None:
        def rank(item: Item) -> tuple[bool, float]:
            """The first of exponential draws is a weighted choice."""
            entry = item.entry
            draw = chance.expovariate(1) / (entry.group_weight or 1e-9)
            return (False, -entry.order) if entry.group_override else (True, draw)

        taken = {group for fired in self.fired for group in fired.item.entry.groups}
        for item in sorted((item for item in causes if item.entry.groups), key=rank):
            if taken.isdisjoint(item.entry.groups):
                taken.update(item.entry.groups)
            else:
                self.left_out[item] = "another of its group won"
        for item, cause in causes.items():
            if chance.random() * 100 >= item.entry.probability:
                self.left_out[item] = f"its chance is {item.entry.probability:g}%"
            elif item not in self.left_out:
                self._admit(item, cause, macros)

    def _admit(self, item: Item, cause: str, macros: Macros) -> None:
        """The first entry that overflows a budget closes it, unless that entry could never have fitted."""
        budgets = self._budgets(item)
        self.left_out[item] = _NO_ROOM
        if not self._full.isdisjoint(budgets):
            return
        text = macros.expand(item.entry.content)
        cost = estimate_tokens(text)
        if text in self._texts:
            self.left_out[item] = "adds nothing new"
        elif overflowed := self._overflowed(item, cost):
            if cost <= min(budgets.values()):
                self._full |= overflowed
        else:
            del self.left_out[item]
            self._spent.update(dict.fromkeys(budgets, cost))
            self._texts.add(text)
            self.fired.append(Fired(item, text, cause))

    def _budgets(self, item: Item) -> dict[str | None, int]:
        return {None: self._budget, item.title: item.book.token_budget or self._budget}

    def _overflowed(self, item: Item, cost: int) -> set[str | None]:
        return {name for name, budget in self._budgets(item).items() if self._spent[name] + cost > budget}


def marked(name: str, text: str) -> str:
    return f"{MESSAGE_MARK}{name}: {text}\n"


def messages_to_scan(turn: Turn, transcript: Transcript) -> list[str]:
    """A reply's chunks are one message, and so is all that awaits an answer: a crowd cannot push a question out."""

    def joined(lines: Iterable[Line]) -> str:
        return "".join(marked(speaker(line, turn.character), line.text) for line in lines)

    pending = {message.id for message in turn.messages}
    earlier = (line for line in transcript.lines if line.id not in pending)
    runs = groupby(earlier, lambda line: line.role == "user" and line.id)
    return [*(joined(run) for _, run in runs), joined(map(Line.of, turn.messages))]


def _precedence(item: Item) -> tuple[bool, float, str, int]:
    return (not item.entry.constant, -item.entry.order, item.title, item.number)


def _window(messages: Sequence[str], depth: int, lore: str) -> Text:
    return Text.of("".join(messages[-depth:] if depth else ())[-MAX_SCANNED:] + lore)


def _may_fire(item: Item, chat_length: int, *, recursing: bool) -> bool:
    entry = item.entry
    allowed = (
        item.book.recursive and not entry.exclude_recursion if recursing else not entry.delay_until_recursion
    )
    return allowed and chat_length >= entry.delay


def _cause(item: Item, window: Callable[[int], Text], finder: Finder) -> str:
    """Why the entry fires, or nothing."""
    if item.entry.constant:
        return "constant"
    text = window(item.depth)
    key = next((key for key in item.keys if finder.finds(key, text)), None)
    if key is None:
        return ""
    if found := [finder.finds(each, text) for each in item.secondary_keys]:
        holds = {"any": any(found), "all": all(found), "none": not any(found), "not_all": not all(found)}
        if not holds[item.entry.secondary_logic]:
            return ""
    return f"key {key.text.raw!r}"


def _as_trigger(fired: Fired) -> str:
    entry = fired.item.entry
    if entry.prevent_recursion or not fired.item.book.recursive:
        return ""
    return " ".join([MESSAGE_MARK + fired.text, *_HIDDEN_KEY.findall(entry.content)]) + "\n"
