-- A user who has been erased gets no new thread, memory or store item, whichever process or schedule asks.

CREATE TABLE threadkeep_erased_users (
    who       uuid NOT NULL,  -- a hash of the tenant and the user
    digest    uuid NOT NULL,  -- the same, or a hash of the id of a thread that they had
    erased_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, who)
);
CREATE INDEX threadkeep_erased_users_who ON threadkeep_erased_users (who);

CREATE FUNCTION threadkeep_user_digest(tenant text, name text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT left(encode(sha256(convert_to(concat(tenant, E'\n', name), 'UTF8')), 'hex'), 32)::uuid
$$;

-- No tenant's name holds a tab.
CREATE FUNCTION threadkeep_thread_digest(id text) RETURNS uuid LANGUAGE sql STABLE AS $$
    SELECT threadkeep_user_digest(E'\t', id)
$$;

-- An erasure waits under this lock for the rows that are being added, and so finds them. Users share 64 locks.
CREATE FUNCTION threadkeep_mark_erased(tenant text, name text) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    hash uuid := threadkeep_user_digest(tenant, name);
BEGIN
    PERFORM pg_advisory_xact_lock(1701994867, get_byte(uuid_send(hash), 0) % 64);
    INSERT INTO threadkeep_erased_users (who, digest) VALUES (hash, hash) ON CONFLICT DO NOTHING;
END $$;

CREATE FUNCTION threadkeep_refuse_erased() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    hash uuid;
BEGIN
    IF TG_TABLE_NAME = 'threadkeep_memory_owners' THEN
        hash := threadkeep_user_digest(NEW.tenant, NEW.name);
    ELSIF NEW.user_id IS NULL THEN  -- a later message need not name the user of its thread
        hash := threadkeep_thread_digest(NEW.id);
    ELSE
        hash := threadkeep_user_digest(NEW.tenant, NEW.user_id);
    END IF;
    PERFORM pg_advisory_xact_lock_shared(1701994867, get_byte(uuid_send(hash), 0) % 64);
    IF EXISTS (SELECT FROM threadkeep_erased_users WHERE digest = hash) THEN
        RAISE 'This user has been erased' USING ERRCODE = 'TK002';
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_refuse_erased AFTER INSERT ON threadkeep_threads
    FOR EACH ROW EXECUTE FUNCTION threadkeep_refuse_erased();
CREATE TRIGGER threadkeep_refuse_erased_owner AFTER UPDATE OF user_id ON threadkeep_threads
    FOR EACH ROW WHEN (OLD.user_id IS NULL AND NEW.user_id IS NOT NULL) EXECUTE FUNCTION threadkeep_refuse_erased();
CREATE TRIGGER threadkeep_refuse_erased AFTER INSERT ON threadkeep_memory_owners
    FOR EACH ROW WHEN (NEW.scope = 'user') EXECUTE FUNCTION threadkeep_refuse_erased();
CREATE TRIGGER threadkeep_refuse_erased AFTER INSERT ON threadkeep_store_owners
    FOR EACH ROW EXECUTE FUNCTION threadkeep_refuse_erased();
