-- Workers take turns among tenants, and within a tenant among its users.
--
-- The jobs of one graph and one tenant are a lane, which is in order of `turn`. A user's first job gets the turn after
-- the lane's first, and each further job the turn after their last. So however many jobs one user has queued, another's
-- first is near the front. Queueing or taking a job reads a few index entries, whatever the length of the queue.

ALTER TABLE threadkeep_queue_jobs
    ADD COLUMN tenant text NOT NULL DEFAULT '',
    ADD COLUMN sender text NOT NULL DEFAULT '',  -- the tenant and the user together; empty if there is neither
    ADD COLUMN turn   bigint NOT NULL DEFAULT 0;
CREATE INDEX threadkeep_queue_lane ON threadkeep_queue_jobs (queue_name, tenant, turn, id) WHERE status = 'todo';
CREATE INDEX threadkeep_queue_turns ON threadkeep_queue_jobs (sender, queue_name, turn) WHERE status = 'todo';
CREATE INDEX threadkeep_queue_urgency ON threadkeep_queue_jobs (sender, queue_name, priority DESC, id)
    WHERE status = 'todo';

CREATE FUNCTION threadkeep_give_turn() RETURNS trigger LANGUAGE plpgsql
SET enable_seqscan = off SET enable_sort = off SET jit = off AS $$
DECLARE
    thread record;
    front bigint;
BEGIN
    SELECT tenant, user_id INTO thread FROM threadkeep_threads WHERE id = NEW.queueing_lock;
    NEW.tenant := coalesce(thread.tenant, '');
    NEW.sender := NEW.tenant || coalesce(E'\n' || thread.user_id, '');  -- no name holds a line break
    front := coalesce((
        SELECT turn FROM threadkeep_queue_jobs WHERE status = 'todo' AND queue_name = NEW.queue_name
        AND tenant = NEW.tenant AND scheduled_at IS NULL ORDER BY turn, id LIMIT 1), 0);
    IF NEW.priority > 1 THEN  -- its owner has died
        NEW.turn := front - 1;
    ELSE
        NEW.turn := 1 + greatest(front, (
            SELECT turn FROM threadkeep_queue_jobs WHERE status = 'todo' AND queue_name = NEW.queue_name
            AND sender = NEW.sender ORDER BY turn DESC LIMIT 1));
    END IF;
    RETURN NEW;
END $$;
CREATE TRIGGER threadkeep_give_turn BEFORE INSERT ON threadkeep_queue_jobs
    FOR EACH ROW EXECUTE FUNCTION threadkeep_give_turn();

-- Takes a job from one lane. The turn at its front says whose, and of theirs it is the most urgent, then the oldest.
CREATE FUNCTION threadkeep_take_from_lane(queue text, lane text, passed_over text[], worker bigint)
RETURNS SETOF threadkeep_queue_jobs LANGUAGE plpgsql AS $$
DECLARE
    front record;
    best record;
BEGIN
    FOR front IN
        SELECT id, sender FROM threadkeep_queue_jobs WHERE status = 'todo' AND queue_name = queue AND tenant = lane
        AND (scheduled_at IS NULL OR scheduled_at <= now()) ORDER BY turn, id
        -- A newcomer is behind two turns of each other user at most, so there is no need to read their backlogs.
        LIMIT CASE WHEN cardinality(passed_over) > 0 THEN 2 * cardinality(passed_over) + 64 END
    LOOP
        CONTINUE WHEN front.sender = ANY (passed_over);
        PERFORM FROM (SELECT status FROM threadkeep_queue_jobs WHERE id = front.id LIMIT 1 FOR UPDATE SKIP LOCKED) j
        WHERE status = 'todo';
        CONTINUE WHEN NOT FOUND;
        SELECT id, turn INTO best FROM threadkeep_queue_jobs
        WHERE status = 'todo' AND queue_name = queue AND sender = front.sender
        AND (scheduled_at IS NULL OR scheduled_at <= now()) ORDER BY priority DESC, id LIMIT 1 FOR UPDATE SKIP LOCKED;
        CONTINUE WHEN NOT FOUND;
        IF best.id <> front.id THEN
            UPDATE threadkeep_queue_jobs SET turn = best.turn WHERE id = front.id;
        END IF;
        RETURN QUERY UPDATE threadkeep_queue_jobs SET status = 'doing', worker_id = worker WHERE id = best.id RETURNING *;
        RETURN;
    END LOOP;
END $$;

-- Takes a job from the first lane that has one. Each of `stretches` is the lanes of a "queue", or those "after" a tenant,
-- and names the "tenants" and "senders" to pass over. Without ROWS, a caller's plan would look costly enough to compile.
CREATE FUNCTION threadkeep_take_job(stretches jsonb, worker bigint) RETURNS SETOF threadkeep_queue_jobs LANGUAGE plpgsql ROWS 1
SET enable_seqscan = off SET enable_sort = off SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stretch record;
    lane text;
BEGIN
    FOR stretch IN SELECT * FROM jsonb_to_recordset(stretches) s (queue text, after text, tenants text[], senders text[])
    LOOP
        lane := stretch.after;
        LOOP
            IF lane IS NULL THEN
                SELECT tenant INTO lane FROM threadkeep_queue_jobs
                WHERE status = 'todo' AND queue_name = stretch.queue ORDER BY tenant LIMIT 1;
            ELSE
                SELECT tenant INTO lane FROM threadkeep_queue_jobs
                WHERE status = 'todo' AND queue_name = stretch.queue AND tenant > lane ORDER BY tenant LIMIT 1;
            END IF;
            EXIT WHEN NOT FOUND;
            CONTINUE WHEN lane = ANY (stretch.tenants);
            RETURN QUERY SELECT * FROM threadkeep_take_from_lane(stretch.queue, lane, stretch.senders, worker);
            IF FOUND THEN
                RETURN;
            END IF;
        END LOOP;
    END LOOP;
END $$;
