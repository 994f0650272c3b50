"""The search index, on real SQLite and with the real embedding model."""

import asyncio
import sqlite3
from contextlib import asynccontextmanager, closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import pytest
import pytest_asyncio

from operators.memory.passages import MAX_PASSAGE_CHARS, passages
from operators.messages import Author, Line
from sinks.store.database import Database
from sinks.store.history import HistoryStore
from sinks.store.search.index import SearchIndex, scrub
from sources.embeddings import LocalEmbedder

START = datetime(2025, 3, 1, tzinfo=UTC)
in_one_loop = pytest.mark.asyncio(loop_scope="module")
serial = count()


@dataclass
class Store:
    path: Path
    database: Database
    index: SearchIndex
    troubles: list

    async def say(self, *texts, channel="here", author="Bo", day=0):
        time = START + timedelta(days=day)
        lines = [Line(str(next(serial)), "user", Author(author, author), text, time) for text in texts]
        await HistoryStore(self.database).add(channel, lines)

    async def sql(self, statement, *values):
        return await self.database.run(lambda db: db.execute(statement, values).fetchall())

    async def learn(self, text, channel="here"):
        await self.sql(
            "INSERT INTO facts (channel, subject, text, time_us) VALUES (?, 'Bo', ?, 0)", channel, text
        )

    async def find(self, query, audience=("here",), limit=10):
        return [hit.text for hit in await self.index.search(frozenset(audience), query, limit)]


@asynccontextmanager
async def opened(path, embedder):
    troubles = []
    async with Database(path) as database:
        index = SearchIndex(database, path, embedder, troubles.append)
        try:
            yield Store(path, database, index, troubles)
        finally:
            await index.aclose()


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def embedder():
    embedder = LocalEmbedder()
    serving = asyncio.create_task(embedder.serve())
    await embedder.settled()
    yield embedder
    serving.cancel()
    await asyncio.wait([serving])


@pytest_asyncio.fixture(loop_scope="module")
async def store(tmp_path, embedder):
    if await embedder.embed("hello") is None:
        pytest.skip("The embedding model could not be downloaded.")
    async with opened(tmp_path / "db", embedder) as store:
        yield store


@in_one_loop
async def test_meaning_finds_what_shares_no_word_and_small_talk_finds_nothing(store):
    await store.say("I adopted a puppy from the shelter")
    await store.say("The tax forms are due", day=1)
    await store.index.catch_up()
    assert await store.find("who owns a dog?") == ["I adopted a puppy from the shelter"]
    assert await store.find("lol") == await store.find("kernel panic") == []


@in_one_loop
async def test_a_new_line_is_found_by_the_very_next_search_and_under_its_confirmed_id(store):
    await store.say("The password is swordfish", channel="there")
    await store.sql("UPDATE lines SET id = 'confirmed'")
    (hit,) = await store.index.search(frozenset({"here", "there"}), "passwords", 10)
    assert (hit.kind, hit.id, hit.channel_id, hit.author, hit.time) == (
        "turn",
        "confirmed",
        "there",
        "Bo",
        START,
    )


@in_one_loop
async def test_a_named_speaker_or_date_decides_between_like_lines(store):
    await store.say("I baked rye bread", author="Bo")
    await store.say("I baked corn bread", author="Cy", day=40)
    await store.index.catch_up()
    for query in ("What did Bo bake?", "What was baked in March?", "baking on 2025-03-01"):
        assert (await store.find(query))[0] == "I baked rye bread"
    for query in ("What did Cy bake?", "What was baked on 10 April, 2025?"):
        assert (await store.find(query))[0] == "I baked corn bread"


@in_one_loop
async def test_an_answer_is_found_through_its_question_in_its_own_channel_only(store):
    await store.say("Where is the spare key?")
    await store.say("Under the mat", channel="there")
    await store.say("Behind the gnome", author="Cy")
    assert await store.find("spare key", ("here", "there")) == ["Where is the spare key?", "Behind the gnome"]


@in_one_loop
async def test_a_small_channel_is_not_crowded_out_by_what_it_cannot_see(store):
    await store.say("We saw a heron by the old mill last spring")
    await store.say(*["heron bird"] * 300, channel="there", day=1)
    await store.learn("Bo likes the heron", channel="there")
    await store.index.catch_up()
    for query in ("heron", "bird"):
        assert await store.find(query) == ["We saw a heron by the old mill last spring"]
    assert await store.find("heron", audience=["elsewhere"]) == []


@in_one_loop
async def test_deleted_lines_do_not_crowd_out_those_that_remain(store):
    await store.say("We saw a heron by the old mill last spring")
    await store.say(*["bird"] * 300, day=1)
    await store.index.catch_up()
    await store.sql("DELETE FROM lines WHERE text = 'bird'")
    assert await store.find("bird") == ["We saw a heron by the old mill last spring"]


@in_one_loop
async def test_an_edit_unmakes_the_old_words_vector_and_context_at_once(store):
    await store.say("Do you like my kitten?", "Very much")
    await store.index.catch_up()
    assert "Very much" in await store.find("cat")
    await store.sql("UPDATE lines SET text = 'Is the invoice paid?' WHERE text LIKE '%kitten?'")
    assert await store.find("cat") == await store.find("kitten") == []
    assert await store.find("invoice") == ["Is the invoice paid?", "Very much"]


