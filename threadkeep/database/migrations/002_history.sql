-- Finding threads, forks and edits, and the database's encryption key.

ALTER TABLE threadkeep_threads
    ADD COLUMN options  jsonb NOT NULL DEFAULT '{}',  -- added to the options of each of its runs
    ADD COLUMN parked   jsonb,                        -- of a forked or adopted thread: the run that a resume starts
    ADD COLUMN standing text;                         -- see below
CREATE INDEX threadkeep_threads_graph ON threadkeep_threads (graph, updated_at, id);
CREATE INDEX threadkeep_threads_created ON threadkeep_threads (created_at, id);
CREATE INDEX threadkeep_threads_prefix ON threadkeep_threads (id text_pattern_ops);
CREATE INDEX threadkeep_threads_standing ON threadkeep_threads (standing, updated_at, id) WHERE standing IS NOT NULL;

-- LangGraph's indexes on `thread_id` repeat the start of its primary keys. Postgres prefers them for a thread that it
-- takes for short, and then reads the whole thread to find each row of it. If the tables are in use, this gives
-- way before it could hold anyone up for long, or deadlock with them.
DO $drop$ DECLARE
    patience text := current_setting('lock_timeout');
BEGIN
    SET LOCAL lock_timeout = '200ms';
    EXECUTE format('DROP INDEX IF EXISTS %1$I.checkpoint_blobs_thread_id_idx, %1$I.checkpoints_thread_id_idx, '
        '%1$I.checkpoint_writes_thread_id_idx', current_schema());
    PERFORM set_config('lock_timeout', patience, true);
EXCEPTION WHEN insufficient_privilege OR lock_not_available THEN
    RAISE NOTICE 'LangGraph''s tables are in use or another role''s, and keep their indexes on thread_id';
END $drop$;

-- `standing` is the status that the thread has whenever none of its runs is running, unless that is "succeeded".
-- It lets a listing by status use an index, at no cost to a run that just starts and succeeds.
CREATE FUNCTION threadkeep_note_standing() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    found_status text := nullif(coalesce(
        (SELECT status FROM threadkeep_runs WHERE thread_id = NEW.thread_id
            AND ((ended_at IS NULL AND start_at IS NULL) OR undoing) AND status <> 'running' ORDER BY seq LIMIT 1),
        (SELECT nullif(status, 'running') FROM threadkeep_runs WHERE thread_id = NEW.thread_id AND start_at IS NULL
            ORDER BY seq DESC LIMIT 1)), 'succeeded');
BEGIN
    UPDATE threadkeep_threads SET standing = found_status
    WHERE id = NEW.thread_id AND standing IS DISTINCT FROM found_status;
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_standing_new AFTER INSERT ON threadkeep_runs FOR EACH ROW
    WHEN (NEW.status NOT IN ('running', 'succeeded')) EXECUTE FUNCTION threadkeep_note_standing();
CREATE TRIGGER threadkeep_standing_moved AFTER UPDATE OF status, undoing, due_at ON threadkeep_runs FOR EACH ROW
    WHEN (NEW.status NOT IN ('running', 'succeeded') OR OLD.status <> 'running')
    EXECUTE FUNCTION threadkeep_note_standing();

-- Who changed a thread from outside its runs. It outlasts the checkpoints, which can be pruned.
CREATE TABLE threadkeep_edits (
    thread_id     text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    checkpoint_id text NOT NULL,
    run_id        uuid,
    kind          text NOT NULL CHECK (kind IN ('edit', 'fork')),
    author        text,
    fields        jsonb NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread_id, checkpoint_id)
);

CREATE TABLE threadkeep_encryption (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fingerprint text NOT NULL
);

CREATE FUNCTION threadkeep_refuse_plain() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'threadkeep_memories' THEN
        PERFORM FROM threadkeep_memory_owners WHERE id = NEW.owner AND NOT sealed;
    ELSIF TG_TABLE_NAME = 'threadkeep_threads' THEN
        PERFORM 1;
    ELSE
        -- LangGraph's tables can also hold threads that are not ours.
        PERFORM FROM threadkeep_threads WHERE id = NEW.thread_id;
    END IF;
    IF FOUND THEN
        RAISE 'This database is now encrypted. Restart this process with the key';
    END IF;
    RETURN NULL;
END $$;

-- Records the first key, and returns the database's. The triggers stop a process that connected before, without one.
CREATE FUNCTION threadkeep_encrypt(mine text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    rule record;
BEGIN
    INSERT INTO threadkeep_encryption (fingerprint) VALUES (mine) ON CONFLICT DO NOTHING;
    IF FOUND THEN
        FOR rule IN
            SELECT name, event, string_agg(format(
                'NEW.%I NOT LIKE %L' || CASE event WHEN 'UPDATE' THEN ' AND NEW.%1$I IS DISTINCT FROM OLD.%1$I' ELSE '' END,
                col, sealed), ' OR ') AS plain
            FROM (VALUES
                ('threadkeep_runs', '%+aesgcm', '{input_type}'),
                ('threadkeep_runs', '~%', '{error,metadata}'),
                ('threadkeep_threads', '~%', '{metadata}'),
                ('threadkeep_calls', '~%', '{args,reasoning,output,error,note}'),
                ('threadkeep_requests', '~%', '{args,final_args,description,question,votes,reason,answer}'),
                ('threadkeep_context', '~%', '{part}'),
                ('checkpoint_blobs', '%+aesgcm', '{type}'),
                ('checkpoint_writes', '%+aesgcm', '{type}')
            ) t (name, sealed, cols), unnest(cols::text[]) col, unnest('{INSERT,UPDATE}'::text[]) event
            GROUP BY name, event
        LOOP
            EXECUTE format(
                'CREATE TRIGGER threadkeep_sealed_%1$s AFTER %1$s ON %2$I FOR EACH ROW WHEN (%3$s) '
                'EXECUTE FUNCTION threadkeep_refuse_plain()', rule.event, rule.name, rule.plain);
        END LOOP;
        CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON threadkeep_memories
            FOR EACH ROW EXECUTE FUNCTION threadkeep_refuse_plain();
    END IF;
    RETURN (SELECT fingerprint FROM threadkeep_encryption);
END $$;
