"""The index's tables. Triggers keep one entry for each line, fact and note, so an old text dies with its row."""

NEW, WORDED, EMBEDDED = range(3)  # how far an entry is indexed

_ENTER_LINE = "INSERT INTO entries (line, channel, time_us) VALUES (new.seq, new.channel, new.time_us);"

SEARCH = f"""
CREATE TABLE notes (  -- never updated
    id INTEGER PRIMARY KEY,
    name TEXT NOT NULL UNIQUE,  -- <path>#<part>
    text TEXT NOT NULL
);
CREATE TABLE entries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- stands for one text for ever: an edit makes a new entry
    line INTEGER,
    fact INTEGER,
    note INTEGER,
    channel TEXT,  -- NULL for a note, as is the time
    time_us INTEGER,
    stage INTEGER NOT NULL DEFAULT {NEW}
);
CREATE UNIQUE INDEX entries_by_line ON entries (line) WHERE line IS NOT NULL;
CREATE UNIQUE INDEX entries_by_fact ON entries (fact) WHERE fact IS NOT NULL;
CREATE UNIQUE INDEX entries_by_note ON entries (note) WHERE note IS NOT NULL;
CREATE INDEX entries_waiting ON entries (stage, -time_us) WHERE stage < {EMBEDDED};
CREATE VIEW entry_texts AS
    SELECT entries.*, coalesce(lines.author, facts.subject) AS author,
        coalesce(lines.text, facts.text, notes.text) AS text,
        coalesce(lines.id, 'fact:' || facts.id, 'note:' || notes.name) AS name, lines.position
    FROM entries
    LEFT JOIN lines ON lines.seq = entries.line
    LEFT JOIN facts ON facts.id = entries.fact
    LEFT JOIN notes ON notes.id = entries.note;
CREATE VIRTUAL TABLE keywords USING fts5 (
    terms, tokenize = "porter ascii tokenchars '@#'", detail = none, columnsize = 0
);
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    entry INTEGER NOT NULL UNIQUE,
    model TEXT NOT NULL,
    vector BLOB NOT NULL  -- int8
);
CREATE TRIGGER index_new_line AFTER INSERT ON lines BEGIN {_ENTER_LINE} END;
CREATE TRIGGER index_edited_line AFTER UPDATE OF text, author ON lines BEGIN
    DELETE FROM entries WHERE line = old.seq;
    {_ENTER_LINE}
END;
-- The row that UPDATE OR REPLACE removes fires no trigger of its own.
CREATE TRIGGER index_replaced_line BEFORE UPDATE OF id ON lines WHEN new.id != old.id BEGIN
    DELETE FROM entries WHERE line = (SELECT seq FROM lines WHERE channel = new.channel AND id = new.id);
END;
CREATE TRIGGER index_deleted_line AFTER DELETE ON lines BEGIN DELETE FROM entries WHERE line = old.seq; END;
CREATE TRIGGER index_new_fact AFTER INSERT ON facts BEGIN
    INSERT INTO entries (fact, channel, time_us) VALUES (new.id, new.channel, new.time_us);
END;
CREATE TRIGGER index_deleted_fact AFTER DELETE ON facts BEGIN DELETE FROM entries WHERE fact = old.id; END;
CREATE TRIGGER index_new_note AFTER INSERT ON notes BEGIN INSERT INTO entries (note) VALUES (new.id); END;
CREATE TRIGGER index_deleted_note AFTER DELETE ON notes BEGIN DELETE FROM entries WHERE note = old.id; END;
CREATE TRIGGER index_deleted_entry AFTER DELETE ON entries BEGIN
    DELETE FROM keywords WHERE rowid = old.id;
    DELETE FROM vectors WHERE entry = old.id;
END;
"""
