-- Adds :count runs with their threads. Each tenth copies a run that waits, and the others one that has ended.
CREATE TEMPORARY TABLE models AS
SELECT DISTINCT ON (ended_at IS NULL) ended_at IS NULL AS waits, * FROM runs JOIN run_texts ON run = key;

CREATE TEMPORARY VIEW copies AS
SELECT -number AS new_key, md5(number::text) AS new_id, models.*
FROM generate_series(:count, 1, -1) number JOIN models ON waits = (number % 10 = 0);

INSERT INTO threads (key, namespace, id, writer, version, last_sandbox, rested_at)
SELECT new_key, t.namespace, new_id, CASE WHEN waits THEN new_id END, version, last_sandbox, rested_at
FROM copies JOIN threads t ON t.key = thread;

INSERT INTO runs (key, namespace, id, parent, root, thread, started_at, ended_at, fence, closed, parked, wake_at, session)
SELECT new_key, namespace, new_id, parent, new_id, new_key, started_at, ended_at, fence, closed, parked, wake_at, session
FROM copies;

INSERT INTO run_texts SELECT new_key, creation, input, prompt, files, answer FROM copies;

VACUUM ANALYZE;
CHECKPOINT;
