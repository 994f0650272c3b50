"""The memory writer: a root service that reads what was said, and notes the facts in it."""

import asyncio
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta

from flows.memory.memory import Memory
from operators.bridge import LoopScheduler
from operators.errors import FamiliarError
from operators.events import Ended, Event, Learned, Report, Trouble
from operators.memory.learn import Fact, Reading, comparison, replacements
from operators.memory.recall import Hit
from operators.model import Model, Request, whole
from operators.turn.turn import Character

POLL_S = 60.0
SPACING_S = 1.0
BATCH_LINES = 160  # the token bound usually binds first
FIRST_REST_S, LONGEST_REST_S = 60.0, 6 * 3600.0
OLD_FACTS = 80  # compared with the new ones, shared among their subjects


class Writer:
    """Its only lasting state is the store's unread marks, so a restart or a failure loses nothing."""

    def __init__(
        self,
        memory: Memory,
        model: Model,
        scheduler: LoopScheduler,
        report: Report,
        now: Callable[[], datetime],
    ) -> None:
        self._memory, self._model, self._scheduler, self._report, self._now = (
            memory,
            model,
            scheduler,
            report,
            now,
        )
        self._nudged = asyncio.Event()
        self._failures: Counter[str] = Counter()
        self._rests_until: dict[str, datetime] = {}

    def notice(self, event: Event) -> None:
        if isinstance(event, Ended) and event.outcome != "cancelled":
            self._nudged.set()

    async def run(self) -> None:
        while True:
            await asyncio.sleep(SPACING_S)
            self._nudged.clear()
            if not await self._read_due():
                with suppress(TimeoutError):
                    idle_s = self._memory.config.settings.memory.write_after_idle_s
                    await asyncio.wait_for(self._nudged.wait(), min(POLL_S, idle_s))

    async def _read_due(self) -> bool:
        """Read one batch in each channel that is due, and tell whether there were any."""
        settings = self._memory.config.settings.memory
        idle_since = self._now() - timedelta(seconds=settings.write_after_idle_s)
        try:
            due = (
                await self._memory.facts.due(settings.write_after_turns, idle_since)
                if settings.writer
                else []
            )
        except FamiliarError as error:
            self._report(Trouble(doing="writing memories", error=error))
            return False
        rested = [each for each in due if self._rests_until.get(each, self._now()) <= self._now()]
        for channel_id in rested:
            try:
                await self._read(channel_id)
            except FamiliarError as error:
                self._rest(channel_id, error)
            else:
                self._failures.pop(channel_id, None)
                self._rests_until.pop(channel_id, None)
        return bool(rested)

    def _rest(self, channel_id: str, error: Exception) -> None:
        rest_s = min(LONGEST_REST_S, FIRST_REST_S * 4 ** min(self._failures[channel_id], 8))
        self._failures[channel_id] += 1
        self._rests_until[channel_id] = self._now() + timedelta(seconds=rest_s)
        self._report(Trouble(channel_id=channel_id, doing="writing memories", error=error))

    async def _read(self, channel_id: str) -> None:
        # After failures, ask about less, and from each end in turn, in case one line is what the model refuses.
        failures = self._failures[channel_id]
        size = max(1, BATCH_LINES >> 2 * failures)
        unread = await self._memory.facts.unread(channel_id, size, newest=failures % 2 == 1)
        reading = Reading(channel_id, Character(self._memory.config.name), unread)
        facts = reading.facts(await self._ask(reading.question())) if unread else []
        if await self._memory.facts.learn(
            channel_id, reading.lines, await self._replacing(channel_id, facts)
        ):
            self._report(Learned(channel_id=channel_id, lines=len(reading.lines), facts=len(facts)))

    async def _replacing(self, channel_id: str, facts: list[Fact]) -> dict[Fact, list[Hit]]:
        """Each new fact, with the known ones that it replaces. One about a person replaces only theirs."""
        store, audience = self._memory.facts, await self._memory.audience(channel_id)
        subjects = {(fact.person_id, "" if fact.person_id else fact.subject) for fact in facts}
        limit = OLD_FACTS // max(1, len(subjects))
        known: dict[Hit, str | None] = {}
        for person_id, topic in sorted(subjects, key=str):
            if person_id:
                known |= dict.fromkeys(await store.about_person(audience, person_id, limit), person_id)
            else:
                known |= dict.fromkeys(await store.about_topic(audience, topic, limit))
        replacing: dict[Fact, list[Hit]] = {fact: [] for fact in facts}
        if old := list(known):
            for hit, fact in replacements(await self._ask(comparison(channel_id, old, facts)), old, facts):
                if known[hit] == fact.person_id:
                    replacing[fact].append(hit)
        return replacing

    async def _ask(self, request: Request) -> str:
        return await self._scheduler.last(whole(self._model(request)))
