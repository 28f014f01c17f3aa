-- What every worker asks several times a second. As functions they keep their plans. A plain index
-- scan marks the entries of old rows, so that the next one skips them.

CREATE FUNCTION zeitlich.timers_due(_now bigint) RETURNS TABLE (run_namespace text, run_id text) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT namespace, id FROM zeitlich.runs WHERE wake_at <= _now;
END $$;

-- It steps from one namespace to the next, so a long queue costs no more than a short one.
CREATE FUNCTION zeitlich.queued(_most bigint) RETURNS TABLE (run_namespace text, run_id text) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    _name text := (SELECT min(namespace) FROM zeitlich.runs WHERE parked = 'queued');
BEGIN
    WHILE _name IS NOT NULL LOOP
        RETURN QUERY SELECT * FROM (
            SELECT namespace, id FROM zeitlich.runs WHERE parked = 'queued' AND namespace >= _name
            ORDER BY namespace, key LIMIT _most) head WHERE namespace = _name;
        _name := (SELECT min(namespace) FROM zeitlich.runs WHERE parked = 'queued' AND namespace > _name);
    END LOOP;
END $$;

CREATE FUNCTION zeitlich.signals(_driver text)
RETURNS TABLE (run_namespace text, run_id text, is_cancelled boolean, has_unread boolean, is_followed boolean) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT namespace, id, cancel, unread, followed FROM zeitlich.runs
    WHERE driver = _driver AND ended_at IS NULL AND (cancel OR unread OR followed);
END $$;

CREATE FUNCTION zeitlich.unparked() RETURNS TABLE (run_namespace text, run_id text, its_driver text) LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN QUERY SELECT namespace, id, driver FROM zeitlich.runs WHERE ended_at IS NULL AND parent = '' AND parked IS NULL;
    RETURN QUERY SELECT namespace, id, driver FROM zeitlich.runs
    WHERE ended_at IS NULL AND (cancel OR unread OR followed) AND parked || '' IS NOT NULL
        AND (cancel OR unread AND parked || '' <> 'queued');
END $$;
