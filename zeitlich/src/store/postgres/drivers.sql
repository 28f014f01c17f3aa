-- Leases, take-overs, and what a failover means for them.

-- 0 on a service that hides its log.
CREATE FUNCTION zeitlich.timeline() RETURNS integer LANGUAGE plpgsql AS $$
BEGIN
    RETURN ('x' || left(pg_walfile_name(pg_current_wal_insert_lsn()), 8))::bit(32)::integer;
EXCEPTION WHEN insufficient_privilege OR feature_not_supported OR object_not_in_prerequisite_state THEN
    RETURN 0;
END $$;

-- Nobody can renew a lease while the server is down, so each gets a new one when it starts.
CREATE FUNCTION zeitlich.is_alive(driver zeitlich.drivers) RETURNS boolean LANGUAGE sql STABLE AS $$
    SELECT NOT driver.has_left AND greatest(driver.lease_end, pg_postmaster_start_time() + driver.lease) > now()
$$;

-- Gives the timeline. The first to see a new one renews the leases that held on the old one.
CREATE FUNCTION zeitlich.note_timeline() RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    current integer := zeitlich.timeline();
BEGIN
    UPDATE zeitlich.store SET timeline = current, timeline_from = now() WHERE timeline IS DISTINCT FROM current;
    IF FOUND THEN
        UPDATE zeitlich.drivers SET lease_end = now() + lease
        WHERE NOT has_left AND lease_end > (SELECT max(lease_end - lease) FROM zeitlich.drivers);
    END IF;
    RETURN current;
END $$;

-- After a failover, no run begins until each live driver has looked for its commits. One that has
-- died first may have worked on any run that was ready for a driver.
CREATE FUNCTION zeitlich.awaits_drivers() RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    current integer := zeitlich.note_timeline();
    is_any_alive boolean := (
        SELECT bool_or(zeitlich.is_alive(d)) FROM zeitlich.drivers d WHERE timeline <> current AND NOT has_left);
BEGIN
    IF NOT is_any_alive THEN
        WITH dead AS (
            UPDATE zeitlich.drivers d SET timeline = current
            WHERE timeline <> current AND NOT has_left AND NOT zeitlich.is_alive(d) RETURNING *)
        UPDATE zeitlich.runs r SET loss = 'possible' FROM zeitlich.store s
        WHERE EXISTS (SELECT FROM dead WHERE lease_end > s.timeline_from AND NOT is_replicated)
            AND ended_at IS NULL AND parent = '' AND loss IS NULL
            AND (parked IS NULL OR parked = 'queued' OR unread OR wake_at <= extract(epoch FROM s.timeline_from) * 1000)
            AND NOT EXISTS (SELECT FROM zeitlich.drivers d WHERE d.id = r.driver AND zeitlich.is_alive(d));
    END IF;
    RETURN is_any_alive IS TRUE;
END $$;

-- Gives the schema to an engine, unless the other has open runs.
CREATE FUNCTION zeitlich.claim(_engine text) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    _lock integer := 'zeitlich.store'::regclass::oid::integer;
BEGIN
    IF EXISTS (SELECT FROM zeitlich.store WHERE only_row AND engine = _engine) THEN
        PERFORM pg_advisory_xact_lock_shared(_lock, 0);
    ELSE
        PERFORM pg_advisory_xact_lock(_lock, 0);
        UPDATE zeitlich.store SET engine = _engine
        WHERE only_row AND NOT EXISTS (SELECT FROM zeitlich.runs WHERE ended_at IS NULL);
    END IF;
    RETURN EXISTS (SELECT FROM zeitlich.store WHERE only_row AND engine = _engine);
END $$;

-- Renews a lease, and gives the timeline. `_checked` is the one on which the driver has its commits.
CREATE FUNCTION zeitlich.renew_lease(_id text, _machine text, _millis bigint, _checked integer, _report text)
RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    current integer := zeitlich.note_timeline();
    _lease interval := _millis * interval '1 millisecond';
    _is_replicated boolean := current_setting('synchronous_standby_names') <> ''
        AND current_setting('synchronous_commit') <> 'local';
