-- Delegation. A child is a run in a thread of its own, with "parent" among its options.
--
-- A stop goes down a family and a waking goes up it, each in one transaction. So whoever locks a child's thread
-- first locks its ancestors, and several threads are always locked in the order of their depth and id.

ALTER TABLE threadkeep_threads ADD COLUMN ancestors text[];  -- from the root down to the parent
CREATE INDEX threadkeep_threads_family ON threadkeep_threads USING gin (ancestors) WITH (fastupdate = off)
    WHERE ancestors IS NOT NULL;

CREATE FUNCTION threadkeep_lock_all(threads text[]) RETURNS boolean LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    PERFORM FROM threadkeep_threads WHERE id = ANY (threads)
    ORDER BY cardinality(ancestors) NULLS FIRST, id FOR UPDATE;
    RETURN true;
END $$;

CREATE FUNCTION threadkeep_descendants(threads text[]) RETURNS text[] LANGUAGE plpgsql STABLE
SET enable_seqscan = off AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM threadkeep_threads WHERE ancestors && threads);
END $$;

-- A parent has something to do when its child ends. It also takes a turn when its child starts or stops waiting
-- for a person, so that its own status says the same.
CREATE FUNCTION threadkeep_wake_parent() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    goes_on boolean := TG_OP = 'UPDATE' AND OLD.status = 'awaiting_human';
BEGIN
    UPDATE threadkeep_runs SET due_at = now()
    WHERE id = (OLD.options -> 'parent' ->> 'run_id')::uuid AND ended_at IS NULL
        AND NOT (goes_on AND status = 'awaiting_tool');
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_wake_parent AFTER UPDATE OF status, due_at ON threadkeep_runs FOR EACH ROW
    WHEN (NEW.options ? 'parent' AND (OLD.status = 'awaiting_human'
        OR NEW.status <> OLD.status AND NEW.status NOT IN ('running', 'awaiting_tool')))
    EXECUTE FUNCTION threadkeep_wake_parent();
CREATE TRIGGER threadkeep_lose_child AFTER DELETE ON threadkeep_runs FOR EACH ROW
    WHEN (OLD.options ? 'parent' AND OLD.ended_at IS NULL) EXECUTE FUNCTION threadkeep_wake_parent();