@in_one_loop
async def test_a_replaced_fact_is_hidden_only_where_its_replacement_is_seen(store):
    await store.learn("Bo lives in Oslo")
    await store.learn("Bo lives in Lima", channel="there")
    await store.sql("INSERT INTO replacements VALUES (1, 2)")
    assert await store.find("Where does Bo live?") == ["Bo lives in Oslo"]
    assert await store.find("Where does Bo live?", ("here", "there")) == ["Bo lives in Lima"]
    await store.sql("DELETE FROM facts")
    assert await store.find("Where does Bo live?") == []


@in_one_loop
async def test_scrubbing_leaves_no_deleted_word_or_vector_in_the_files(store):
    await store.say(*(f"filler {number}" for number in range(200)), "my zqxjkvw secret", "an echo of zqxjkvw")
    await store.index.catch_up()
    assert await store.find("zqxjkvw")
    vectors = await store.sql(
        "SELECT vector FROM vectors JOIN entry_texts e ON e.id = entry WHERE text LIKE '%zq%'"
    )
    echo = "(SELECT id FROM lines WHERE text LIKE 'an echo%')"
    await store.sql(f"UPDATE OR REPLACE lines SET id = {echo} WHERE text LIKE 'my %'")
    await store.sql("DELETE FROM lines WHERE text LIKE 'my %'")
    await store.database.run(scrub)
    await store.sql("VACUUM")
    assert await store.sql("PRAGMA wal_checkpoint(TRUNCATE)") == [(0, 0, 0)]
    stored = store.path.read_bytes()
    assert [trace in stored for trace in (b"qxjkv", *(vector for (vector,) in vectors))] == [False] * 3


@in_one_loop
async def test_any_script_is_found_by_keyword(store):
    lines = {
        "猫": "私の猫はタマです",
        "ラーメンが食べたい": "昨日ラーメンを作った",
        "고양이": "고양이가 귀엽다",
        "แมว": "ฉันรักแมวมาก",
        "КОШКА": "моя кошка спит",
        "बिल्ली": "मेरी बिल्ली सोती",
        "cafe": "Le Café ferme",
    }
    for day, text in enumerate(lines.values()):
        await store.say(text, day=day)
    await store.index.catch_up()
    assert {query: await store.find(query) for query in lines} == {q: [text] for q, text in lines.items()}


@in_one_loop
async def test_a_query_is_never_syntax_and_may_be_of_any_length(store):
    await store.say("the heron flew")
    noise = [
        '"',
        "NEAR( AND * ^ terms: -",
        "\0 \ud800 ½ ™ ⑴ ﷺ",
        "@ # 9999-99-99",
        " ".join(map(str, range(10**5))),
    ]
    for query in noise:
        assert await store.find(f"{query} heron") == ["the heron flew"]
    assert await store.find("") == []


@in_one_loop
async def test_cancelled_searches_do_not_disturb_the_next(store):
    await store.say("I adopted a puppy from the shelter")
    await store.index.catch_up()
    for delay_ms in range(10):
        search = asyncio.create_task(store.find("tax forms " * 50))
        await asyncio.sleep(delay_ms / 2000)
        search.cancel()
    assert await store.find("who owns a dog?") == ["I adopted a puppy from the shelter"]


@in_one_loop
async def test_indexing_takes_the_newest_first_and_two_indexers_share_the_work(store, embedder):
    await store.say("newest", day=9)
    await store.say(*(f"old {number}" for number in range(120)))
    while not (first := await store.sql("SELECT text FROM entry_texts WHERE stage")):
        await store.index.advance()
    assert ("newest",) in first
    assert await store.index.backlog() == (121 - len(first), 121)
    async with opened(store.path, embedder) as other:
        await asyncio.gather(store.index.catch_up(), other.index.catch_up())
    assert (
        await store.sql("SELECT count(*) FROM keywords UNION ALL SELECT count(*) FROM vectors")
        == [(121,)] * 2
    )


@in_one_loop
async def test_another_models_vectors_are_ignored_and_then_replaced(store, embedder):
    await store.say("I adopted a puppy from the shelter")
    await store.index.catch_up()
    await store.sql("UPDATE vectors SET model = 'another'")
    async with opened(store.path, embedder) as later:
        assert await later.find("dog") == []
        await later.index.catch_up()
        assert await later.find("dog") == ["I adopted a puppy from the shelter"]


@in_one_loop
async def test_what_is_indexed_is_still_found_while_nothing_can_be_written(store):
    await store.say("the heron flew")
    await store.index.catch_up()
    await store.say("unindexed", day=1)
    await store.sql("PRAGMA busy_timeout = 0")
    with closing(sqlite3.connect(store.path)) as rival:
        rival.execute("BEGIN IMMEDIATE")
        assert await store.find("heron") == ["the heron flew"]
    assert [trouble.doing for trouble in store.troubles] == ["indexing"]


def test_a_note_is_cut_at_paragraphs_and_each_passage_names_its_headings():
    note = "Intro.\n# Town\n## Inn\nAle.\n\nBeds.\n## Mill\nFlour."
    assert list(passages("town", note)) == [
        "town: Intro.",
        "Town > Inn: Ale.",
        "Town > Inn: Beds.",
        "Town > Mill: Flour.",
    ]


@pytest.mark.parametrize("unit", ["A short sentence. ", "word ", "字"])
def test_a_long_paragraph_is_cut_without_loss(unit):
    pieces = [passage.removeprefix("t: ") for passage in passages("t", unit * 1000)]
    assert max(map(len, pieces)) <= MAX_PASSAGE_CHARS
    assert "".join(pieces).replace(" ", "") == unit.replace(" ", "") * 1000