BEGIN
    PERFORM zeitlich.sync(false);
    INSERT INTO zeitlich.drivers AS d
    VALUES (_id, _machine, _lease, now() + _lease, false, coalesce(_checked, current), _is_replicated, _report)
    ON CONFLICT (id) DO UPDATE
    SET lease_end = excluded.lease_end, timeline = excluded.timeline, report = excluded.report,
        is_replicated = CASE WHEN excluded.timeline = current THEN excluded.is_replicated ELSE d.is_replicated END;
    RETURN current;
END $$;

-- Ends the rights of a tree's driver, and queues its root for one that will end it.
CREATE FUNCTION zeitlich.mark_loss(_namespace text, _root text) RETURNS void LANGUAGE sql AS $$
    UPDATE zeitlich.runs
    SET loss = 'certain', fence = fence + zeitlich.fence_rise(), driver = NULL, parked = 'queued', wake_at = NULL
    WHERE namespace = _namespace AND id = _root AND ended_at IS NULL AND loss IS DISTINCT FROM 'certain'
$$;

-- Compares runs with how many commits a driver knows them to have.
CREATE FUNCTION zeitlich.check_commits(_namespaces text[], _ids text[], _roots text[], _keys bigint[], _commits bigint[])
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    lost record;
BEGIN
    FOR lost IN
        SELECT known.*, r.key IS NULL AS is_missing
        FROM unnest(_namespaces, _ids, _roots, _keys, _commits) known (namespace, id, root, key, commits)
        LEFT JOIN zeitlich.runs r ON r.namespace = known.namespace AND r.id = known.id
        WHERE r.key IS NULL AND known.key > (SELECT last_deleted FROM zeitlich.store) OR r.key = known.key AND r.commits < known.commits
        ORDER BY known.namespace, known.root
    LOOP
        PERFORM zeitlich.mark_loss(lost.namespace, lost.root);
        IF lost.is_missing AND lost.id = lost.root THEN
            INSERT INTO zeitlich.lost_runs VALUES (lost.namespace, lost.id) ON CONFLICT DO NOTHING;
        END IF;
    END LOOP;
END $$;

-- `answer` is `taken`, `late`, `full`, `wait` or `engine`.
CREATE FUNCTION zeitlich.take_over(_namespace text, _id text, _fence bigint, _driver text, _most bigint,
    OUT answer text, OUT new_fence bigint, OUT found_loss text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM zeitlich.sync(true);
    IF EXISTS (SELECT FROM zeitlich.store WHERE engine <> 'embedded') THEN
        answer := 'engine';
        RETURN;
    ELSIF zeitlich.awaits_drivers() THEN
        answer := 'wait';
        RETURN;
    END IF;
    IF _most IS NOT NULL THEN
        PERFORM pg_advisory_xact_lock('zeitlich.runs'::regclass::oid::integer, hashtext(_namespace));
        IF _most <= (
            SELECT count(*) FROM zeitlich.runs r JOIN zeitlich.drivers d ON d.id = r.driver
            WHERE r.namespace = _namespace AND r.ended_at IS NULL AND r.parent = '' AND r.parked IS NULL
                AND r.id <> _id AND zeitlich.is_alive(d)
        ) AND EXISTS (SELECT FROM zeitlich.runs WHERE namespace = _namespace AND id = _id AND fence = _fence) THEN
            answer := 'full';
            RETURN;
        END IF;
    END IF;
    UPDATE zeitlich.runs SET driver = _driver, fence = fence + zeitlich.fence_rise(), parked = NULL
    WHERE namespace = _namespace AND id = _id AND fence = _fence AND ended_at IS NULL
    RETURNING fence, loss INTO new_fence, found_loss;
    answer := CASE WHEN FOUND THEN 'taken' ELSE 'late' END;
END $$;
