-- Tenants; calls that a node makes itself; keys, rates and signals.

ALTER TABLE threadkeep_threads ADD COLUMN tenant text;
CREATE INDEX threadkeep_threads_tenant ON threadkeep_threads (tenant, updated_at, id) WHERE tenant IS NOT NULL;

ALTER TABLE threadkeep_calls
    ADD COLUMN place   text,                            -- of a call that code made: its task, or the call that it is in
    ADD COLUMN business_key uuid,                       -- the hash of what its tool's `key` gave
    ADD COLUMN follows uuid;                            -- the call that had its key first
CREATE INDEX threadkeep_calls_placed ON threadkeep_calls (run_id, step) WHERE place IS NOT NULL;
CREATE INDEX threadkeep_calls_following ON threadkeep_calls (thread_id) WHERE follows IS NOT NULL AND status = 'pending';
CREATE INDEX threadkeep_calls_listening ON threadkeep_calls (key, seq)
    WHERE tool = 'threadkeep.wait' AND status = 'pending';

CREATE TABLE threadkeep_keys (
    key     uuid PRIMARY KEY,
    call_id uuid NOT NULL
);
-- The calls that had a key and were undone. The other system remembers their keys, so the next call sends a new one.
CREATE TABLE threadkeep_undone_keys (
    key     uuid,
    call_id uuid,
    PRIMARY KEY (key, call_id)
);

CREATE FUNCTION threadkeep_keep_key() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    holder uuid := (SELECT call_id FROM threadkeep_keys WHERE key = coalesce(NEW.business_key, OLD.business_key));
BEGIN
    IF TG_OP = 'DELETE' THEN
        -- The key of a call that acted, or may have, outlasts its thread.
        IF OLD.status IN ('pending', 'ready') THEN
            DELETE FROM threadkeep_keys WHERE (key, call_id) = (OLD.business_key, OLD.id);
        END IF;
    ELSIF NEW.status IN ('failed', 'timeout', 'rejected', 'withdrawn', 'compensated') AND NOT NEW.unknown
        OR NEW.follows IS NOT NULL
    THEN
        DELETE FROM threadkeep_keys WHERE (key, call_id) = (NEW.business_key, NEW.id);
        INSERT INTO threadkeep_undone_keys SELECT NEW.business_key, NEW.id WHERE NEW.status = 'compensated'
        ON CONFLICT DO NOTHING;
    ELSIF holder IS NULL THEN
        INSERT INTO threadkeep_keys VALUES (NEW.business_key, NEW.id) ON CONFLICT DO NOTHING;
    ELSIF holder <> NEW.id AND NEW.status = 'succeeded' THEN
        -- A late success, or an imported one, takes the key from a call that has yet to start.
        UPDATE threadkeep_keys SET call_id = NEW.id WHERE (key, call_id) = (NEW.business_key, holder)
        AND EXISTS (SELECT FROM threadkeep_calls WHERE id = holder AND status IN ('pending', 'ready'));
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_keep_key AFTER INSERT OR UPDATE OF status ON threadkeep_calls
    FOR EACH ROW WHEN (NEW.business_key IS NOT NULL) EXECUTE FUNCTION threadkeep_keep_key();
CREATE TRIGGER threadkeep_free_key AFTER DELETE ON threadkeep_calls
    FOR EACH ROW WHEN (OLD.business_key IS NOT NULL) EXECUTE FUNCTION threadkeep_keep_key();

CREATE UNLOGGED TABLE threadkeep_rates (
    tool    text PRIMARY KEY,
    last_at timestamptz NOT NULL
);

CREATE TABLE threadkeep_signals (
    id         uuid PRIMARY KEY,
    topic      uuid NOT NULL,
    value      text,
    call_id    uuid,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX threadkeep_signals_unclaimed ON threadkeep_signals (topic, created_at) WHERE call_id IS NULL;
CREATE INDEX threadkeep_signals_age ON threadkeep_signals (created_at);

-- A signal and its waiter each look for the other under this lock, so they cannot both miss. It comes before any
-- thread's. Topics share 64 locks, since a run may wait for more topics than Postgres has locks.
CREATE FUNCTION threadkeep_lock_topics(topics uuid[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_advisory_xact_lock(1953196903, bucket)
    FROM (SELECT DISTINCT get_byte(uuid_send(topic), 0) % 64 FROM unnest(topics) topic ORDER BY 1) t (bucket);
END $$;

CREATE FUNCTION threadkeep_signalled(topics uuid[]) RETURNS uuid[] LANGUAGE plpgsql AS $$
BEGIN
    PERFORM threadkeep_lock_topics(topics);
    RETURN ARRAY(SELECT DISTINCT topic FROM threadkeep_signals WHERE topic = ANY (topics) AND call_id IS NULL);
END $$;
