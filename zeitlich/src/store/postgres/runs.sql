-- The plans of these are kept, and one that was made for a nearly empty table must not scan it once
-- it has grown. Hence their settings.

-- `answer` is `created`, `declined`, `wait`, `lost` or `engine`. `_source` is the thread to fork.
CREATE FUNCTION zeitlich.create_run(_engine text, _namespace text, _id text, _parent text, _root text,
    _started_at bigint, _driver text, _fence bigint, _is_queued boolean, _session text,
    _creation text, _input text, _prompt text, _files text,
    _fenced text, _fenced_at bigint, _inbox_key text, _most_subagents bigint,
    _thread_id text, _owner text, _version bigint, _source text, _length bigint, _left text, _now bigint,
    _state text, _state_version bigint, _changes text[], _with_checkpoints boolean,
    OUT answer text, OUT run_key bigint)
LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    _thread bigint;
    _source_key bigint;
    _subagents bigint;
    _first_creation text;
BEGIN
    PERFORM zeitlich.sync(true);
    answer := 'declined';
    IF _parent <> '' THEN
        SELECT subagents INTO _subagents FROM zeitlich.runs WHERE namespace = _namespace AND id = _root FOR NO KEY UPDATE;
    ELSIF NOT zeitlich.claim(_engine) THEN
        answer := 'engine';
    ELSIF _engine = 'embedded' AND zeitlich.awaits_drivers() THEN
        answer := 'wait';
    ELSIF EXISTS (SELECT FROM zeitlich.lost_runs WHERE namespace = _namespace AND id = _id) THEN
        answer := 'lost';
    END IF;
    IF answer <> 'declined' THEN
        RETURN;
    END IF;

    -- Two who want one id take turns, so that the second changes nothing.
    PERFORM pg_advisory_xact_lock('zeitlich.run_texts'::regclass::oid::integer, hashtext(_namespace || _id));
    SELECT key, creation INTO run_key, _first_creation FROM zeitlich.runs JOIN zeitlich.run_texts ON run = key
    WHERE namespace = _namespace AND id = _id;
    IF FOUND THEN
        answer := CASE WHEN _first_creation = _creation THEN 'created' ELSE answer END;
        RETURN;
    END IF;
    IF _subagents >= _most_subagents THEN
        RETURN;
    END IF;
    IF _fenced IS NOT NULL THEN
        PERFORM FROM zeitlich.runs WHERE namespace = _namespace AND id = _fenced AND fence = _fenced_at FOR NO KEY UPDATE;
        IF NOT FOUND THEN
            RETURN;
        END IF;
    END IF;

    IF _source IS NOT NULL THEN
        SELECT key INTO _source_key FROM zeitlich.threads
        WHERE namespace = _namespace AND id = _source AND version = _version FOR NO KEY UPDATE;
        IF FOUND THEN
            _thread := zeitlich.add_thread(_namespace, _thread_id, _owner, _id, _left, _now, _state, _state_version, _changes);
        END IF;
        IF _thread IS NOT NULL THEN
            PERFORM zeitlich.copy_messages(_namespace, _source_key, _thread, _length, _with_checkpoints);
        END IF;
    ELSIF _version IS NOT NULL THEN
        UPDATE zeitlich.threads t SET writer = _id, version = version + 1
        WHERE namespace = _namespace AND id = _thread_id AND version = _version
            AND NOT EXISTS (SELECT FROM zeitlich.inbox i WHERE i.thread = t.key AND i.id = _inbox_key)
        RETURNING key INTO _thread;
    ELSE
        _thread := zeitlich.add_thread(_namespace, _thread_id, _owner, _id, _left, _now, NULL, 0, NULL);
    END IF;
    IF _thread IS NULL THEN
        RETURN;
    END IF;

    INSERT INTO zeitlich.runs (namespace, id, parent, root, thread, started_at, driver, fence, parked, session)
    VALUES (_namespace, _id, _parent, _root, _thread, _started_at, _driver, _fence,
            CASE WHEN _is_queued THEN 'queued' END, _session)
    RETURNING key INTO run_key;
    INSERT INTO zeitlich.run_texts VALUES (run_key, _creation, _input, _prompt, _files);
    IF _inbox_key IS NOT NULL THEN
        INSERT INTO zeitlich.inbox VALUES (_thread, _inbox_key, run_key);
    END IF;
    IF _parent <> '' THEN
        UPDATE zeitlich.runs SET subagents = subagents + 1 WHERE namespace = _namespace AND id = _root;
    END IF;
    answer := 'created';
END $$;

