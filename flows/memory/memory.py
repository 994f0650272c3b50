"""A familiar's memory: the stores, and the providers that read them within a channel's audience."""

import asyncio
from dataclasses import dataclass, field
from itertools import chain, zip_longest

from reactivex import Observable

from flows.config.config import Config
from flows.config.models import InForce
from operators.bridge import from_call
from operators.context.script import recent_script
from operators.errors import StoreError
from operators.events import Report
from operators.memory.deep_search import deep_search
from operators.memory.recall import Hit, Index, Memories
from operators.messages import Edited, Input, Message, Reposted
from operators.model import Model
from operators.turn.address import without_names
from operators.turn.turn import Contribution, Provider, Turn
from operators.twitch.events import TWITCH
from sinks.store.bookmarks import Bookmarks
from sinks.store.database import Database
from sinks.store.facts import FactStore
from sinks.store.history import HistoryStore
from sinks.store.people import People
from sinks.store.places import Places
from sinks.store.summaries import SummaryStore

CANDIDATES = 40  # many will be in the prompt already
REMARK_SHARE = 0.5  # recall is paid for in full each turn, and a remark needs less of it than a question
MAX_RECALLS = 16  # at once; in a larger burst the rest go without, since each would wait for all the others
DEEP_HITS = 8
QUERY_MESSAGES = 3
PEOPLE = 4
PEOPLE_LINES = 10  # whoever wrote one of the last so many is present
FACTS_A_PERSON = 6


@dataclass(frozen=True, slots=True)
class Memory:
    config: Config
    index: Index
    history: HistoryStore
    places: Places
    facts: FactStore
    summaries: SummaryStore
    bookmarks: Bookmarks
    people: People
    report: Report
    _recalls: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(MAX_RECALLS))

    @classmethod
    async def open(cls, config: Config, database: Database, index: Index) -> "Memory":
        stores = HistoryStore(database), Places(database), FactStore(database), SummaryStore(database)
        return cls(
            config, index, *stores, Bookmarks(database), await People(database).load(), database.report
        )

    def may_hear(self, change: Input) -> bool:
        said = change.message if isinstance(change, Edited | Reposted) else change
        return not (isinstance(said, Message) and self.people.has_opted_out(said.author.id))

    async def audience(self, channel_id: str) -> frozenset[str]:
        return await audience_of(channel_id, self.places, self.config)

    async def search(self, channel_id: str, query: str, limit: int) -> list[Hit]:
        return await self.index.search(await self.audience(channel_id), query, limit)

    def providers(self, settings: InForce, model: Model) -> list[Provider]:
        tokens = settings.limits.recall_tokens

        async def recall(turn: Turn) -> Memories:
            if self._recalls.locked():
                raise StoreError(f"{MAX_RECALLS} other turns are searching memory already")
            async with self._recalls:
                hits = await self.search(turn.channel.id, query := _query(turn), CANDIDATES)
            return Memories(
                tuple(hits), tokens, 1.0 if any(mark in query for mark in "?？؟") else REMARK_SHARE
            )

        async def people(turn: Turn) -> Memories:
            return Memories(await self._known_of_those_present(turn), tokens // 3)

        plain = [
            Provider("recall", lambda turn: from_call(lambda: recall(turn)), cheap=True),
            Provider("people", lambda turn: from_call(lambda: people(turn)), cheap=True),
        ]
        deep = Provider("deep search", lambda turn: self._search_deeply(turn, model))
        return [*(plain if tokens else []), *([deep] if settings.memory.deep_search else [])]

    async def _known_of_those_present(self, turn: Turn) -> tuple[Hit, ...]:
        """The newest facts about each, in rounds, beginning with whoever is being answered."""
        lines = (await self.history.recent(turn.messages[-1], PEOPLE_LINES)).lines
        speakers = [line.author.id for line in reversed(lines) if line.role == "user"]
        present = list(dict.fromkeys([turn.asker.id, *speakers]))[:PEOPLE]
        audience = await self.audience(turn.channel.id)
        known = [await self.facts.about_person(audience, person, FACTS_A_PERSON) for person in present]
        return tuple(filter(None, chain.from_iterable(zip_longest(*known))))

    def _search_deeply(self, turn: Turn, model: Model) -> Observable[Contribution]:
        def search(query: str) -> Observable[list[Hit]]:
            return from_call(lambda: self.search(turn.channel.id, query, DEEP_HITS))

        chat = recent_script(turn, self.history)
        return chat.flat_map(lambda script: deep_search(turn, script, _query(turn), search, model))


async def audience_of(channel_id: str, places: Places, config: Config) -> frozenset[str]:
    """The channels whose memories may be used in this one. What is on air never draws on its server."""
    links = config.settings.memory.links
    if config.on_air and channel_id in (config.on_air, TWITCH.id):
        return await places.audience(TWITCH.id, links) | {config.on_air}
    return await places.audience(channel_id, links)


def _query(turn: Turn) -> str:
    """What the people being answered said. The familiar's name is in too many messages to help."""
    texts = [message.text for message in turn.messages if message.addressed or message.author == turn.asker]
    return without_names("\n".join(texts[-QUERY_MESSAGES:]), turn.character.names)
