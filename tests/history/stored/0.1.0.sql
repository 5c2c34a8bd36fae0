SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET transaction_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE TYPE public.threadkeep_queue_job_event_type AS ENUM (
    'deferred',
    'started',
    'deferred_for_retry',
    'failed',
    'succeeded',
    'cancelled',
    'abort_requested',
    'aborted',
    'scheduled',
    'retried'
);
CREATE TYPE public.threadkeep_queue_job_status AS ENUM (
    'todo',
    'doing',
    'succeeded',
    'failed',
    'cancelled',
    'aborting',
    'aborted'
);
CREATE TYPE public.threadkeep_queue_job_to_defer_v1 AS (
	queue_name character varying,
	task_name character varying,
	priority integer,
	lock text,
	queueing_lock text,
	args jsonb,
	scheduled_at timestamp with time zone
);
CREATE FUNCTION public.threadkeep_deliver() RETURNS trigger
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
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
CREATE FUNCTION public.threadkeep_encrypt(mine text) RETURNS text
    LANGUAGE plpgsql
    AS $_$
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
END $_$;
CREATE FUNCTION public.threadkeep_enqueue(thread text, graph text, priority integer) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO threadkeep_queue_jobs (queue_name, task_name, priority, queueing_lock)
    VALUES (threadkeep_queue_of(graph), 'carry_on', priority, thread)
    ON CONFLICT (queueing_lock) WHERE status = 'todo' DO NOTHING;
END $$;
CREATE FUNCTION public.threadkeep_move_run() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    IF TG_OP = 'INSERT' THEN
        IF NEW.moves <> '[]' THEN
            RETURN NEW;  -- an imported run brings its own past
        END IF;
    ELSIF NEW.status = OLD.status THEN
        RETURN NEW;
    END IF;
    IF NEW.status <> ALL (CASE coalesce(OLD.status, 'new')
        WHEN 'new' THEN '{queued,running}'
        WHEN 'queued' THEN '{running,cancelled}'
        WHEN 'running' THEN '{awaiting_tool,awaiting_human,succeeded,failed,cancelled}'
        WHEN 'awaiting_tool' THEN '{running}'
        WHEN 'awaiting_human' THEN '{running}'
        WHEN 'failed' THEN '{running}'
        ELSE '{}' END::text[])
    THEN
        RAISE 'A run cannot move from % to %', coalesce(OLD.status, 'new'), NEW.status USING ERRCODE = 'check_violation';
    END IF;
    NEW.moves := NEW.moves || jsonb_build_array(jsonb_build_array(NEW.status, clock_timestamp()));
    NEW.ended_at := CASE WHEN NEW.status IN ('succeeded', 'failed', 'cancelled') THEN clock_timestamp() END;
    RETURN NEW;
