-- The schema of format 1, as it was released. This file never changes.

CREATE TABLE threads (
    key           INTEGER PRIMARY KEY,
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    owner         TEXT,
    writer        TEXT,
    version       INTEGER NOT NULL,
    leftover      TEXT NOT NULL,
    rested_at     INTEGER NOT NULL,
    UNIQUE (namespace, id)
) STRICT;

CREATE TABLE holds (
    holder        INTEGER NOT NULL,
    thread        INTEGER NOT NULL,
    PRIMARY KEY (holder, thread)
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_thread ON holds (thread);

CREATE TABLE states (
    thread        INTEGER PRIMARY KEY,
    version       INTEGER NOT NULL,
    state         TEXT NOT NULL
) STRICT;

CREATE TABLE messages (
    key           INTEGER PRIMARY KEY,
    message       TEXT NOT NULL
) STRICT;

CREATE TABLE runs (
    key           INTEGER PRIMARY KEY,
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    parent        TEXT,
    root          TEXT NOT NULL,
    thread        INTEGER NOT NULL,
    started_at    INTEGER NOT NULL,
    ended         INTEGER NOT NULL DEFAULT 0,
    ended_at      INTEGER,
    cut_at        INTEGER,
    driver        TEXT,
    fence         INTEGER NOT NULL,
    cancel        INTEGER NOT NULL DEFAULT 0,
    posted        INTEGER NOT NULL DEFAULT 0,
    unread        INTEGER NOT NULL DEFAULT 0,
    closed        INTEGER NOT NULL DEFAULT 0,
    waits         INTEGER NOT NULL DEFAULT 0,
    watched       INTEGER NOT NULL DEFAULT 0,
    spent_tokens  INTEGER NOT NULL DEFAULT 0,
    spent_millis  INTEGER NOT NULL DEFAULT 0,
    deadline      INTEGER,
    worked        INTEGER NOT NULL DEFAULT 0,
    session       TEXT NOT NULL,
    UNIQUE (namespace, id)
) STRICT;
CREATE INDEX runs_by_parent ON runs (namespace, parent);
CREATE INDEX runs_by_thread ON runs (thread);
CREATE INDEX runs_open ON runs (namespace, parent) WHERE ended = 0;
CREATE INDEX runs_working ON runs (key) WHERE ended = 0 AND deadline IS NULL AND parent IS NULL;
CREATE INDEX runs_to_resume ON runs (namespace) WHERE ended = 0 AND parent IS NULL AND waits <= unread + cancel;
CREATE INDEX runs_to_attend ON runs (driver) WHERE cancel + unread + watched > 0 AND ended = 0;
CREATE INDEX runs_by_deadline ON runs (deadline) WHERE deadline IS NOT NULL;

CREATE TABLE run_texts (
    run           INTEGER PRIMARY KEY,
    input         TEXT NOT NULL,
    prompt        TEXT NOT NULL,
    answer        TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE TABLE snapshots (
    key           INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace     TEXT NOT NULL,
    run           TEXT NOT NULL,
    root          TEXT,
    record        TEXT NOT NULL
) STRICT;
CREATE INDEX snapshots_by_root ON snapshots (namespace, root);

CREATE TABLE checkpoints (
    key           INTEGER PRIMARY KEY,
    thread        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    snapshot      INTEGER
) STRICT;
CREATE INDEX checkpoints_by_thread ON checkpoints (thread);
CREATE INDEX checkpoints_by_snapshot ON checkpoints (snapshot) WHERE snapshot IS NOT NULL;

CREATE TABLE kept (
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    record        TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE letters (
    thread        INTEGER NOT NULL,
    id            TEXT NOT NULL,
    run           INTEGER NOT NULL,
    number        INTEGER,
    letter        TEXT,
    UNIQUE (thread, id)
) STRICT;
CREATE INDEX letters_by_run ON letters (run, number);

CREATE TABLE journal (
    key           INTEGER PRIMARY KEY,
    entry         TEXT NOT NULL
) STRICT;

CREATE TABLE events (
    key           INTEGER PRIMARY KEY AUTOINCREMENT,
    run           INTEGER NOT NULL,
    at            INTEGER NOT NULL,
    events        TEXT NOT NULL
) STRICT;

PRAGMA user_version = 1;
PRAGMA application_id = 0x7a656974;
