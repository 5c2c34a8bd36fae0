-- Runs, calls and requests carry a hash of their thread's tenant, and one of its user, so that a page of either's rows
-- is one stretch of an index. Through the thread, Postgres has to read all of their rows, or pass over everyone else's.

ALTER TABLE threadkeep_runs ADD COLUMN of_tenant uuid, ADD COLUMN of_user uuid;
ALTER TABLE threadkeep_calls ADD COLUMN of_tenant uuid, ADD COLUMN of_user uuid;
ALTER TABLE threadkeep_requests ADD COLUMN of_tenant uuid, ADD COLUMN of_user uuid;

CREATE FUNCTION threadkeep_note_whose() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    SELECT CASE WHEN tenant IS NOT NULL THEN threadkeep_user_digest(tenant, NULL) END,
        CASE WHEN user_id IS NOT NULL THEN threadkeep_user_digest(tenant, user_id) END
    INTO NEW.of_tenant, NEW.of_user FROM threadkeep_threads WHERE id = NEW.thread_id;
    RETURN NEW;
END $$;

-- For a thread that gets its user after it has rows. Setting the column has the trigger above work both out.
CREATE FUNCTION threadkeep_renote_whose() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    UPDATE threadkeep_runs SET of_user = NULL WHERE thread_id = NEW.id;
    UPDATE threadkeep_calls SET of_user = NULL WHERE thread_id = NEW.id;
    UPDATE threadkeep_requests SET of_user = NULL WHERE thread_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_renote_whose AFTER UPDATE OF user_id, tenant ON threadkeep_threads FOR EACH ROW
    WHEN ((OLD.user_id, OLD.tenant) IS DISTINCT FROM (NEW.user_id, NEW.tenant)) EXECUTE FUNCTION threadkeep_renote_whose();

DO $each$
DECLARE
    name text;
BEGIN
    FOREACH name IN ARRAY ARRAY['threadkeep_runs', 'threadkeep_calls', 'threadkeep_requests'] LOOP
        EXECUTE format('CREATE TRIGGER threadkeep_note_whose BEFORE INSERT OR UPDATE OF of_user ON %I '
            'FOR EACH ROW EXECUTE FUNCTION threadkeep_note_whose()', name);
        EXECUTE format('UPDATE %I SET of_user = NULL '
            'WHERE thread_id IN (SELECT id FROM threadkeep_threads WHERE coalesce(user_id, tenant) IS NOT NULL)', name);
        EXECUTE format('CREATE INDEX %1$s_tenant ON %1$I (of_tenant, seq) WHERE of_tenant IS NOT NULL', name);
        EXECUTE format('CREATE INDEX %1$s_user ON %1$I (of_user, seq) WHERE of_user IS NOT NULL', name);
    END LOOP;
END $each$;

-- Postgres keeps no statistics that it can use for a partial index, and would take every value for a common one.
CREATE STATISTICS threadkeep_threads_metadata_values ON (CASE WHEN metadata LIKE '{%' THEN metadata::jsonb END)
    FROM threadkeep_threads;