CREATE FUNCTION zeitlich.bill(_namespace text, _day bigint, _model text, _part bigint, n bigint[])
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO zeitlich.spending AS s VALUES (_namespace, _day, _model, _part, n[1], n[2], n[3], n[4], n[5], n[6], n[7], n[8])
    ON CONFLICT (namespace, day, model, part) DO UPDATE
    SET input = s.input + n[1], output = s.output + n[2], cache_write = s.cache_write + n[3], cache_read = s.cache_read + n[4],
        reasoning = s.reasoning + n[5], nano_usd = s.nano_usd + n[6], priced = s.priced + n[7], uncounted = s.uncounted + n[8];
END $$;

-- One write of a commit. What `_name`, `_number` and `_body` are depends on its kind.
CREATE FUNCTION zeitlich.write(run zeitlich.runs, _kind text, _name text, _number bigint, _body text)
RETURNS void LANGUAGE plpgsql AS $$
#variable_conflict use_variable
DECLARE
    _snapshot bigint;
    _counts bigint[];
BEGIN
    CASE _kind
    WHEN 'state' THEN
        UPDATE zeitlich.threads SET state = _body, state_version = state_version + 1 WHERE key = run.thread;
    WHEN 'state_change' THEN
        INSERT INTO zeitlich.state_changes (thread, change) VALUES (run.thread, _body);
    WHEN 'truncate' THEN
        PERFORM zeitlich.cut(run.thread, _number, _body);
    WHEN 'spend' THEN
        _counts := _body::bigint[];
        UPDATE zeitlich.runs
        SET spent_tokens = spent_tokens + _counts[1], spent_millis = spent_millis + _counts[2], spent_nano_usd = spent_nano_usd + _counts[3]
        WHERE namespace = run.namespace AND id = _name;
    WHEN 'bill' THEN
        PERFORM zeitlich.bill(run.namespace, _number, _name, run.key & 63, _body::bigint[]);
    WHEN 'forget_prompt' THEN
        UPDATE zeitlich.run_texts t SET prompt = NULL, files = NULL WHERE t.run = run.key;
    WHEN 'checkpoint' THEN
        IF _body IS NOT NULL THEN
            INSERT INTO zeitlich.snapshots (namespace, run, root, record)
            VALUES (run.namespace, run.id, run.root, _body) RETURNING key INTO _snapshot;
        END IF;
        INSERT INTO zeitlich.checkpoints (thread, position, snapshot) VALUES (run.thread, _number, _snapshot);
    WHEN 'keep' THEN
        INSERT INTO zeitlich.kept VALUES (run.namespace, _name, _body)
        ON CONFLICT (namespace, id) DO UPDATE SET record = _body;
    WHEN 'unkeep' THEN
        DELETE FROM zeitlich.kept WHERE namespace = run.namespace AND id = _name;
    WHEN 'end' THEN
        UPDATE zeitlich.runs SET ended_at = _number, driver = NULL WHERE key = run.key;
        UPDATE zeitlich.run_texts t SET answer = _body WHERE t.run = run.key;
        UPDATE zeitlich.threads
        SET writer = NULL, version = version + 1, rested_at = _number, last_sandbox = coalesce(_name, last_sandbox)
        WHERE key = run.thread;
    END CASE;
END $$;

-- Gives the run's key and its number of commits, if it has this one. Otherwise it gives -1 if it
-- declines, -2 if the run is missing, and -3 if the run lacks only the sender's commit that did not
-- wait for the disk. A row would cost more than this array. The sender knows the run `_known_key` to
-- have `_known` commits, of which `_synced` were on the disk.
CREATE FUNCTION zeitlich.commit(_namespace text, _id text, _root text, _commit bigint,
    _fenced text, _fence bigint, _rise bigint, _sync boolean, _sender bigint, _request bigint,
    _known_key bigint, _known bigint, _synced bigint,
    _session text, _inbox_read bigint, _is_replay boolean, _closes boolean, _parked text, _wake_at bigint,
    _entry_count bigint, _entries text, _kinds text[], _names text[], _numbers bigint[], _bodies text[])
RETURNS bigint[] LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r zeitlich.runs;
    top zeitlich.runs;
    held bigint;
