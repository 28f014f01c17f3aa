CREATE TABLE threads (
    key           INTEGER PRIMARY KEY,
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    owner         TEXT,
    writer        TEXT,
    version       INTEGER NOT NULL,
    last_sandbox  TEXT NOT NULL,
    rested_at     INTEGER NOT NULL,
    UNIQUE (namespace, id)
) STRICT;

-- A subagent's thread stays while its owner does, or a fork whose messages name it.
CREATE TABLE holds (
    holder        INTEGER NOT NULL,
    thread        INTEGER NOT NULL,
    PRIMARY KEY (holder, thread)
) STRICT, WITHOUT ROWID;
CREATE INDEX holds_by_thread ON holds (thread);

-- Apart from `threads`, since SQLite rewrites a whole row and a state can be large.
CREATE TABLE states (
    thread        INTEGER PRIMARY KEY,
    version       INTEGER NOT NULL,
    state         TEXT NOT NULL
) STRICT;

-- The history of each thread's state, oldest first.
CREATE TABLE state_changes (
    key           INTEGER PRIMARY KEY,
    thread        INTEGER NOT NULL,
    change        TEXT NOT NULL
) STRICT;
CREATE INDEX state_changes_by_thread ON state_changes (thread);

-- The key is `thread << 32 | position`: one tree to update, and a thread is one range of it.
CREATE TABLE messages (
    key           INTEGER PRIMARY KEY,
    message       TEXT NOT NULL
) STRICT;

-- What each commit rewrites. The rest of a run is in `run_texts`, and `delete.rs` lists all that is a run's.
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
    inbox_len     INTEGER NOT NULL DEFAULT 0,
    unread        INTEGER NOT NULL DEFAULT 0,
    closed        INTEGER NOT NULL DEFAULT 0,
    -- Of a root: 1 while it waits for input, 2 while it is stalled, and 3 while it is queued.
    parked        INTEGER NOT NULL DEFAULT 0,
    followed      INTEGER NOT NULL DEFAULT 0,
    spent_tokens  INTEGER NOT NULL DEFAULT 0,
    spent_millis  INTEGER NOT NULL DEFAULT 0,
    wake_at       INTEGER,
    -- Only of a session of version 1, which does not hold this itself.
    worked        INTEGER NOT NULL DEFAULT 0,
    session       TEXT NOT NULL,
    last_commit   INTEGER,
    -- Of a root: how many runs have been created below it.
    subagents     INTEGER NOT NULL DEFAULT 0,
    spent_nano_usd INTEGER NOT NULL DEFAULT 0,
    UNIQUE (namespace, id)
) STRICT;
CREATE INDEX runs_by_parent ON runs (namespace, parent);
CREATE INDEX runs_by_thread ON runs (thread);
CREATE INDEX runs_open ON runs (namespace, parent) WHERE ended = 0;
CREATE INDEX runs_unparked ON runs (key) WHERE ended = 0 AND parked = 0 AND parent IS NULL;
CREATE INDEX runs_to_resume ON runs (namespace) WHERE ended = 0 AND parent IS NULL AND (parked != 1 OR unread + cancel > 0);
CREATE INDEX runs_with_signals ON runs (driver) WHERE cancel + unread + followed > 0 AND ended = 0;
CREATE INDEX runs_queued ON runs (namespace) WHERE parked = 3;
CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;

CREATE TABLE run_texts (
    run           INTEGER PRIMARY KEY,
    input         TEXT NOT NULL,
    prompt        TEXT NOT NULL,
    answer        TEXT NOT NULL DEFAULT ''
) STRICT;

-- The snapshots of `checkpoint: every_turn`. Forked threads share them.
CREATE TABLE snapshots (
    key           INTEGER PRIMARY KEY AUTOINCREMENT,
    namespace     TEXT NOT NULL,
    run           TEXT NOT NULL,
    root          TEXT,
    record        TEXT NOT NULL
) STRICT;
CREATE INDEX snapshots_by_root ON snapshots (namespace, root);

-- Of the rows at or before a position, the newest holds. Without a snapshot the files are unknown.
CREATE TABLE checkpoints (
    key           INTEGER PRIMARY KEY,
    thread        INTEGER NOT NULL,
    position      INTEGER NOT NULL,
    snapshot      INTEGER
) STRICT;
CREATE INDEX checkpoints_by_thread ON checkpoints (thread);
CREATE INDEX checkpoints_by_snapshot ON checkpoints (snapshot) WHERE snapshot IS NOT NULL;

-- The other sandboxes and snapshots that runs have left.
CREATE TABLE kept (
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    record        TEXT NOT NULL,
    PRIMARY KEY (namespace, id)
) STRICT, WITHOUT ROWID;

-- What was sent to runs. A row without a number only keeps the id of a message that became a prompt.
CREATE TABLE inbox (
    thread        INTEGER NOT NULL,
    id            TEXT NOT NULL,
    run           INTEGER NOT NULL,
    number        INTEGER,
    entry         TEXT,
    UNIQUE (thread, id)
) STRICT;
CREATE INDEX inbox_by_run ON inbox (run, number);

-- The key is `root run << 32 | number`.
CREATE TABLE journal (
    key           INTEGER PRIMARY KEY,
    entry         TEXT NOT NULL
) STRICT;

-- Batches of events, for a few minutes, of the runs that another process follows.
CREATE TABLE events (
    key           INTEGER PRIMARY KEY AUTOINCREMENT,
    run           INTEGER NOT NULL,
    at            INTEGER NOT NULL,
    events        TEXT NOT NULL
) STRICT;
CREATE INDEX events_by_run ON events (run);

-- One row: where the file was last opened, and which file it was. That tells a copy from its original.
CREATE TABLE location (
    path          BLOB NOT NULL,
    inode         INTEGER,
    born_at       INTEGER
) STRICT;

-- In a copy: the nonces of the open runs, and the ids of what was kept, that came from the original.
CREATE TABLE inherited (
    name          TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- The time up to which each schedule has started its runs.
CREATE TABLE schedules (
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    last_tick     INTEGER NOT NULL,
    PRIMARY KEY (namespace, id)
) STRICT, WITHOUT ROWID;

-- What each namespace has spent, by days since 1970. `priced` is how many of the tokens `nano_usd` is for,
-- and `uncounted` how many replies came without a count of theirs.
CREATE TABLE spending (
    namespace     TEXT NOT NULL,
    day           INTEGER NOT NULL,
    model         TEXT NOT NULL,
    input         INTEGER NOT NULL,
    output        INTEGER NOT NULL,
    cache_write   INTEGER NOT NULL,
    cache_read    INTEGER NOT NULL,
    reasoning     INTEGER NOT NULL,
    nano_usd      INTEGER NOT NULL,
    priced        INTEGER NOT NULL,
    uncounted     INTEGER NOT NULL,
    PRIMARY KEY (namespace, day, model)
) STRICT, WITHOUT ROWID;