END $$;
CREATE FUNCTION public.threadkeep_note_standing() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION public.threadkeep_queue_cancel_job_v1(job_id bigint, abort boolean, delete_job boolean) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF delete_job THEN
        DELETE FROM threadkeep_queue_jobs
        WHERE id = job_id AND status = 'todo'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        IF abort THEN
            UPDATE threadkeep_queue_jobs
            SET abort_requested = true,
                status = CASE status
                    WHEN 'todo' THEN 'cancelled'::threadkeep_queue_job_status ELSE status
                END
            WHERE id = job_id AND status IN ('todo', 'doing')
            RETURNING id INTO _job_id;
        ELSE
            UPDATE threadkeep_queue_jobs
            SET status = 'cancelled'::threadkeep_queue_job_status
            WHERE id = job_id AND status = 'todo'
            RETURNING id INTO _job_id;
        END IF;
    END IF;
    RETURN _job_id;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_defer_jobs_v1(jobs public.threadkeep_queue_job_to_defer_v1[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $$
DECLARE
    job_ids bigint[];
BEGIN
    WITH inserted_jobs AS (
        INSERT INTO threadkeep_queue_jobs (queue_name, task_name, priority, lock, queueing_lock, args, scheduled_at)
        SELECT (job).queue_name,
               (job).task_name,
               (job).priority,
               (job).lock,
               (job).queueing_lock,
               (job).args,
               (job).scheduled_at
        FROM unnest(jobs) AS job
        RETURNING id
    )
    SELECT array_agg(id) FROM inserted_jobs INTO job_ids;
    RETURN job_ids;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_defer_periodic_job_v2(_queue_name character varying, _lock character varying, _queueing_lock character varying, _task_name character varying, _priority integer, _periodic_id character varying, _defer_timestamp bigint, _args jsonb) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
DECLARE
	_job_id bigint;
	_defer_id bigint;
BEGIN
    INSERT
        INTO threadkeep_queue_periodic_defers (task_name, periodic_id, defer_timestamp)
        VALUES (_task_name, _periodic_id, _defer_timestamp)
        ON CONFLICT DO NOTHING
        RETURNING id into _defer_id;
    IF _defer_id IS NULL THEN
        RETURN NULL;
    END IF;
    UPDATE threadkeep_queue_periodic_defers
        SET job_id = (
            SELECT COALESCE((
                SELECT unnest(threadkeep_queue_defer_jobs_v1(
                    ARRAY[
                        ROW(
                            _queue_name,
                            _task_name,
                            _priority,
                            _lock,
                            _queueing_lock,
                            _args,
                            NULL::timestamptz
                        )
                    ]::threadkeep_queue_job_to_defer_v1[]
                ))
            ), NULL)
        )
        WHERE id = _defer_id
        RETURNING job_id INTO _job_id;
    DELETE
        FROM threadkeep_queue_periodic_defers
        USING (
            SELECT id
            FROM threadkeep_queue_periodic_defers
            WHERE threadkeep_queue_periodic_defers.task_name = _task_name
            AND threadkeep_queue_periodic_defers.periodic_id = _periodic_id
            AND threadkeep_queue_periodic_defers.defer_timestamp < _defer_timestamp
            ORDER BY id
            FOR UPDATE
        ) to_delete
        WHERE threadkeep_queue_periodic_defers.id = to_delete.id;
    RETURN _job_id;
END;
$$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE public.threadkeep_queue_jobs (
    id bigint NOT NULL,
    queue_name character varying(128) NOT NULL,
    task_name character varying(128) NOT NULL,
    priority integer DEFAULT 0 NOT NULL,
    lock text,
    queueing_lock text,
    args jsonb DEFAULT '{}'::jsonb NOT NULL,
    status public.threadkeep_queue_job_status DEFAULT 'todo'::public.threadkeep_queue_job_status NOT NULL,
    scheduled_at timestamp with time zone,
    attempts integer DEFAULT 0 NOT NULL,
    abort_requested boolean DEFAULT false NOT NULL,
    worker_id bigint,
    CONSTRAINT check_not_todo_abort_requested CHECK ((NOT ((status = 'todo'::public.threadkeep_queue_job_status) AND (abort_requested = true))))
);
CREATE FUNCTION public.threadkeep_queue_fetch_job_v2(target_queue_names character varying[], p_worker_id bigint) RETURNS public.threadkeep_queue_jobs
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_sort TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
	found_jobs threadkeep_queue_jobs;
BEGIN
    WITH candidate AS (
        SELECT jobs.*
            FROM threadkeep_queue_jobs AS jobs
            WHERE
                -- reject the job if its lock has earlier or higher priority jobs
                NOT EXISTS (
                    SELECT 1
                        FROM threadkeep_queue_jobs AS other_jobs
                        WHERE
                            jobs.lock IS NOT NULL
                            AND other_jobs.lock = jobs.lock
                            AND (
                                -- job with same lock is already running
                                other_jobs.status = 'doing'
                                OR
                                -- job with same lock is waiting and has higher priority (or same priority but was queued first)
                                (
                                    other_jobs.status = 'todo'
                                    AND (
                                        other_jobs.priority > jobs.priority
                                        OR (
                                        other_jobs.priority = jobs.priority
                                        AND other_jobs.id < jobs.id
                                        )
                                    )
                                )
                            )
                )
                AND jobs.status = 'todo'
                AND (target_queue_names IS NULL OR jobs.queue_name = ANY( target_queue_names ))
                AND (jobs.scheduled_at IS NULL OR jobs.scheduled_at <= now())
            ORDER BY jobs.priority DESC, jobs.id ASC LIMIT 1
            FOR UPDATE OF jobs SKIP LOCKED
    )
    UPDATE threadkeep_queue_jobs
        SET status = 'doing', worker_id = p_worker_id
        FROM candidate
        WHERE threadkeep_queue_jobs.id = candidate.id
        RETURNING threadkeep_queue_jobs.* INTO found_jobs;
 RETURN found_jobs;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_finish_job_v1(job_id bigint, end_status public.threadkeep_queue_job_status, delete_job boolean) RETURNS void
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET jit TO 'off'
    AS $$
DECLARE
    _job_id bigint;
BEGIN
    IF end_status NOT IN ('succeeded', 'failed', 'aborted') THEN
        RAISE 'End status should be either "succeeded", "failed" or "aborted" (job id: %)', job_id;
    END IF;
    IF delete_job THEN
        DELETE FROM threadkeep_queue_jobs
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    ELSE
        UPDATE threadkeep_queue_jobs
        SET status = end_status,
            abort_requested = false,
            attempts = CASE status
                WHEN 'doing' THEN attempts + 1 ELSE attempts
            END
        WHERE id = job_id AND status IN ('todo', 'doing')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" or "todo" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_notify_queue_abort_job_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'abort_job_requested', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('threadkeep_queue_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('threadkeep_queue_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_notify_queue_job_inserted_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    payload TEXT;
BEGIN
    SELECT json_build_object('type', 'job_inserted', 'job_id', NEW.id)::text INTO payload;
	PERFORM pg_notify('threadkeep_queue_queue_v1#' || NEW.queue_name, payload);
	PERFORM pg_notify('threadkeep_queue_any_queue_v1', payload);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_of(graph text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT left(encode(sha256(convert_to(graph, 'UTF8')), 'hex'), 24)
$$;
CREATE FUNCTION public.threadkeep_queue_prune_stalled_workers_v1(seconds_since_heartbeat double precision) RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    DELETE FROM threadkeep_queue_workers
    WHERE last_heartbeat < NOW() - (seconds_since_heartbeat || 'SECOND')::INTERVAL
    RETURNING threadkeep_queue_workers.id;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_register_worker_v1() RETURNS TABLE(worker_id bigint)
    LANGUAGE plpgsql
    AS $$
BEGIN
    RETURN QUERY
    INSERT INTO threadkeep_queue_workers DEFAULT VALUES
    RETURNING threadkeep_queue_workers.id;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_retry_job_v1(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
BEGIN
    SELECT abort_requested FROM threadkeep_queue_jobs
    WHERE id = job_id AND status = 'doing'
    FOR UPDATE
    INTO _abort_requested;
    IF _abort_requested THEN
        UPDATE threadkeep_queue_jobs
        SET status = 'failed'::threadkeep_queue_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE threadkeep_queue_jobs
        SET status = 'todo'::threadkeep_queue_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or not in "doing" status (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_retry_job_v2(job_id bigint, retry_at timestamp with time zone, new_priority integer, new_queue_name character varying, new_lock character varying) RETURNS void
    LANGUAGE plpgsql
    AS $$
DECLARE
    _job_id bigint;
    _abort_requested boolean;
    _current_status threadkeep_queue_job_status;
BEGIN
    SELECT status, abort_requested FROM threadkeep_queue_jobs
    WHERE id = job_id AND status IN ('doing', 'failed')
    FOR UPDATE
    INTO _current_status, _abort_requested;
    IF _current_status = 'doing' AND _abort_requested THEN
        UPDATE threadkeep_queue_jobs
        SET status = 'failed'::threadkeep_queue_job_status
        WHERE id = job_id AND status = 'doing'
        RETURNING id INTO _job_id;
    ELSE
        UPDATE threadkeep_queue_jobs
        SET status = 'todo'::threadkeep_queue_job_status,
            attempts = attempts + 1,
            scheduled_at = retry_at,
            priority = COALESCE(new_priority, priority),
            queue_name = COALESCE(new_queue_name, queue_name),
            lock = COALESCE(new_lock, lock)
        WHERE id = job_id AND status IN ('doing', 'failed')
        RETURNING id INTO _job_id;
    END IF;
    IF _job_id IS NULL THEN
        RAISE 'Job was not found or has an invalid status to retry (job id: %)', job_id;
    END IF;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_trigger_abort_requested_events_procedure_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO threadkeep_queue_events(job_id, type)
        VALUES (NEW.id, 'abort_requested'::threadkeep_queue_job_event_type);
    RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_trigger_function_scheduled_events_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO threadkeep_queue_events(job_id, type, at)
        VALUES (NEW.id, 'scheduled'::threadkeep_queue_job_event_type, NEW.scheduled_at);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_trigger_function_status_events_insert_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    INSERT INTO threadkeep_queue_events(job_id, type)
        VALUES (NEW.id, 'deferred'::threadkeep_queue_job_event_type);
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_trigger_function_status_events_update_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    WITH t AS (
        SELECT CASE
            WHEN OLD.status = 'todo'::threadkeep_queue_job_status
                AND NEW.status = 'doing'::threadkeep_queue_job_status
                THEN 'started'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'doing'::threadkeep_queue_job_status
                AND NEW.status = 'todo'::threadkeep_queue_job_status
                THEN 'deferred_for_retry'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'doing'::threadkeep_queue_job_status
                AND NEW.status = 'failed'::threadkeep_queue_job_status
                THEN 'failed'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'doing'::threadkeep_queue_job_status
                AND NEW.status = 'succeeded'::threadkeep_queue_job_status
                THEN 'succeeded'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'todo'::threadkeep_queue_job_status
                AND (
                    NEW.status = 'cancelled'::threadkeep_queue_job_status
                    OR NEW.status = 'failed'::threadkeep_queue_job_status
                    OR NEW.status = 'succeeded'::threadkeep_queue_job_status
                )
                THEN 'cancelled'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'doing'::threadkeep_queue_job_status
                AND NEW.status = 'aborted'::threadkeep_queue_job_status
                THEN 'aborted'::threadkeep_queue_job_event_type
            WHEN OLD.status = 'failed'::threadkeep_queue_job_status
                AND NEW.status = 'todo'::threadkeep_queue_job_status
                THEN 'retried'::threadkeep_queue_job_event_type
            ELSE NULL
        END as event_type
    )
    INSERT INTO threadkeep_queue_events(job_id, type)
        SELECT NEW.id, t.event_type
        FROM t
        WHERE t.event_type IS NOT NULL;
	RETURN NEW;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_unlink_periodic_defers_v1() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE threadkeep_queue_periodic_defers
    SET job_id = NULL
    WHERE job_id = OLD.id;
    RETURN OLD;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_unregister_worker_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    DELETE FROM threadkeep_queue_workers
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION public.threadkeep_queue_update_heartbeat_v1(worker_id bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
BEGIN
    UPDATE threadkeep_queue_workers
    SET last_heartbeat = NOW()
    WHERE id = worker_id;
END;
$$;
CREATE FUNCTION public.threadkeep_refuse_plain() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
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
CREATE TABLE public.checkpoint_blobs (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    channel text NOT NULL,
    version text NOT NULL,
    type text NOT NULL,
    blob bytea
);
CREATE TABLE public.checkpoint_migrations (
    v integer NOT NULL
);
CREATE TABLE public.checkpoint_writes (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    task_id text NOT NULL,
    idx integer NOT NULL,
    channel text NOT NULL,
    type text,
    blob bytea NOT NULL,
    task_path text DEFAULT ''::text NOT NULL
);
CREATE TABLE public.checkpoints (
    thread_id text NOT NULL,
    checkpoint_ns text DEFAULT ''::text NOT NULL,
    checkpoint_id text NOT NULL,
    parent_checkpoint_id text,
    type text,
    checkpoint jsonb NOT NULL,
    metadata jsonb DEFAULT '{}'::jsonb NOT NULL
);
CREATE TABLE public.store (
    prefix text NOT NULL,
    key text NOT NULL,
    value jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP,
    updated_at timestamp with time zone DEFAULT CURRENT_TIMESTAMP,
    expires_at timestamp with time zone,
    ttl_minutes integer
);
CREATE TABLE public.store_migrations (
    v integer NOT NULL
);
CREATE TABLE public.threadkeep_calls (
    id uuid NOT NULL,
    seq bigint NOT NULL,
    key uuid,
    run_id uuid NOT NULL,
    undoes uuid,
    epoch bigint,
    latency_ms double precision,
    created_at timestamp with time zone NOT NULL,
    started_at timestamp with time zone,
    ended_at timestamp with time zone,
    step integer NOT NULL,
    attempts integer NOT NULL,
    version integer NOT NULL,
    unknown boolean NOT NULL,
    untold boolean NOT NULL,
    thread_id text NOT NULL,
    tool text NOT NULL,
    effect text NOT NULL,
    status text NOT NULL,
    subgraph text,
    process text,
    args text NOT NULL,
    reasoning text,
    output text,
    error text,
    note text,
    CONSTRAINT threadkeep_calls_effect_check CHECK ((effect = ANY (ARRAY['read'::text, 'idempotent'::text, 'once'::text, 'transaction'::text]))),
    CONSTRAINT threadkeep_calls_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'ready'::text, 'started'::text, 'succeeded'::text, 'failed'::text, 'timeout'::text, 'rejected'::text, 'withdrawn'::text, 'in_doubt'::text, 'compensated'::text])))
);
ALTER TABLE public.threadkeep_calls ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_calls_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_context (
    digest text NOT NULL COLLATE pg_catalog."C",
    thread_id text,
    part text NOT NULL
);
CREATE TABLE public.threadkeep_edits (
    thread_id text NOT NULL,
    checkpoint_id text NOT NULL,
    run_id uuid,
    kind text NOT NULL,
    author text,
    fields jsonb NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    CONSTRAINT threadkeep_edits_kind_check CHECK ((kind = ANY (ARRAY['edit'::text, 'fork'::text])))
);
CREATE TABLE public.threadkeep_embedders (
    id bigint NOT NULL,
    probe double precision[] NOT NULL
);
ALTER TABLE public.threadkeep_embedders ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_embedders_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_encryption (
    only_row boolean DEFAULT true NOT NULL,
    fingerprint text NOT NULL,
    CONSTRAINT threadkeep_encryption_only_row_check CHECK (only_row)
);
CREATE SEQUENCE public.threadkeep_epochs
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
CREATE TABLE public.threadkeep_memories (
    id uuid NOT NULL,
    seq bigint NOT NULL,
    owner bigint NOT NULL,
    slot integer NOT NULL,
    kind text NOT NULL,
    source text NOT NULL,
    thread_id text,
    call_id uuid,
    digest bigint,
    words bigint[],
    embedder bigint,
    vector text,
    echo text,
    created_at timestamp with time zone NOT NULL,
    forgotten_at timestamp with time zone,
    forgotten_by text,
    CONSTRAINT threadkeep_memories_kind_check CHECK ((kind = ANY (ARRAY['episodic'::text, 'semantic'::text, 'procedural'::text]))),
    CONSTRAINT threadkeep_memories_source_check CHECK ((source = ANY (ARRAY['user'::text, 'tool'::text, 'model'::text])))
);
ALTER TABLE public.threadkeep_memories ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_memories_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_memory_owners (
    id bigint NOT NULL,
    scope text NOT NULL,
    name text NOT NULL,
    secret text NOT NULL,
    sealed boolean NOT NULL,
    slots integer DEFAULT 0 NOT NULL,
    CONSTRAINT threadkeep_memory_owners_scope_check CHECK ((scope = ANY (ARRAY['user'::text, 'thread'::text, 'shared'::text])))
);
ALTER TABLE public.threadkeep_memory_owners ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_memory_owners_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_memory_words (
    owner bigint NOT NULL,
    word bigint NOT NULL,
    block integer NOT NULL,
    bits bit(512) NOT NULL
)
WITH (fillfactor='80');
CREATE TABLE public.threadkeep_migrations (
    v integer NOT NULL
);
CREATE TABLE public.threadkeep_queue_events (
    id bigint NOT NULL,
    job_id bigint NOT NULL,
    type public.threadkeep_queue_job_event_type,
    at timestamp with time zone DEFAULT now()
);
CREATE SEQUENCE public.threadkeep_queue_events_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.threadkeep_queue_events_id_seq OWNED BY public.threadkeep_queue_events.id;
CREATE SEQUENCE public.threadkeep_queue_jobs_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.threadkeep_queue_jobs_id_seq OWNED BY public.threadkeep_queue_jobs.id;
CREATE TABLE public.threadkeep_queue_migrations (
    v integer NOT NULL
);
CREATE TABLE public.threadkeep_queue_periodic_defers (
    id bigint NOT NULL,
    task_name character varying(128) NOT NULL,
    defer_timestamp bigint,
    job_id bigint,
    periodic_id character varying(128) DEFAULT ''::character varying NOT NULL
);
CREATE SEQUENCE public.threadkeep_queue_periodic_defers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;
ALTER SEQUENCE public.threadkeep_queue_periodic_defers_id_seq OWNED BY public.threadkeep_queue_periodic_defers.id;
CREATE TABLE public.threadkeep_queue_workers (
    id bigint NOT NULL,
    last_heartbeat timestamp with time zone DEFAULT now() NOT NULL
);
ALTER TABLE public.threadkeep_queue_workers ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_queue_workers_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_requests (
    id uuid NOT NULL,
    seq bigint NOT NULL,
    thread_id text NOT NULL,
    run_id uuid NOT NULL,
    kind text NOT NULL,
    status text DEFAULT 'pending'::text NOT NULL,
    call_id uuid,
    tool text,
    task text,
    "position" integer,
    args text,
    final_args text,
    description text,
    question text,
    schema text,
    approvers jsonb,
    quorum integer DEFAULT 1 NOT NULL,
    votes text,
    replaces uuid,
    decided_by text,
    reason text,
    answer text,
    token uuid,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    decided_at timestamp with time zone,
    notified_at timestamp with time zone,
    CONSTRAINT threadkeep_requests_check CHECK (((status = 'pending'::text) = (decided_at IS NULL))),
    CONSTRAINT threadkeep_requests_check1 CHECK (((kind = ANY (ARRAY['approval'::text, 'doubt'::text])) = (call_id IS NOT NULL))),
    CONSTRAINT threadkeep_requests_kind_check CHECK ((kind = ANY (ARRAY['approval'::text, 'doubt'::text, 'question'::text, 'pause'::text]))),
    CONSTRAINT threadkeep_requests_status_check CHECK ((status = ANY (ARRAY['pending'::text, 'approved'::text, 'rejected'::text, 'edited'::text, 'expired'::text, 'answered'::text, 'resolved'::text, 'withdrawn'::text])))
);
ALTER TABLE public.threadkeep_requests ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_requests_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_runs (
    id uuid NOT NULL,
    seq bigint NOT NULL,
    thread_id text NOT NULL,
    status text NOT NULL,
    moves jsonb DEFAULT '[]'::jsonb NOT NULL,
    request_id text,
    input_type text NOT NULL,
    input bytea NOT NULL,
    options jsonb DEFAULT '{}'::jsonb NOT NULL,
    due_at timestamp with time zone,
    stop_reason text,
    error text,
    usage jsonb DEFAULT '{}'::jsonb NOT NULL,
    steps integer DEFAULT 0 NOT NULL,
    checkpoint_id text,
    epoch bigint,
    crashes integer DEFAULT 0 NOT NULL,
    undoing boolean,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    ended_at timestamp with time zone,
    start_at timestamp with time zone,
    metadata text
);
ALTER TABLE public.threadkeep_runs ALTER COLUMN seq ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME public.threadkeep_runs_seq_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE public.threadkeep_schedules (
    name text NOT NULL,
    seen_at timestamp with time zone NOT NULL,
    last_run uuid
);
CREATE TABLE public.threadkeep_threads (
    id text NOT NULL,
    graph text NOT NULL,
    user_id text,
    epoch bigint DEFAULT nextval('public.threadkeep_epochs'::regclass) NOT NULL,
    owner text,
    lease_until timestamp with time zone,
    stopping boolean DEFAULT false NOT NULL,
    last_run uuid,
    idle boolean DEFAULT false NOT NULL,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    updated_at timestamp with time zone DEFAULT now() NOT NULL,
    options jsonb DEFAULT '{}'::jsonb NOT NULL,
    parked jsonb,
    standing text,
    metadata text,
    CONSTRAINT threadkeep_threads_check CHECK (((owner IS NULL) = (lease_until IS NULL)))
);
CREATE TABLE public.threadkeep_tokens (
    id uuid NOT NULL,
    hash bytea NOT NULL,
    kind text NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    parent uuid,
    created_at timestamp with time zone DEFAULT now() NOT NULL,
    expires_at timestamp with time zone,
    CONSTRAINT threadkeep_tokens_kind_check CHECK ((kind = ANY (ARRAY['token'::text, 'link'::text, 'session'::text])))
);
CREATE TABLE public.threadkeep_workers (
    id bigint NOT NULL,
    process text NOT NULL,
    graphs text[] NOT NULL,
    concurrency integer NOT NULL,
    busy integer DEFAULT 0 NOT NULL,
    started_at timestamp with time zone DEFAULT now() NOT NULL,
    alive_until timestamp with time zone NOT NULL
);
ALTER TABLE ONLY public.threadkeep_queue_events ALTER COLUMN id SET DEFAULT nextval('public.threadkeep_queue_events_id_seq'::regclass);
ALTER TABLE ONLY public.threadkeep_queue_jobs ALTER COLUMN id SET DEFAULT nextval('public.threadkeep_queue_jobs_id_seq'::regclass);
ALTER TABLE ONLY public.threadkeep_queue_periodic_defers ALTER COLUMN id SET DEFAULT nextval('public.threadkeep_queue_periodic_defers_id_seq'::regclass);
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', '__start__', '00000000000000000000000000000001.8290168435', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465646431376335362d626338612d343763332d616138652d613437383531653663663063a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', 'order', '00000000000000000000000000000002.6843009245', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', '__start__', '00000000000000000000000000000001.1728448099', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92439623531623230312d616134362d343465342d393133652d323764366564643734313532a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', 'order', '00000000000000000000000000000002.2645127424', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', '__start__', '00000000000000000000000000000001.8290168435', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465646431376335362d626338612d343763332d616138652d613437383531653663663063a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', 'order', '00000000000000000000000000000002.6843009245', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', '__start__', '00000000000000000000000000000001.3427587503', 'msgpack+aesgcm', '\x78c1457debe2437ab51d238be099ada1ad99352ffc4004f5971d699c5945574cfff5aa1f41');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', 'amount', '00000000000000000000000000000002.2502294849', 'msgpack+aesgcm', '\x0deae65ce5e24b3de16c8a4fc1fecf83d780be11da347233793c3a0bd0');
INSERT INTO public.checkpoint_migrations VALUES (0);
INSERT INTO public.checkpoint_migrations VALUES (1);
INSERT INTO public.checkpoint_migrations VALUES (2);
INSERT INTO public.checkpoint_migrations VALUES (3);
INSERT INTO public.checkpoint_migrations VALUES (4);
INSERT INTO public.checkpoint_migrations VALUES (5);
INSERT INTO public.checkpoint_migrations VALUES (6);
INSERT INTO public.checkpoint_migrations VALUES (7);
INSERT INTO public.checkpoint_migrations VALUES (8);
INSERT INTO public.checkpoint_migrations VALUES (9);
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e4a-efd6-6baf-bfff-be2826433250', '69c80b5a-e4f0-bf3c-c81f-1dbf254829c0', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465646431376335362d626338612d343763332d616138652d613437383531653663663063', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e4a-efd8-6d44-8000-00d0836093e5', 'f550688b-0a28-df7c-97f3-e4947220ec6a', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92439633962383331302d353865642d343566322d383662322d336635616632646437373831aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f35663130633664323838303934343038a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34393936393033376238383334386333a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e4a-f00f-6517-8001-5d173ae218e0', '537eb2c4-941d-74c5-bed0-3666e58817af', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e4a-f143-640b-bfff-d6787a979c7b', '1d1449c8-24d2-38f7-138f-c93bb6d9e76f', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92439623531623230312d616134362d343465342d393133652d323764366564643734313532', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e4a-f162-6bf7-8000-f0834b104c6e', '1ebc857a-332d-a7f7-83c5-e05aa0e9b109', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92434346335336564632d316563352d346336632d613535372d653664346634623065626164aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f35663130633664323838303934343038a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34393936393033376238383334386333a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e4a-f165-63cf-8001-b3b6f1d6537b', 'fe763426-6716-0ee6-a21a-357e9307abfc', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e4a-f00f-6517-8001-5d173ae218e0', '537eb2c4-941d-74c5-bed0-3666e58817af', 0, 'messages', 'msgpack', '\x92c7990593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a6706169642035a474797065a4746f6f6ca46e616d65a3706179a26964d92465313332643066372d613037632d343431382d623933352d643132313864623736616432ac746f6f6c5f63616c6c5f6964b563616c6c5f35663130633664323838303934343038c79c0593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a9706169642035303030a474797065a4746f6f6ca46e616d65a3706179a26964d92465343430343633372d653833642d343936632d613931332d653266306237393439323433ac746f6f6c5f63616c6c5f6964b563616c6c5f34393936393033376238383334386333', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e4a-f289-6178-8002-dad7468e0307', '91111a69-d735-78d6-7852-3c17e7668066', 0, 'messages', 'msgpack', '\x91c8010f0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676585a7636f6e74656e74a4646f6e65b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6ea3656e64a573686f776ebd32203420383265643566333320764838537a6f4343586133624358784ca474797065a26169a26964d92432363936306235302d663330382d343439372d626639642d303934353363376462663164ae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e4a-efd6-6baf-bfff-be2826433250', '69c80b5a-e4f0-bf3c-c81f-1dbf254829c0', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465646431376335362d626338612d343763332d616138652d613437383531653663663063', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e4a-efd8-6d44-8000-00d0836093e5', 'f550688b-0a28-df7c-97f3-e4947220ec6a', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92439633962383331302d353865642d343566322d383662322d336635616632646437373831aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f35663130633664323838303934343038a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34393936393033376238383334386333a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e4a-f81b-6e06-8000-d6d1083089ae', '63429e53-ecd2-d7ef-1100-e072790672a7', -3, '__interrupt__', 'msgpack+aesgcm', '\x705e8de8aa2efb83edbf7a0513f0c81300629f426c0fd5faa69c51cee09d6a4259ca9e20003dab212a872d8a1fc86b936bf264d290aa1aeb75edcc9dcab2fe0c6c0e35220fb50e0c5a2c046b9476aba3dab52937bc2b2573f4d82858b1362ecff9bec661370db66efb3c288174a97c64e709e01459490f013a', '~__pregel_pull, ask');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e4a-f81b-6e06-8000-d6d1083089ae', 'd10a5fbc-4142-291a-e669-09e8a0def1f3', 0, 'log', 'msgpack+aesgcm', '\x6e5c7a27647ad1109f8a379c88d23a063f1825fc643e876d34d63fc9ceea0568e180f2', '~__pregel_pull, quick');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-efd6-6baf-bfff-be2826433250', NULL, NULL, '{"v": 4, "id": "1f206e4a-efd6-6baf-bfff-be2826433250", "ts": "2027-01-02T19:42:46.006051+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.8290168435"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-efd8-6d44-8000-00d0836093e5', '1f206e4a-efd6-6baf-bfff-be2826433250', NULL, '{"v": 4, "id": "1f206e4a-efd8-6d44-8000-00d0836093e5", "ts": "2027-01-02T19:42:46.006907+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000002.6843009245", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000002.6843009245"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-f00f-6517-8001-5d173ae218e0', '1f206e4a-efd8-6d44-8000-00d0836093e5', NULL, '{"v": 4, "id": "1f206e4a-f00f-6517-8001-5d173ae218e0", "ts": "2027-01-02T19:42:46.029211+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.6843009245"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e4a-f143-640b-bfff-d6787a979c7b', NULL, NULL, '{"v": 4, "id": "1f206e4a-f143-640b-bfff-d6787a979c7b", "ts": "2027-01-02T19:42:46.155362+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.1728448099"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "de491ff0-a03d-40b8-85cb-9e2434003515", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e4a-f162-6bf7-8000-f0834b104c6e', '1f206e4a-f143-640b-bfff-d6787a979c7b', NULL, '{"v": 4, "id": "1f206e4a-f162-6bf7-8000-f0834b104c6e", "ts": "2027-01-02T19:42:46.168245+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.1728448099"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.2645127424", "messages": "00000000000000000000000000000002.2645127424", "__start__": "00000000000000000000000000000002.2645127424", "branch:to:model": "00000000000000000000000000000002.2645127424"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "de491ff0-a03d-40b8-85cb-9e2434003515", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e4a-f165-63cf-8001-b3b6f1d6537b', '1f206e4a-f162-6bf7-8000-f0834b104c6e', NULL, '{"v": 4, "id": "1f206e4a-f165-63cf-8001-b3b6f1d6537b", "ts": "2027-01-02T19:42:46.169275+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.2645127424"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.1728448099"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.9338913157", "order": "00000000000000000000000000000002.2645127424", "messages": "00000000000000000000000000000003.9338913157", "__start__": "00000000000000000000000000000002.2645127424", "branch:to:model": "00000000000000000000000000000003.9338913157", "branch:to:tools": "00000000000000000000000000000003.9338913157"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "de491ff0-a03d-40b8-85cb-9e2434003515", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-f289-6178-8002-dad7468e0307', '1f206e4a-f00f-6517-8001-5d173ae218e0', NULL, '{"v": 4, "id": "1f206e4a-f289-6178-8002-dad7468e0307", "ts": "2027-01-02T19:42:46.288803+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.6843009245"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.5108812443"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}, "__interrupt__": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}}, "channel_values": {"step": 2, "branch:to:model": null}, "channel_versions": {"step": "00000000000000000000000000000004.6051017288", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000004.6051017288", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000004.6051017288", "branch:to:tools": "00000000000000000000000000000004.6051017288"}, "updated_channels": ["branch:to:model", "messages", "step"]}', '{"step": 2, "nodes": ["tools"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 2, "counters_since_delta_snapshot": {"messages": [3, 4]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-f299-624b-8003-3ad1f10824df', '1f206e4a-f289-6178-8002-dad7468e0307', NULL, '{"v": 4, "id": "1f206e4a-f299-624b-8003-3ad1f10824df", "ts": "2027-01-02T19:42:46.295386+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.6051017288"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.5108812443"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}, "__interrupt__": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}}, "channel_values": {"step": 3}, "channel_versions": {"step": "00000000000000000000000000000005.3541484573", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000005.3541484573", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000005.3541484573", "branch:to:tools": "00000000000000000000000000000004.6051017288"}, "updated_channels": ["messages", "step"]}', '{"step": 3, "nodes": ["model"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 5]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e4a-f373-6dff-8004-9759952e05af', '1f206e4a-f299-624b-8003-3ad1f10824df', NULL, '{"v": 4, "id": "1f206e4a-f373-6dff-8004-9759952e05af", "ts": "2027-01-02T19:42:46.384970+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.6051017288"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.5108812443"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}, "__interrupt__": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}}, "channel_values": {"note": "vip", "step": 3}, "channel_versions": {"note": "00000000000000000000000000000006.0449026044", "step": "00000000000000000000000000000005.3541484573", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000005.3541484573", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000005.3541484573", "branch:to:tools": "00000000000000000000000000000004.6051017288"}, "updated_channels": ["messages", "note", "step"]}', '{"step": 4, "author": "ana", "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "update", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 6]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e4a-efd6-6baf-bfff-be2826433250', NULL, NULL, '{"v": 4, "id": "1f206e4a-efd6-6baf-bfff-be2826433250", "ts": "2027-01-02T19:42:46.006051+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.8290168435"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e4a-efd8-6d44-8000-00d0836093e5', '1f206e4a-efd6-6baf-bfff-be2826433250', NULL, '{"v": 4, "id": "1f206e4a-efd8-6d44-8000-00d0836093e5", "ts": "2027-01-02T19:42:46.006907+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000002.6843009245", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000002.6843009245"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e4a-f00f-6517-8001-5d173ae218e0', '1f206e4a-efd8-6d44-8000-00d0836093e5', NULL, '{"v": 4, "id": "1f206e4a-f00f-6517-8001-5d173ae218e0", "ts": "2027-01-02T19:42:46.029211+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.6843009245"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "6a594c0a-622e-4ebb-b1de-dfc7b201a213", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e4a-f3de-689a-8002-2e77c5e7720b', '1f206e4a-f00f-6517-8001-5d173ae218e0', NULL, '{"v": 4, "id": "1f206e4a-f3de-689a-8002-2e77c5e7720b", "ts": "2027-01-02T19:42:46.428663+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.6843009245"}, "__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.8290168435"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5108812443", "order": "00000000000000000000000000000002.6843009245", "messages": "00000000000000000000000000000003.5108812443", "__start__": "00000000000000000000000000000002.6843009245", "branch:to:model": "00000000000000000000000000000003.5108812443", "branch:to:tools": "00000000000000000000000000000003.5108812443"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 2, "author": null, "run_id": "d6be29a6-7226-4803-84ae-dbb4ef481bd3", "source": "fork", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 4]}}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e4a-f81a-6af5-bfff-a4f49456db7d', NULL, NULL, '{"v": 4, "id": "1f206e4a-f81a-6af5-bfff-a4f49456db7d", "ts": "2027-01-02T19:42:46.872749+00:00", "versions_seen": {"__input__": {}}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.3427587503"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "3b72b12b-18a8-43f6-b4fc-0e599f48af24", "source": "input", "parents": {}, "run_step": 0}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e4a-f81b-6e06-8000-d6d1083089ae', '1f206e4a-f81a-6af5-bfff-a4f49456db7d', NULL, '{"v": 4, "id": "1f206e4a-f81b-6e06-8000-d6d1083089ae", "ts": "2027-01-02T19:42:46.873234+00:00", "versions_seen": {"__input__": {}, "__start__": {"__start__": "00000000000000000000000000000001.3427587503"}}, "channel_values": {"branch:to:ask": null, "branch:to:quick": null}, "channel_versions": {"amount": "00000000000000000000000000000002.2502294849", "__start__": "00000000000000000000000000000002.2502294849", "branch:to:ask": "00000000000000000000000000000002.2502294849", "branch:to:quick": "00000000000000000000000000000002.2502294849"}, "updated_channels": ["amount", "branch:to:ask", "branch:to:quick"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "3b72b12b-18a8-43f6-b4fc-0e599f48af24", "source": "loop", "parents": {}, "run_step": 0}');
INSERT INTO public.store VALUES ('threadkeep.memories.user.kim', 'e941620e-56fe-4f42-8a64-5fc821dffbd4', '{"id": "e941620e-56fe-4f42-8a64-5fc821dffbd4", "data": null, "kind": "semantic", "text": "Pays by card", "user": "kim", "scope": "user", "source": "user", "call_id": null, "thread_id": null}', '2027-01-02 19:42:46.512238+00', '2027-01-02 19:42:46.512238+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('e132d0f7-a07c-4418-b935-d1218db76ad2', 1, NULL, '6a594c0a-622e-4ebb-b1de-dfc7b201a213', NULL, 1, 1.167, '2027-01-02 19:42:46.056016+00', '2027-01-02 19:42:46.056016+00', '2027-01-02 19:42:46.088152+00', 2, 1, 2, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('c906c875-f797-4ea4-a849-0ab9dd3a3b54', 5, NULL, 'de491ff0-a03d-40b8-85cb-9e2434003515', NULL, 2, NULL, '2027-01-02 19:42:46.185788+00', NULL, NULL, 2, 0, 1, false, false, 'waiting', 'pay', 'once', 'pending', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('f8bcc0c3-907e-41d1-bed2-51156eb749e5', 4, NULL, 'de491ff0-a03d-40b8-85cb-9e2434003515', NULL, 2, 6.413, '2027-01-02 19:42:46.181069+00', '2027-01-02 19:42:46.181069+00', '2027-01-02 19:42:46.189011+00', 2, 1, 2, false, false, 'waiting', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('e4404637-e83d-496c-a913-e2f0b7949243', 2, NULL, '6a594c0a-622e-4ebb-b1de-dfc7b201a213', NULL, 3, 0.339, '2027-01-02 19:42:46.066155+00', '2027-01-02 19:42:46.282234+00', '2027-01-02 19:42:46.289974+00', 2, 1, 4, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5000,"memo":""}', NULL, '"paid 5000"', NULL, NULL);
INSERT INTO public.threadkeep_context VALUES ('vH8SzoCCXa3bCXxL', NULL, '"{\"policy\":[],\"tools\":[{\"name\":\"pay\",\"description\":\"\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"cents\":{\"type\":\"integer\"},\"memo\":{\"default\":\"\",\"type\":\"string\"}},\"required\":[\"cents\"],\"type\":\"object\"}},{\"name\":\"read_long_result\",\"description\":\"Read `length` characters, from `start`, of a tool result that was cut.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"result_id\":{\"type\":\"string\"},\"start\":{\"minimum\":0,\"type\":\"integer\"},\"length\":{\"minimum\":1,\"type\":\"integer\"}},\"required\":[\"result_id\",\"start\",\"length\"],\"type\":\"object\"}}]}"');
INSERT INTO public.threadkeep_edits VALUES ('finished', '1f206e4a-f373-6dff-8004-9759952e05af', '6a594c0a-622e-4ebb-b1de-dfc7b201a213', 'edit', 'ana', '["note"]', '2027-01-02 19:42:46.385334+00');
INSERT INTO public.threadkeep_edits VALUES ('fork', '1f206e4a-f3de-689a-8002-2e77c5e7720b', NULL, 'fork', NULL, '[]', '2027-01-02 19:42:46.432387+00');
INSERT INTO public.threadkeep_encryption VALUES (true, '86f98108ab2868d780d3f5df789e5279e87280b7b72b7ab9d3d1caa3362f39d1');
INSERT INTO public.threadkeep_memories OVERRIDING SYSTEM VALUE VALUES ('e941620e-56fe-4f42-8a64-5fc821dffbd4', 1, 1, 0, 'semantic', 'user', NULL, NULL, -7858467158626667804, '{7248846636888618759,8737306446225152946,7962019243692306184,-4036728367986992928,6739672953619874935,-7306955049626365284,-3250183969724220619}', NULL, NULL, '["483f8796143dba9b0630128d2492c742a9420b576e34689646061ff23f841108",3,62,-7849232753004706614]', '2027-01-02 19:42:46.512238+00', NULL, NULL);
INSERT INTO public.threadkeep_memory_owners OVERRIDING SYSTEM VALUE VALUES (1, 'user', 'kim', '"483f8796143dba9b0630128d2492c742a9420b576e34689646061ff23f841108"', false, 1);
INSERT INTO public.threadkeep_memory_words VALUES (1, -7306955049626365284, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -3250183969724220619, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 6739672953619874935, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -4036728367986992928, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 8737306446225152946, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 7962019243692306184, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 7248846636888618759, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_migrations VALUES (1);
INSERT INTO public.threadkeep_migrations VALUES (2);
INSERT INTO public.threadkeep_migrations VALUES (3);
INSERT INTO public.threadkeep_migrations VALUES (4);
INSERT INTO public.threadkeep_migrations VALUES (5);
INSERT INTO public.threadkeep_migrations VALUES (6);
INSERT INTO public.threadkeep_queue_migrations VALUES (38);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('1cff24f0-f618-495b-88ae-a95ca2dd0777', 2, 'waiting', 'de491ff0-a03d-40b8-85cb-9e2434003515', 'approval', 'pending', 'c906c875-f797-4ea4-a849-0ab9dd3a3b54', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 19:42:46.185788+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('0335b7b3-c93e-4f88-bd51-a1f32a0fff5b', 1, 'finished', '6a594c0a-622e-4ebb-b1de-dfc7b201a213', 'approval', 'approved', 'e4404637-e83d-496c-a913-e2f0b7949243', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', '{"cents":5000,"memo":""}', NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, '[{"by":"ana","at":"2027-01-02T19:42:46.214355Z","reason":null}]', NULL, 'ana', NULL, NULL, 'b313c987-39d0-4c9a-a4c8-82fb13380d30', '2027-01-02 19:42:46.066155+00', NULL, '2027-01-02 19:42:46.214355+00', NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('9871cc02-9093-4962-92e8-edc8ea25d745', 3, 'asking', '3b72b12b-18a8-43f6-b4fc-0e599f48af24', 'question', 'pending', NULL, NULL, '63429e53-ecd2-d7ef-1100-e072790672a7', 0, NULL, NULL, NULL, '~V55GCyAxxU8EC9aQtd8ZC24mdtEd/VJ1bkHyNcQ=', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 19:42:46.915026+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('de491ff0-a03d-40b8-85cb-9e2434003515', 2, 'waiting', 'awaiting_human', '[["running", "2027-01-02T19:42:46.152966+00:00"], ["awaiting_human", "2027-01-02T19:42:46.193006+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92439623531623230312d616134362d343465342d393133652d323764366564643734313532a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.037023}', 1, '1f206e4a-f165-63cf-8001-b3b6f1d6537b', 2, 0, NULL, '2027-01-02 19:42:46.151691+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('6a594c0a-622e-4ebb-b1de-dfc7b201a213', 1, 'finished', 'succeeded', '[["running", "2027-01-02T19:42:45.947911+00:00"], ["awaiting_human", "2027-01-02T19:42:46.114944+00:00"], ["running", "2027-01-02T19:42:46.264778+00:00"], ["succeeded", "2027-01-02T19:42:46.306899+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465646431376335362d626338612d343763332d616138652d613437383531653663663063a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.147108}', 3, '1f206e4a-f299-624b-8003-3ad1f10824df', 3, 0, NULL, '2027-01-02 19:42:45.933352+00', '2027-01-02 19:42:46.306906+00', NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('3b72b12b-18a8-43f6-b4fc-0e599f48af24', 3, 'asking', 'awaiting_human', '[["running", "2027-01-02T19:42:46.851329+00:00"], ["awaiting_human", "2027-01-02T19:42:46.938125+00:00"]]', NULL, 'msgpack+aesgcm', '\xda12a570a2bd2a44eb614b9e516da4bb22096f57984e97182a549353eb3790f7e75e6d8f50', '{}', NULL, NULL, NULL, '{"seconds": 0.056138}', 0, '1f206e4a-f81b-6e06-8000-d6d1083089ae', 6, 0, NULL, '2027-01-02 19:42:46.849488+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('waiting', 'shop', 'kim', 2, NULL, NULL, false, 'de491ff0-a03d-40b8-85cb-9e2434003515', false, '2027-01-02 19:42:46.151691+00', '2027-01-02 19:42:46.151691+00', '{}', NULL, 'awaiting_human', NULL);
INSERT INTO public.threadkeep_threads VALUES ('finished', 'shop', 'kim', 4, NULL, NULL, false, '6a594c0a-622e-4ebb-b1de-dfc7b201a213', true, '2027-01-02 19:42:45.933352+00', '2027-01-02 19:42:46.385334+00', '{}', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('fork', 'shop', 'kim', 5, NULL, NULL, false, NULL, false, '2027-01-02 19:42:46.432387+00', '2027-01-02 19:42:46.432387+00', '{"forked_from": ["finished"]}', '{"id": "d6be29a6-7226-4803-84ae-dbb4ef481bd3", "open": true, "options": {"replay": true}}', NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('asking', 'parallel', NULL, 6, NULL, NULL, false, '3b72b12b-18a8-43f6-b4fc-0e599f48af24', false, '2027-01-02 19:42:46.849488+00', '2027-01-02 19:42:46.849488+00', '{}', NULL, 'awaiting_human', NULL);
SELECT pg_catalog.setval('public.threadkeep_calls_seq_seq', 8, true);
SELECT pg_catalog.setval('public.threadkeep_embedders_id_seq', 1, false);
SELECT pg_catalog.setval('public.threadkeep_epochs', 6, true);
SELECT pg_catalog.setval('public.threadkeep_memories_seq_seq', 1, true);
SELECT pg_catalog.setval('public.threadkeep_memory_owners_id_seq', 1, true);
SELECT pg_catalog.setval('public.threadkeep_queue_events_id_seq', 1, true);
SELECT pg_catalog.setval('public.threadkeep_queue_jobs_id_seq', 1, true);
SELECT pg_catalog.setval('public.threadkeep_queue_periodic_defers_id_seq', 1, false);
SELECT pg_catalog.setval('public.threadkeep_queue_workers_id_seq', 1, false);
SELECT pg_catalog.setval('public.threadkeep_requests_seq_seq', 3, true);
SELECT pg_catalog.setval('public.threadkeep_runs_seq_seq', 3, true);
ALTER TABLE ONLY public.checkpoint_blobs
    ADD CONSTRAINT checkpoint_blobs_pkey PRIMARY KEY (thread_id, checkpoint_ns, channel, version);
ALTER TABLE ONLY public.checkpoint_migrations
    ADD CONSTRAINT checkpoint_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.checkpoint_writes
    ADD CONSTRAINT checkpoint_writes_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id, task_id, idx);
ALTER TABLE ONLY public.checkpoints
    ADD CONSTRAINT checkpoints_pkey PRIMARY KEY (thread_id, checkpoint_ns, checkpoint_id);
ALTER TABLE ONLY public.store_migrations
    ADD CONSTRAINT store_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.store
    ADD CONSTRAINT store_pkey PRIMARY KEY (prefix, key);
ALTER TABLE ONLY public.threadkeep_calls
    ADD CONSTRAINT threadkeep_calls_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_context
    ADD CONSTRAINT threadkeep_context_pkey PRIMARY KEY (digest);
ALTER TABLE ONLY public.threadkeep_edits
    ADD CONSTRAINT threadkeep_edits_pkey PRIMARY KEY (thread_id, checkpoint_id);
ALTER TABLE ONLY public.threadkeep_embedders
    ADD CONSTRAINT threadkeep_embedders_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_encryption
    ADD CONSTRAINT threadkeep_encryption_pkey PRIMARY KEY (only_row);
ALTER TABLE ONLY public.threadkeep_memories
    ADD CONSTRAINT threadkeep_memories_owner_slot_key UNIQUE (owner, slot);
ALTER TABLE ONLY public.threadkeep_memories
    ADD CONSTRAINT threadkeep_memories_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_memory_owners
    ADD CONSTRAINT threadkeep_memory_owners_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_memory_owners
    ADD CONSTRAINT threadkeep_memory_owners_scope_name_key UNIQUE (scope, name);
ALTER TABLE ONLY public.threadkeep_memory_words
    ADD CONSTRAINT threadkeep_memory_words_pkey PRIMARY KEY (owner, word, block);
ALTER TABLE ONLY public.threadkeep_migrations
    ADD CONSTRAINT threadkeep_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.threadkeep_queue_events
    ADD CONSTRAINT threadkeep_queue_events_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_queue_jobs
    ADD CONSTRAINT threadkeep_queue_jobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_queue_migrations
    ADD CONSTRAINT threadkeep_queue_migrations_pkey PRIMARY KEY (v);
ALTER TABLE ONLY public.threadkeep_queue_periodic_defers
    ADD CONSTRAINT threadkeep_queue_periodic_defers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_queue_periodic_defers
    ADD CONSTRAINT threadkeep_queue_periodic_defers_unique UNIQUE (task_name, periodic_id, defer_timestamp);
ALTER TABLE ONLY public.threadkeep_queue_workers
    ADD CONSTRAINT threadkeep_queue_workers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_requests
    ADD CONSTRAINT threadkeep_requests_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_runs
    ADD CONSTRAINT threadkeep_runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_schedules
    ADD CONSTRAINT threadkeep_schedules_pkey PRIMARY KEY (name);
ALTER TABLE ONLY public.threadkeep_threads
    ADD CONSTRAINT threadkeep_threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_tokens
    ADD CONSTRAINT threadkeep_tokens_hash_key UNIQUE (hash);
ALTER TABLE ONLY public.threadkeep_tokens
    ADD CONSTRAINT threadkeep_tokens_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.threadkeep_workers
    ADD CONSTRAINT threadkeep_workers_pkey PRIMARY KEY (id);
CREATE INDEX checkpoint_blobs_thread_id_idx ON public.checkpoint_blobs USING btree (thread_id);
CREATE INDEX checkpoint_writes_thread_id_idx ON public.checkpoint_writes USING btree (thread_id);
CREATE INDEX checkpoints_thread_id_idx ON public.checkpoints USING btree (thread_id);
CREATE INDEX idx_store_expires_at ON public.store USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX idx_threadkeep_queue_jobs_worker_not_null ON public.threadkeep_queue_jobs USING btree (worker_id) WHERE ((worker_id IS NOT NULL) AND (status = 'doing'::public.threadkeep_queue_job_status));
CREATE INDEX idx_threadkeep_queue_workers_last_heartbeat ON public.threadkeep_queue_workers USING btree (last_heartbeat);
CREATE INDEX store_prefix_idx ON public.store USING btree (prefix text_pattern_ops);
CREATE INDEX threadkeep_calls_loose ON public.threadkeep_calls USING btree (thread_id) WHERE ((status = ANY (ARRAY['pending'::text, 'ready'::text, 'started'::text])) OR unknown OR untold);
CREATE INDEX threadkeep_calls_order ON public.threadkeep_calls USING btree (seq);
CREATE INDEX threadkeep_calls_status ON public.threadkeep_calls USING btree (status, seq) WHERE (status <> 'succeeded'::text);
CREATE INDEX threadkeep_calls_thread ON public.threadkeep_calls USING btree (thread_id, seq);
CREATE INDEX threadkeep_calls_tool ON public.threadkeep_calls USING btree (tool, seq);
CREATE INDEX threadkeep_context_thread ON public.threadkeep_context USING btree (thread_id) WHERE (thread_id IS NOT NULL);
CREATE INDEX threadkeep_memories_digest ON public.threadkeep_memories USING btree (digest) WHERE (digest IS NOT NULL);
CREATE INDEX threadkeep_memories_order ON public.threadkeep_memories USING btree (seq);
CREATE INDEX threadkeep_memories_thread ON public.threadkeep_memories USING btree (thread_id) WHERE (thread_id IS NOT NULL);
CREATE INDEX threadkeep_queue_events_job_id_fkey_v1 ON public.threadkeep_queue_events USING btree (job_id);
CREATE INDEX threadkeep_queue_jobs_id_lock_idx_v1 ON public.threadkeep_queue_jobs USING btree (id, lock) WHERE (status = ANY (ARRAY['todo'::public.threadkeep_queue_job_status, 'doing'::public.threadkeep_queue_job_status]));
CREATE UNIQUE INDEX threadkeep_queue_jobs_lock_idx_v1 ON public.threadkeep_queue_jobs USING btree (lock) WHERE (status = 'doing'::public.threadkeep_queue_job_status);
CREATE INDEX threadkeep_queue_jobs_priority_idx_v1 ON public.threadkeep_queue_jobs USING btree (priority DESC, id) WHERE (status = 'todo'::public.threadkeep_queue_job_status);
CREATE INDEX threadkeep_queue_jobs_queue_name_idx_v1 ON public.threadkeep_queue_jobs USING btree (queue_name);
CREATE UNIQUE INDEX threadkeep_queue_jobs_queueing_lock_idx_v1 ON public.threadkeep_queue_jobs USING btree (queueing_lock) WHERE (status = 'todo'::public.threadkeep_queue_job_status);
CREATE INDEX threadkeep_queue_periodic_defers_job_id_fkey_v1 ON public.threadkeep_queue_periodic_defers USING btree (job_id);
CREATE INDEX threadkeep_requests_inbox ON public.threadkeep_requests USING btree (seq) WHERE (status = 'pending'::text);
CREATE UNIQUE INDEX threadkeep_requests_one_per_call ON public.threadkeep_requests USING btree (call_id) WHERE (status = 'pending'::text);
CREATE UNIQUE INDEX threadkeep_requests_one_per_task ON public.threadkeep_requests USING btree (run_id, task, "position") WHERE ((task IS NOT NULL) AND (status <> 'withdrawn'::text));
CREATE INDEX threadkeep_requests_open ON public.threadkeep_requests USING btree (thread_id) WHERE (status = 'pending'::text);
CREATE INDEX threadkeep_requests_order ON public.threadkeep_requests USING btree (seq);
CREATE INDEX threadkeep_requests_thread ON public.threadkeep_requests USING btree (thread_id, seq);
CREATE INDEX threadkeep_runs_delayed ON public.threadkeep_runs USING btree (start_at) WHERE ((start_at IS NOT NULL) AND (ended_at IS NULL));
CREATE INDEX threadkeep_runs_due ON public.threadkeep_runs USING btree (due_at) WHERE ((due_at IS NOT NULL) AND ((ended_at IS NULL) OR undoing));
CREATE UNIQUE INDEX threadkeep_runs_one_active ON public.threadkeep_runs USING btree (thread_id) WHERE (status = ANY (ARRAY['running'::text, 'awaiting_tool'::text, 'awaiting_human'::text]));
CREATE INDEX threadkeep_runs_open ON public.threadkeep_runs USING btree (thread_id, seq) WHERE ((ended_at IS NULL) OR undoing);
CREATE INDEX threadkeep_runs_order ON public.threadkeep_runs USING btree (seq);
CREATE UNIQUE INDEX threadkeep_runs_request ON public.threadkeep_runs USING btree (thread_id, request_id) WHERE (request_id IS NOT NULL);
CREATE INDEX threadkeep_runs_status ON public.threadkeep_runs USING btree (status, seq) WHERE (status <> 'succeeded'::text);
CREATE INDEX threadkeep_runs_thread ON public.threadkeep_runs USING btree (thread_id, seq);
CREATE INDEX threadkeep_threads_graph ON public.threadkeep_threads USING btree (graph, updated_at, id);
CREATE INDEX threadkeep_threads_metadata ON public.threadkeep_threads USING gin ((
CASE
    WHEN (metadata ~~ '{%'::text) THEN (metadata)::jsonb
    ELSE NULL::jsonb
END) jsonb_path_ops) WHERE (metadata IS NOT NULL);
CREATE INDEX threadkeep_threads_prefix ON public.threadkeep_threads USING btree (id text_pattern_ops);
CREATE INDEX threadkeep_threads_recent ON public.threadkeep_threads USING btree (updated_at, id);
CREATE INDEX threadkeep_threads_standing ON public.threadkeep_threads USING btree (standing, updated_at, id) WHERE (standing IS NOT NULL);
CREATE INDEX threadkeep_threads_user ON public.threadkeep_threads USING btree (user_id, updated_at, id) WHERE (user_id IS NOT NULL);
CREATE INDEX threadkeep_tokens_parent ON public.threadkeep_tokens USING btree (parent) WHERE (parent IS NOT NULL);
CREATE TRIGGER threadkeep_deliver AFTER INSERT OR UPDATE OF due_at ON public.threadkeep_runs FOR EACH ROW WHEN ((new.due_at IS NOT NULL)) EXECUTE FUNCTION public.threadkeep_deliver();
CREATE TRIGGER threadkeep_deliver AFTER UPDATE OF owner ON public.threadkeep_threads FOR EACH ROW WHEN ((NOT (old.idle OR new.idle))) EXECUTE FUNCTION public.threadkeep_deliver();
CREATE TRIGGER threadkeep_move_run BEFORE INSERT OR UPDATE OF status ON public.threadkeep_runs FOR EACH ROW EXECUTE FUNCTION public.threadkeep_move_run();
CREATE TRIGGER threadkeep_queue_jobs_notify_queue_job_aborted_v1 AFTER UPDATE OF abort_requested ON public.threadkeep_queue_jobs FOR EACH ROW WHEN (((old.abort_requested = false) AND (new.abort_requested = true) AND (new.status = 'doing'::public.threadkeep_queue_job_status))) EXECUTE FUNCTION public.threadkeep_queue_notify_queue_abort_job_v1();
CREATE TRIGGER threadkeep_queue_jobs_notify_queue_job_inserted_v1 AFTER INSERT ON public.threadkeep_queue_jobs FOR EACH ROW WHEN ((new.status = 'todo'::public.threadkeep_queue_job_status)) EXECUTE FUNCTION public.threadkeep_queue_notify_queue_job_inserted_v1();
CREATE TRIGGER threadkeep_queue_trigger_abort_requested_events_v1 AFTER UPDATE OF abort_requested ON public.threadkeep_queue_jobs FOR EACH ROW WHEN ((new.abort_requested = true)) EXECUTE FUNCTION public.threadkeep_queue_trigger_abort_requested_events_procedure_v1();
CREATE TRIGGER threadkeep_queue_trigger_delete_jobs_v1 BEFORE DELETE ON public.threadkeep_queue_jobs FOR EACH ROW EXECUTE FUNCTION public.threadkeep_queue_unlink_periodic_defers_v1();
CREATE TRIGGER threadkeep_queue_trigger_scheduled_events_v1 AFTER INSERT OR UPDATE ON public.threadkeep_queue_jobs FOR EACH ROW WHEN (((new.scheduled_at IS NOT NULL) AND (new.status = 'todo'::public.threadkeep_queue_job_status))) EXECUTE FUNCTION public.threadkeep_queue_trigger_function_scheduled_events_v1();
CREATE TRIGGER threadkeep_queue_trigger_status_events_insert_v1 AFTER INSERT ON public.threadkeep_queue_jobs FOR EACH ROW WHEN ((new.status = 'todo'::public.threadkeep_queue_job_status)) EXECUTE FUNCTION public.threadkeep_queue_trigger_function_status_events_insert_v1();
CREATE TRIGGER threadkeep_queue_trigger_status_events_update_v1 AFTER UPDATE OF status ON public.threadkeep_queue_jobs FOR EACH ROW EXECUTE FUNCTION public.threadkeep_queue_trigger_function_status_events_update_v1();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.checkpoint_blobs FOR EACH ROW WHEN ((new.type !~~ '%+aesgcm'::text)) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.checkpoint_writes FOR EACH ROW WHEN ((new.type !~~ '%+aesgcm'::text)) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_calls FOR EACH ROW WHEN (((new.args !~~ '~%'::text) OR (new.reasoning !~~ '~%'::text) OR (new.output !~~ '~%'::text) OR (new.error !~~ '~%'::text) OR (new.note !~~ '~%'::text))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_context FOR EACH ROW WHEN ((new.part !~~ '~%'::text)) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_memories FOR EACH ROW EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_requests FOR EACH ROW WHEN (((new.args !~~ '~%'::text) OR (new.final_args !~~ '~%'::text) OR (new.description !~~ '~%'::text) OR (new.question !~~ '~%'::text) OR (new.votes !~~ '~%'::text) OR (new.reason !~~ '~%'::text) OR (new.answer !~~ '~%'::text))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_runs FOR EACH ROW WHEN (((new.input_type !~~ '%+aesgcm'::text) OR (new.error !~~ '~%'::text) OR (new.metadata !~~ '~%'::text))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_insert AFTER INSERT ON public.threadkeep_threads FOR EACH ROW WHEN ((new.metadata !~~ '~%'::text)) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.checkpoint_blobs FOR EACH ROW WHEN (((new.type !~~ '%+aesgcm'::text) AND (new.type IS DISTINCT FROM old.type))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.checkpoint_writes FOR EACH ROW WHEN (((new.type !~~ '%+aesgcm'::text) AND (new.type IS DISTINCT FROM old.type))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.threadkeep_calls FOR EACH ROW WHEN ((((new.args !~~ '~%'::text) AND (new.args IS DISTINCT FROM old.args)) OR ((new.reasoning !~~ '~%'::text) AND (new.reasoning IS DISTINCT FROM old.reasoning)) OR ((new.output !~~ '~%'::text) AND (new.output IS DISTINCT FROM old.output)) OR ((new.error !~~ '~%'::text) AND (new.error IS DISTINCT FROM old.error)) OR ((new.note !~~ '~%'::text) AND (new.note IS DISTINCT FROM old.note)))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.threadkeep_context FOR EACH ROW WHEN (((new.part !~~ '~%'::text) AND (new.part IS DISTINCT FROM old.part))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.threadkeep_requests FOR EACH ROW WHEN ((((new.args !~~ '~%'::text) AND (new.args IS DISTINCT FROM old.args)) OR ((new.final_args !~~ '~%'::text) AND (new.final_args IS DISTINCT FROM old.final_args)) OR ((new.description !~~ '~%'::text) AND (new.description IS DISTINCT FROM old.description)) OR ((new.question !~~ '~%'::text) AND (new.question IS DISTINCT FROM old.question)) OR ((new.votes !~~ '~%'::text) AND (new.votes IS DISTINCT FROM old.votes)) OR ((new.reason !~~ '~%'::text) AND (new.reason IS DISTINCT FROM old.reason)) OR ((new.answer !~~ '~%'::text) AND (new.answer IS DISTINCT FROM old.answer)))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.threadkeep_runs FOR EACH ROW WHEN ((((new.input_type !~~ '%+aesgcm'::text) AND (new.input_type IS DISTINCT FROM old.input_type)) OR ((new.error !~~ '~%'::text) AND (new.error IS DISTINCT FROM old.error)) OR ((new.metadata !~~ '~%'::text) AND (new.metadata IS DISTINCT FROM old.metadata)))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_sealed_update AFTER UPDATE ON public.threadkeep_threads FOR EACH ROW WHEN (((new.metadata !~~ '~%'::text) AND (new.metadata IS DISTINCT FROM old.metadata))) EXECUTE FUNCTION public.threadkeep_refuse_plain();
CREATE TRIGGER threadkeep_standing_delayed AFTER UPDATE OF start_at ON public.threadkeep_runs FOR EACH ROW EXECUTE FUNCTION public.threadkeep_note_standing();
CREATE TRIGGER threadkeep_standing_moved AFTER UPDATE OF status, undoing, due_at ON public.threadkeep_runs FOR EACH ROW WHEN (((new.status <> ALL (ARRAY['running'::text, 'succeeded'::text])) OR (old.status <> 'running'::text))) EXECUTE FUNCTION public.threadkeep_note_standing();
CREATE TRIGGER threadkeep_standing_new AFTER INSERT ON public.threadkeep_runs FOR EACH ROW WHEN ((new.status <> ALL (ARRAY['running'::text, 'succeeded'::text]))) EXECUTE FUNCTION public.threadkeep_note_standing();
CREATE TRIGGER threadkeep_undeliver AFTER DELETE ON public.threadkeep_threads FOR EACH ROW EXECUTE FUNCTION public.threadkeep_deliver();
ALTER TABLE ONLY public.threadkeep_context
    ADD CONSTRAINT threadkeep_context_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_edits
    ADD CONSTRAINT threadkeep_edits_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_memories
    ADD CONSTRAINT threadkeep_memories_owner_fkey FOREIGN KEY (owner) REFERENCES public.threadkeep_memory_owners(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_queue_events
    ADD CONSTRAINT threadkeep_queue_events_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.threadkeep_queue_jobs(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_queue_jobs
    ADD CONSTRAINT threadkeep_queue_jobs_worker_id_fkey FOREIGN KEY (worker_id) REFERENCES public.threadkeep_queue_workers(id) ON DELETE SET NULL;
ALTER TABLE ONLY public.threadkeep_queue_periodic_defers
    ADD CONSTRAINT threadkeep_queue_periodic_defers_job_id_fkey FOREIGN KEY (job_id) REFERENCES public.threadkeep_queue_jobs(id);
ALTER TABLE ONLY public.threadkeep_requests
    ADD CONSTRAINT threadkeep_requests_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_runs
    ADD CONSTRAINT threadkeep_runs_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_tokens
    ADD CONSTRAINT threadkeep_tokens_parent_fkey FOREIGN KEY (parent) REFERENCES public.threadkeep_tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_workers
    ADD CONSTRAINT threadkeep_workers_id_fkey FOREIGN KEY (id) REFERENCES public.threadkeep_queue_workers(id) ON DELETE CASCADE;
