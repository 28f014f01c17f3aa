-- From format 1 to format 2.

DROP INDEX runs_working;
DROP INDEX runs_to_resume;
DROP INDEX runs_to_attend;
DROP INDEX runs_by_deadline;
DROP INDEX letters_by_run;

ALTER TABLE threads RENAME COLUMN leftover TO last_sandbox;
ALTER TABLE letters RENAME COLUMN letter TO entry;
ALTER TABLE letters RENAME TO inbox;
ALTER TABLE runs RENAME COLUMN posted TO inbox_len;
ALTER TABLE runs RENAME COLUMN watched TO followed;
ALTER TABLE runs RENAME COLUMN waits TO parked;
ALTER TABLE runs RENAME COLUMN deadline TO wake_at;
ALTER TABLE runs ADD COLUMN last_commit INTEGER;
ALTER TABLE runs ADD COLUMN subagents INTEGER NOT NULL DEFAULT 0;
ALTER TABLE runs ADD COLUMN spent_nano_usd INTEGER NOT NULL DEFAULT 0;

CREATE TABLE state_changes (
    key           INTEGER PRIMARY KEY,
    thread        INTEGER NOT NULL,
    change        TEXT NOT NULL
) STRICT;
CREATE INDEX state_changes_by_thread ON state_changes (thread);

-- Format 1 marked a parked root by giving it a deadline, which was 30 years away if it had none.
UPDATE runs SET parked = 0 WHERE parked AND wake_at IS NULL;
UPDATE runs SET parked = 2 WHERE NOT parked AND wake_at IS NOT NULL;
UPDATE runs SET wake_at = NULL WHERE parked = 1 AND wake_at - started_at >= 30 * 365 * 86400000;

CREATE INDEX runs_unparked ON runs (key) WHERE ended = 0 AND parked = 0 AND parent IS NULL;
CREATE INDEX runs_to_resume ON runs (namespace) WHERE ended = 0 AND parent IS NULL AND (parked != 1 OR unread + cancel > 0);
CREATE INDEX runs_with_signals ON runs (driver) WHERE cancel + unread + followed > 0 AND ended = 0;
CREATE INDEX runs_queued ON runs (namespace) WHERE parked = 3;
CREATE INDEX runs_by_wake ON runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX inbox_by_run ON inbox (run, number);
CREATE INDEX events_by_run ON events (run);

CREATE TABLE location (
    path          BLOB NOT NULL,
    inode         INTEGER,
    born_at       INTEGER
) STRICT;

CREATE TABLE inherited (
    name          TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

CREATE TABLE schedules (
    namespace     TEXT NOT NULL,
    id            TEXT NOT NULL,
    last_tick     INTEGER NOT NULL,
    PRIMARY KEY (namespace, id)
) STRICT, WITHOUT ROWID;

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
