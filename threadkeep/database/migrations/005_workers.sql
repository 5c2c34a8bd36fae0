-- Workers, timers, and the link between runs and the queue.
--
-- The tables called threadkeep_queue_* are procrastinate's, installed by database/queue.py. They hold no truth.
-- A job says only "look at this thread". The triggers here keep one waiting job for each thread that could go on
-- now and has no owner, in the transaction that makes it so. What is due later has no job until then, so the
-- queue is as short with many waiting threads as with none. Workers sweep up whatever a lost job left behind.

-- Set while a delayed run waits outside its thread's line.
ALTER TABLE threadkeep_runs ADD COLUMN start_at timestamptz;
CREATE INDEX threadkeep_runs_delayed ON threadkeep_runs (start_at) WHERE start_at IS NOT NULL AND ended_at IS NULL;
CREATE TRIGGER threadkeep_standing_delayed AFTER UPDATE OF start_at ON threadkeep_runs
    FOR EACH ROW EXECUTE FUNCTION threadkeep_note_standing();

CREATE TABLE threadkeep_workers (
    id          bigint PRIMARY KEY REFERENCES threadkeep_queue_workers ON DELETE CASCADE,
    process     text NOT NULL,
    graphs      text[] NOT NULL,
    concurrency integer NOT NULL,
    busy        integer NOT NULL DEFAULT 0,
    started_at  timestamptz NOT NULL DEFAULT now(),
    alive_until timestamptz NOT NULL
);

-- Schedules are declared in code. This is only how workers agree on who takes each tick.
CREATE TABLE threadkeep_schedules (
    name     text PRIMARY KEY,
    seen_at  timestamptz NOT NULL,  -- every tick up to here has been taken
    last_run uuid
);

-- The queue is empty one moment and long the next, so its statistics are always wrong. Keep its plans on indexes.
ALTER FUNCTION threadkeep_queue_fetch_job_v2(varchar[], bigint)
    SET enable_seqscan = off SET enable_sort = off SET jit = off;
ALTER FUNCTION threadkeep_queue_finish_job_v1(bigint, threadkeep_queue_job_status, boolean)
    SET enable_seqscan = off SET jit = off;

-- A graph's name can be longer than a channel's.
CREATE FUNCTION threadkeep_queue_of(graph text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT left(encode(sha256(convert_to(graph, 'UTF8')), 'hex'), 24)
$$;

CREATE FUNCTION threadkeep_enqueue(thread text, graph text, priority integer) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO threadkeep_queue_jobs (queue_name, task_name, priority, queueing_lock)
    VALUES (threadkeep_queue_of(graph), 'carry_on', priority, thread)
    ON CONFLICT (queueing_lock) WHERE status = 'todo' DO NOTHING;
END $$;

CREATE FUNCTION threadkeep_deliver() RETURNS trigger LANGUAGE plpgsql SET enable_seqscan = off AS $$
DECLARE
    thread text;
    next record;
BEGIN
    IF TG_TABLE_NAME = 'threadkeep_runs' THEN
        thread := NEW.thread_id;
    ELSE
        thread := OLD.id;
    END IF;
    SELECT r.status, r.seq, r.due_at, t.graph INTO next
    FROM threadkeep_threads t, LATERAL (
        SELECT status, seq, due_at FROM threadkeep_runs
        WHERE thread_id = thread AND ((ended_at IS NULL AND start_at IS NULL) OR undoing) ORDER BY seq LIMIT 1) r
    WHERE t.id = thread AND t.owner IS NULL;
    -- A message behind a run that waits for a person may withdraw the request, so it needs a look too.
    IF next.status = 'running' OR next.due_at <= clock_timestamp() OR (next.status = 'awaiting_human' AND EXISTS (
        SELECT FROM threadkeep_runs WHERE thread_id = thread AND seq > next.seq AND ended_at IS NULL AND start_at IS NULL))
    THEN
        PERFORM threadkeep_enqueue(thread, next.graph, (next.status <> 'queued')::integer);
    ELSE
        DELETE FROM threadkeep_queue_jobs WHERE queueing_lock = thread AND status = 'todo';
    END IF;
    RETURN NULL;
END $$;

-- None of these fires for a run that finds its thread idle and leaves it so.
CREATE TRIGGER threadkeep_deliver AFTER INSERT OR UPDATE OF due_at ON threadkeep_runs
    FOR EACH ROW WHEN (NEW.due_at IS NOT NULL) EXECUTE FUNCTION threadkeep_deliver();
CREATE TRIGGER threadkeep_deliver AFTER UPDATE OF owner ON threadkeep_threads
    FOR EACH ROW WHEN (NOT (OLD.idle OR NEW.idle)) EXECUTE FUNCTION threadkeep_deliver();
CREATE TRIGGER threadkeep_undeliver AFTER DELETE ON threadkeep_threads
    FOR EACH ROW EXECUTE FUNCTION threadkeep_deliver();
