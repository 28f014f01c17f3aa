-- Each change is one call, so that no frozen client holds a lock. A function that locks several
-- rows takes the root's first, then the run's, and then those of threads.

-- Sets whether this transaction waits for the disk, whatever the server's default is.
CREATE FUNCTION zeitlich.sync(waits boolean) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    IF waits = (current_setting('synchronous_commit') = 'off') THEN
        PERFORM set_config('synchronous_commit', CASE WHEN waits THEN 'on' ELSE 'off' END, true);
    END IF;
    RETURN true;
END $$;

-- Random, so that a store that has gone back in time does not give one fence to two drivers.
CREATE FUNCTION zeitlich.fence_rise() RETURNS bigint LANGUAGE sql AS $$
    SELECT 1 + (random() * 16777215)::bigint
$$;

CREATE FUNCTION zeitlich.hold(_holder bigint, _threads bigint[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    -- The update also waits for a delete, and then finds no row.
    WITH there AS (UPDATE zeitlich.threads SET edition = edition + 1 WHERE key = ANY (_threads || _holder) RETURNING key)
    INSERT INTO zeitlich.holds SELECT _holder, key FROM there
    WHERE key <> _holder AND _holder IN (SELECT key FROM there) ON CONFLICT DO NOTHING;
END $$;

-- Null if the id is taken. A random first version tells a thread from a deleted one of its id.
CREATE FUNCTION zeitlich.add_thread(_namespace text, _id text, _owner text, _writer text, _left text, _now bigint,
    _state text, _state_version bigint, _changes text[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    _key bigint;
BEGIN
    INSERT INTO zeitlich.threads (namespace, id, owner, writer, version, last_sandbox, rested_at, state, state_version)
    VALUES (_namespace, _id, _owner, _writer, (random() * 4294967295)::bigint, _left, _now, _state, _state_version)
    ON CONFLICT DO NOTHING RETURNING key INTO _key;
    IF FOUND AND _owner IS NOT NULL THEN
        PERFORM zeitlich.hold(key, ARRAY[_key]) FROM zeitlich.threads WHERE namespace = _namespace AND id = _owner;
    END IF;
    IF _key IS NOT NULL AND cardinality(_changes) > 0 THEN
        INSERT INTO zeitlich.state_changes (thread, change) SELECT _key, unnest(_changes);
    END IF;
    RETURN _key;
END $$;

CREATE FUNCTION zeitlich.import_thread(_namespace text, _id text, _left text, _now bigint, _state text,
    _names text[], _messages text[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    _key bigint := zeitlich.add_thread(_namespace, _id, NULL, NULL, _left, _now, _state, (_state IS NOT NULL)::integer, NULL);
BEGIN
    PERFORM zeitlich.sync(true);
    INSERT INTO zeitlich.messages SELECT _key, number - 1, names, message
    FROM unnest(_names, _messages) WITH ORDINALITY m (names, message, number) WHERE _key IS NOT NULL;
    RETURN _key IS NOT NULL;
END $$;

-- Gives a fork the first messages of its source, and has it hold the threads that they name.
CREATE FUNCTION zeitlich.copy_messages(_namespace text, _source bigint, _copy bigint, _length bigint,
    _with_checkpoints boolean) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO zeitlich.messages SELECT _copy, position, names, message FROM zeitlich.messages
    WHERE thread = _source AND position < _length;
    PERFORM zeitlich.hold(_copy, ARRAY(
        SELECT t.key FROM zeitlich.messages m JOIN zeitlich.threads t ON t.namespace = _namespace AND t.id = m.names
        WHERE m.thread = _copy AND t.owner IS NOT NULL));
    IF _with_checkpoints THEN
        INSERT INTO zeitlich.checkpoints (thread, position, snapshot)
        SELECT _copy, position, snapshot FROM zeitlich.checkpoints
        WHERE thread = _source AND position <= _length ORDER BY key;
    END IF;
END $$;

CREATE FUNCTION zeitlich.cut(_thread bigint, _length bigint, _change text) RETURNS void LANGUAGE sql AS $$
    DELETE FROM zeitlich.messages WHERE thread = _thread AND position >= _length;
    DELETE FROM zeitlich.checkpoints WHERE thread = _thread AND position > _length;
    INSERT INTO zeitlich.state_changes (thread, change) VALUES (_thread, _change);
$$;

CREATE FUNCTION zeitlich.truncate_thread(_namespace text, _id text, _version bigint, _length bigint, _change text)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    _key bigint;
BEGIN
    PERFORM zeitlich.sync(true);
    UPDATE zeitlich.threads SET version = version + 1
    WHERE namespace = _namespace AND id = _id AND version = _version RETURNING key INTO _key;
    IF _key IS NOT NULL THEN
        PERFORM zeitlich.cut(_key, _length, _change);
        UPDATE zeitlich.runs SET cut_at = least(cut_at, _length) WHERE thread = _key;
    END IF;
    RETURN _key IS NOT NULL;
END $$;

CREATE FUNCTION zeitlich.repair_state(_namespace text, _id text, _version bigint, _state_version bigint,
    _runs text[], _fences bigint[], _state text, _change text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM zeitlich.sync(true);
    PERFORM FROM zeitlich.runs WHERE namespace = _namespace AND id = ANY (_runs) ORDER BY parent <> '' FOR NO KEY UPDATE;
    IF EXISTS (
        SELECT FROM unnest(_runs, _fences) held (id, fence) WHERE NOT EXISTS (
            SELECT FROM zeitlich.runs r WHERE r.namespace = _namespace AND r.id = held.id AND r.fence = held.fence)
    ) THEN
        RETURN false;
    END IF;
    WITH repaired AS (
        UPDATE zeitlich.threads SET state = _state, state_version = state_version + 1
        WHERE namespace = _namespace AND id = _id AND version = _version AND state_version = _state_version
        RETURNING key)
    INSERT INTO zeitlich.state_changes (thread, change) SELECT key, _change FROM repaired;
    RETURN FOUND;
END $$;

-- Deletes runs with all runs below them.
CREATE FUNCTION zeitlich.delete_trees(_namespace text, _keys bigint[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    _ids text[];
BEGIN
    WHILE cardinality(_keys) > 0 LOOP
        UPDATE zeitlich.store SET last_deleted = top FROM (SELECT max(key) FROM unnest(_keys) key) deleted (top)
        WHERE last_deleted < top;
        WITH gone AS (DELETE FROM zeitlich.runs WHERE key = ANY (_keys) RETURNING id)
        SELECT array_agg(id) INTO _ids FROM gone;
        DELETE FROM zeitlich.events WHERE run = ANY (_keys);
        DELETE FROM zeitlich.inbox WHERE run = ANY (_keys);
        DELETE FROM zeitlich.journal WHERE run = ANY (_keys);
        DELETE FROM zeitlich.run_texts WHERE run = ANY (_keys);
        DELETE FROM zeitlich.step_locks WHERE run = ANY (_keys);
        -- Checkpoints belong to threads, and a later run of the same id must not list them.
        UPDATE zeitlich.snapshots SET root = NULL WHERE namespace = _namespace AND root = ANY (_ids);
        _keys := ARRAY(SELECT key FROM zeitlich.runs WHERE namespace = _namespace AND parent = ANY (_ids));
    END LOOP;
END $$;

-- Deletes the first `_count` of the threads, if all are as they were read.
CREATE FUNCTION zeitlich.delete_threads(_namespace text, _ids text[], _versions bigint[], _editions bigint[], _count bigint)
RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    _keys bigint[];
BEGIN
    PERFORM zeitlich.sync(true);
    PERFORM FROM zeitlich.threads WHERE namespace = _namespace AND id = ANY (_ids) ORDER BY key FOR UPDATE;
    _keys := ARRAY(
        SELECT t.key FROM unnest(_ids, _versions, _editions) WITH ORDINALITY read (id, version, edition, number)
        JOIN zeitlich.threads t
            ON t.namespace = _namespace AND t.id = read.id AND t.version = read.version AND t.edition = read.edition
        ORDER BY number);
    IF cardinality(_keys) < cardinality(_ids) THEN
        RETURN false;
    END IF;
    _keys := _keys[:_count];
    PERFORM zeitlich.delete_trees(_namespace, ARRAY(SELECT key FROM zeitlich.runs WHERE thread = ANY (_keys)));
    DELETE FROM zeitlich.messages WHERE thread = ANY (_keys);
    DELETE FROM zeitlich.checkpoints WHERE thread = ANY (_keys);
    DELETE FROM zeitlich.state_changes WHERE thread = ANY (_keys);
    DELETE FROM zeitlich.threads WHERE key = ANY (_keys);
    WITH gone AS (DELETE FROM zeitlich.holds WHERE holder = ANY (_keys) OR thread = ANY (_keys) RETURNING *)
    UPDATE zeitlich.threads SET edition = edition + 1 WHERE key = ANY (ARRAY(SELECT holder FROM gone UNION SELECT thread FROM gone));
    RETURN true;
END $$;
