"""The tables. `PRAGMA user_version` counts the migrations applied; a released one is never edited."""

import sqlite3

from operators.errors import StoreError
from sinks.store.search.schema import SEARCH

_HISTORY = """
CREATE TABLE lines (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    id TEXT NOT NULL,
    role TEXT NOT NULL CHECK (role IN ('user', 'assistant')),
    author_id TEXT NOT NULL,
    author TEXT NOT NULL,
    text TEXT NOT NULL,
    time_us INTEGER NOT NULL,
    position INTEGER NOT NULL,
    turn TEXT,  -- shared by the chunks of one reply
    answers TEXT,  -- a reply's: the ids of the people whom it answers, as a JSON list
    confirmed INTEGER NOT NULL DEFAULT 1,
    unread INTEGER NOT NULL DEFAULT 0,  -- by the memory writer: 0, 1, or the time_us at which it became so again
    UNIQUE (channel, id)
);
CREATE INDEX lines_in_order ON lines (channel, position);
CREATE INDEX lines_unread ON lines (channel, position) WHERE unread;
CREATE TABLE scenes (channel TEXT PRIMARY KEY, start INTEGER NOT NULL);  -- prompts begin after this position
"""

# Whatever is made from a line goes, by trigger, in the transaction that edits or deletes the line.
_UNMAKE = """
    DELETE FROM summaries WHERE channel = old.channel AND old.position BETWEEN since AND through;
    UPDATE lines SET unread = strftime('%s') * 1000000 WHERE seq IN (
        SELECT old.seq UNION
        SELECT line FROM fact_sources WHERE fact IN (SELECT fact FROM fact_sources WHERE line = old.seq)
    );
    -- The reply may echo the old words, so nothing more is learned from it.
    UPDATE lines SET unread = 0 WHERE channel = old.channel AND position = old.position AND role = 'assistant'
        AND old.role = 'user';
    DELETE FROM facts WHERE id IN (SELECT fact FROM fact_sources WHERE line = old.seq);
"""
_MEMORY = f"""
CREATE TABLE places (
    channel TEXT PRIMARY KEY,
    server TEXT NOT NULL,
    parent TEXT,
    public INTEGER NOT NULL  -- a thread's counts only while its parent's does
);
CREATE INDEX places_by_server ON places (server);
CREATE TABLE bookmarks (channel TEXT PRIMARY KEY, message INTEGER NOT NULL);
CREATE TABLE opted_out (person_hash TEXT PRIMARY KEY);
CREATE TABLE summaries (
    channel TEXT PRIMARY KEY,
    text TEXT NOT NULL,
    since INTEGER NOT NULL,  -- the positions of the first and last line that it covers
    through INTEGER NOT NULL
);
CREATE TABLE facts (  -- never updated
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel TEXT NOT NULL,
    person_id TEXT,  -- NULL for a fact about a topic
    subject TEXT NOT NULL,
    text TEXT NOT NULL,
    time_us INTEGER NOT NULL
);
CREATE INDEX facts_by_person ON facts (person_id);
CREATE TABLE fact_sources (fact INTEGER NOT NULL, line INTEGER NOT NULL, PRIMARY KEY (fact, line)) WITHOUT ROWID;
CREATE INDEX fact_sources_by_line ON fact_sources (line);
-- An old fact is hidden only from an audience that can see the new one.
CREATE TABLE replacements (older INTEGER NOT NULL, newer INTEGER NOT NULL, PRIMARY KEY (older, newer)) WITHOUT ROWID;
CREATE INDEX replacements_by_newer ON replacements (newer);
CREATE TRIGGER line_edited AFTER UPDATE OF text ON lines BEGIN {_UNMAKE} END;
CREATE TRIGGER line_deleted AFTER DELETE ON lines BEGIN {_UNMAKE} END;
CREATE TRIGGER fact_deleted AFTER DELETE ON facts BEGIN
    DELETE FROM fact_sources WHERE fact = old.id;
    INSERT OR IGNORE INTO replacements SELECT a.older, b.newer FROM replacements a, replacements b
        WHERE a.newer = old.id AND b.older = old.id;
    DELETE FROM replacements WHERE older = old.id OR newer = old.id;
END;
"""

_COST = """
CREATE TABLE spending (
    day TEXT NOT NULL,  -- in UTC
    slot TEXT NOT NULL,
    model TEXT NOT NULL,
    paid INTEGER NOT NULL,
    channel TEXT NOT NULL,
    person_id TEXT,  -- empty for nobody, and NULL once forgotten, since NULLs never collide
    calls INTEGER NOT NULL,
    estimated_calls INTEGER NOT NULL,
    usd REAL NOT NULL,
    tokens INTEGER NOT NULL,
    speech_s REAL NOT NULL,
    UNIQUE (day, slot, model, paid, channel, person_id)
);
CREATE TABLE cap_notices (day TEXT, channel TEXT, cap TEXT, PRIMARY KEY (day, channel, cap)) WITHOUT ROWID;
"""

_TRACES = """
CREATE TABLE traces (
    seq INTEGER PRIMARY KEY,
    turn TEXT NOT NULL UNIQUE,
    channel TEXT NOT NULL,
    time_s REAL NOT NULL,
    body TEXT NOT NULL  -- JSON, which holds no person's words or id
);
CREATE INDEX traces_in_order ON traces (time_s);
"""

MIGRATIONS = (_HISTORY + _MEMORY + _COST + _TRACES + SEARCH,)


def migrate(connection: sqlite3.Connection) -> None:
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > len(MIGRATIONS):
        raise StoreError(f"it has format {version}, and this release knows {len(MIGRATIONS)}. Upgrade first.")
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        connection.executescript(f"BEGIN IMMEDIATE; {script} PRAGMA user_version = {number}; COMMIT;")