BEGIN
    SELECT * INTO top FROM zeitlich.runs WHERE namespace = _namespace AND id = _root FOR NO KEY UPDATE;
    IF _id = _root THEN
        r := top;
    ELSE
        SELECT * INTO r FROM zeitlich.runs WHERE namespace = _namespace AND id = _id FOR NO KEY UPDATE;
    END IF;
    IF r.key IS NULL OR top.key IS NULL THEN
        RETURN '{-2}';
    END IF;
    _sync := zeitlich.sync(_sync);
    held := CASE _fenced WHEN _id THEN r.fence WHEN _root THEN top.fence END;

    IF r.last_commit = _commit THEN
        IF held = _fence + _rise THEN
            -- A write, so that the repeat too waits for the disk and for a replica.
            UPDATE zeitlich.runs SET request = greatest(request, _request) WHERE key = r.key;
            RETURN ARRAY[r.key, r.commits];
        END IF;
        RETURN '{-1}';
    END IF;
    IF r.key = _known_key AND r.commits < _synced AND top.loss IS DISTINCT FROM 'certain' THEN
        PERFORM zeitlich.mark_loss(_namespace, _root);
        RETURN '{-1}';
    END IF;
    -- A request that was given up on may arrive after later ones.
    IF r.ended_at IS NOT NULL OR held IS DISTINCT FROM _fence OR r.sender = _sender AND r.request > _request THEN
        RETURN '{-1}';
    END IF;
    IF r.key = _known_key AND r.commits = _synced AND _known > _synced THEN
        RETURN '{-3}';
    END IF;
    IF r.inbox_len <> _inbox_read AND NOT _is_replay THEN
        RETURN '{-1}';
    END IF;

    UPDATE zeitlich.runs
    SET session = _session, commits = commits + 1, last_commit = _commit, sender = _sender, request = _request,
        closed = _closes, unread = inbox_len > _inbox_read, parked = _parked, wake_at = _wake_at,
        driver = CASE WHEN _parked IS NULL THEN driver END, followed = followed AND _parked IS NULL,
        loss = nullif(loss, 'possible'),
        fence = fence + CASE WHEN _fenced = _id THEN _rise ELSE 0 END,
        journal_len = journal_len + CASE WHEN _id = _root THEN _entry_count ELSE 0 END
    WHERE key = r.key;
    IF _id <> _root AND (_entry_count > 0 OR _fenced = _root AND _rise > 0) THEN
        UPDATE zeitlich.runs
        SET journal_len = journal_len + _entry_count, fence = fence + CASE WHEN _fenced = _root THEN _rise ELSE 0 END
        WHERE key = top.key;
    END IF;
    IF _entry_count > 0 THEN
        INSERT INTO zeitlich.journal VALUES (top.key, top.journal_len + _entry_count, _entries);
    END IF;
    FOR i IN 1..cardinality(_kinds) LOOP
        IF _kinds[i] = 'message' THEN
            INSERT INTO zeitlich.messages VALUES (r.thread, _numbers[i], _names[i], _bodies[i]) ON CONFLICT DO NOTHING;
        ELSE
            PERFORM zeitlich.write(r, _kinds[i], _names[i], _numbers[i], _bodies[i]);
        END IF;
    END LOOP;
    RETURN ARRAY[r.key, r.commits + 1];
END $$;

-- Gives `accepted`, `repeated` or `closed`.
CREATE FUNCTION zeitlich.enqueue(_namespace text, _id text, _key text, _entry text)
RETURNS text LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    r zeitlich.runs;
BEGIN
    PERFORM zeitlich.sync(true);
    SELECT * INTO r FROM zeitlich.runs WHERE namespace = _namespace AND id = _id FOR NO KEY UPDATE;
    IF EXISTS (SELECT FROM zeitlich.inbox WHERE thread = r.thread AND id = _key) THEN
        RETURN 'repeated';
    ELSIF r.key IS NULL OR r.closed OR r.ended_at IS NOT NULL THEN
        RETURN 'closed';
    END IF;
    INSERT INTO zeitlich.inbox VALUES (r.thread, _key, r.key, r.inbox_len, _entry);
    UPDATE zeitlich.runs SET inbox_len = inbox_len + 1, unread = true WHERE key = r.key;
    RETURN 'accepted';
END $$;

-- With `_attempt`, only while that has the lock on `_step` of the run `_locked`.
CREATE FUNCTION zeitlich.publish(_namespace text, _root text, _events text, _locked text, _step bigint, _attempt bigint)
RETURNS void LANGUAGE plpgsql SET enable_seqscan = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    _run bigint := (SELECT key FROM zeitlich.runs WHERE namespace = _namespace AND id = _root);
BEGIN
    PERFORM zeitlich.sync(false);
    IF _run IS NULL OR _attempt IS NOT NULL AND NOT EXISTS (
        SELECT FROM zeitlich.runs JOIN zeitlich.step_locks ON run = key
        WHERE namespace = _namespace AND id = _locked AND step = _step AND attempt = _attempt AND held_until > now()
    ) THEN
        RETURN;
    END IF;
    -- So that the batches of a run are committed in the order of their keys.
    PERFORM pg_advisory_xact_lock('zeitlich.events'::regclass::oid::integer, hashint8(_run));
    INSERT INTO zeitlich.events (run, events) VALUES (_run, _events);
    DELETE FROM zeitlich.events WHERE key = ANY (ARRAY(
        SELECT key FROM zeitlich.events
        WHERE key = ANY (ARRAY(SELECT key FROM zeitlich.events ORDER BY key LIMIT 4)) AND at < now() - interval '10 minutes'
        FOR UPDATE SKIP LOCKED));
END $$;
