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
CREATE FUNCTION public.threadkeep_descendants(threads text[]) RETURNS text[]
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    RETURN ARRAY(SELECT id FROM threadkeep_threads WHERE ancestors && threads);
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
CREATE FUNCTION public.threadkeep_lock_all(threads text[]) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    AS $$
BEGIN
    PERFORM FROM threadkeep_threads WHERE id = ANY (threads)
    ORDER BY cardinality(ancestors) NULLS FIRST, id FOR UPDATE;
    RETURN true;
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
CREATE FUNCTION public.threadkeep_wake_parent() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
DECLARE
    goes_on boolean := TG_OP = 'UPDATE' AND OLD.status = 'awaiting_human';
BEGIN
    UPDATE threadkeep_runs SET due_at = now()
    WHERE id = (OLD.options -> 'parent' ->> 'run_id')::uuid AND ended_at IS NULL
        AND NOT (goes_on AND status = 'awaiting_tool');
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
    ancestors text[],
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
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', '__start__', '00000000000000000000000000000001.4518675324', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465323932343265352d626136392d346131312d613831322d343966626261656233313862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', 'order', '00000000000000000000000000000002.0701503798', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', '__start__', '00000000000000000000000000000001.0094616757', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92435303430623364662d656239312d343062312d383034332d373535386531356138333532a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', 'order', '00000000000000000000000000000002.2659488123', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', '__start__', '00000000000000000000000000000001.4518675324', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465323932343265352d626136392d346131312d613831322d343966626261656233313862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', 'order', '00000000000000000000000000000002.0701503798', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', '__start__', '00000000000000000000000000000001.7586169847', 'msgpack+aesgcm', '\x2a6fa6598b8e9847e1a20dca806fc3121d7aeddba9f4555c0bdacf4703fa581894d1ff06f0');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', 'amount', '00000000000000000000000000000002.6902224976', 'msgpack+aesgcm', '\x0486de602455c9c42f0dd88cea36a52c983c84220af43380bd9ddcc4db');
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
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', '6fc0106d-ecea-35ae-a669-77774c0c3290', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465323932343265352d626136392d346131312d613831322d343966626261656233313862', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9c-d55f-67b8-8000-667b89f17786', 'bfa77c37-72c1-c505-77c1-f61c0e744853', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92434303766383762392d636330382d343461662d626362312d376462366630386166343063aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f36326638653437663435623931636139a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62663365343737306132353730393331a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9c-d561-688e-8001-044302552c95', '1bd495ad-50d9-6442-f4ed-b99af4789c2e', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9c-d582-6b29-bfff-fb4639c1afb7', 'ea63783b-4174-0f6f-3f19-405415e858f1', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92435303430623364662d656239312d343062312d383034332d373535386531356138333532', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9c-d583-6814-8000-432451ed249a', 'e3f8836e-4c22-0b0e-7cd0-e08f3fed0334', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92435333062356634352d373261632d343761372d396465612d333436616661383964636466aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f36326638653437663435623931636139a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62663365343737306132353730393331a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9c-d585-6314-8001-95f89222518e', '31703cef-0f62-8e1d-c719-eaa2e060f295', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9c-d561-688e-8001-044302552c95', '1bd495ad-50d9-6442-f4ed-b99af4789c2e', 0, 'messages', 'msgpack', '\x92c7990593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a6706169642035a474797065a4746f6f6ca46e616d65a3706179a26964d92461663232346134362d316164372d343931632d383831622d643661383831316135386564ac746f6f6c5f63616c6c5f6964b563616c6c5f36326638653437663435623931636139c79c0593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a9706169642035303030a474797065a4746f6f6ca46e616d65a3706179a26964d92464636334373333332d303865302d343637332d623930632d626434626266373334306235ac746f6f6c5f63616c6c5f6964b563616c6c5f62663365343737306132353730393331', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9c-d5b0-6670-8002-8bd9bdb44d8b', '7a5965b0-0fca-2c86-3947-3f048c5ff27d', 0, 'messages', 'msgpack', '\x91c8010f0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676585a7636f6e74656e74a4646f6e65b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6ea3656e64a573686f776ebd32203420383265643566333320764838537a6f4343586133624358784ca474797065a26169a26964d92466333231376266342d396266652d343663342d393365322d343161323533323661393366ae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', '6fc0106d-ecea-35ae-a669-77774c0c3290', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465323932343265352d626136392d346131312d613831322d343966626261656233313862', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e9c-d55f-67b8-8000-667b89f17786', 'bfa77c37-72c1-c505-77c1-f61c0e744853', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92434303766383762392d636330382d343461662d626362312d376462366630386166343063aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f36326638653437663435623931636139a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62663365343737306132353730393331a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e9c-d67f-682c-8000-4d5037a116af', '5d76f30f-a745-8aec-1fe4-f56f91503045', -3, '__interrupt__', 'msgpack+aesgcm', '\x596aae8f20bc6a79000b0bd43012002174836864160609ca0ff903df7a9cc3ff5ca1458ed740d9418800cd63462abba477821a68d30e5133695b75cef1dabd247641b52267c8b3cec64162ba1af8dffdb44517af080d6cd611f965128e2b71769c92f1a2cc34bb0e3bba401c8e9b48c379380e49a0850e630b', '~__pregel_pull, ask');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e9c-d67f-682c-8000-4d5037a116af', '5913cdc1-c09b-9bcd-463c-4682d9a9d774', 0, 'log', 'msgpack+aesgcm', '\xa9ef0a4e725174c489dc0490af7345d74a14314b05134a64a50b7130f7c61aa8747187', '~__pregel_pull, quick');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', NULL, NULL, '{"v": 4, "id": "1f206e9c-d55d-6cb8-bfff-0d63c9762699", "ts": "2027-01-02T20:19:24.400958+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.4518675324"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d55f-67b8-8000-667b89f17786', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', NULL, '{"v": 4, "id": "1f206e9c-d55f-67b8-8000-667b89f17786", "ts": "2027-01-02T20:19:24.401648+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.4518675324"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000002.0701503798", "__start__": "00000000000000000000000000000002.0701503798", "branch:to:model": "00000000000000000000000000000002.0701503798"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d561-688e-8001-044302552c95', '1f206e9c-d55f-67b8-8000-667b89f17786', NULL, '{"v": 4, "id": "1f206e9c-d561-688e-8001-044302552c95", "ts": "2027-01-02T20:19:24.402489+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0701503798"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7652372289", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000003.7652372289", "branch:to:model": "00000000000000000000000000000003.7652372289", "branch:to:tools": "00000000000000000000000000000003.7652372289"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9c-d582-6b29-bfff-fb4639c1afb7', NULL, NULL, '{"v": 4, "id": "1f206e9c-d582-6b29-bfff-fb4639c1afb7", "ts": "2027-01-02T20:19:24.416076+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.0094616757"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "bfd40e26-389d-464d-b9a3-7ac8d21c7f20", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9c-d583-6814-8000-432451ed249a', '1f206e9c-d582-6b29-bfff-fb4639c1afb7', NULL, '{"v": 4, "id": "1f206e9c-d583-6814-8000-432451ed249a", "ts": "2027-01-02T20:19:24.416404+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.0094616757"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.2659488123", "messages": "00000000000000000000000000000002.2659488123", "__start__": "00000000000000000000000000000002.2659488123", "branch:to:model": "00000000000000000000000000000002.2659488123"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "bfd40e26-389d-464d-b9a3-7ac8d21c7f20", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9c-d585-6314-8001-95f89222518e', '1f206e9c-d583-6814-8000-432451ed249a', NULL, '{"v": 4, "id": "1f206e9c-d585-6314-8001-95f89222518e", "ts": "2027-01-02T20:19:24.417094+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.2659488123"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.2933939998", "order": "00000000000000000000000000000002.2659488123", "messages": "00000000000000000000000000000003.2933939998", "branch:to:model": "00000000000000000000000000000003.2933939998", "branch:to:tools": "00000000000000000000000000000003.2933939998"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "bfd40e26-389d-464d-b9a3-7ac8d21c7f20", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d5b0-6670-8002-8bd9bdb44d8b', '1f206e9c-d561-688e-8001-044302552c95', NULL, '{"v": 4, "id": "1f206e9c-d5b0-6670-8002-8bd9bdb44d8b", "ts": "2027-01-02T20:19:24.434792+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0701503798"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.7652372289"}}, "channel_values": {"step": 2, "branch:to:model": null}, "channel_versions": {"step": "00000000000000000000000000000004.2846578578", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000004.2846578578", "branch:to:model": "00000000000000000000000000000004.2846578578", "branch:to:tools": "00000000000000000000000000000004.2846578578"}, "updated_channels": ["branch:to:model", "messages", "step"]}', '{"step": 2, "nodes": ["tools"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 2, "counters_since_delta_snapshot": {"messages": [3, 4]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d5b4-6cf7-8003-68f4b7b0ea1a', '1f206e9c-d5b0-6670-8002-8bd9bdb44d8b', NULL, '{"v": 4, "id": "1f206e9c-d5b4-6cf7-8003-68f4b7b0ea1a", "ts": "2027-01-02T20:19:24.436598+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.2846578578"}}, "channel_values": {"step": 3}, "channel_versions": {"step": "00000000000000000000000000000005.9726142062", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000005.9726142062", "branch:to:model": "00000000000000000000000000000005.9726142062"}, "updated_channels": ["messages", "step"]}', '{"step": 3, "nodes": ["model"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 5]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9c-d5dc-6921-8004-2eb0b738490a', '1f206e9c-d5b4-6cf7-8003-68f4b7b0ea1a', NULL, '{"v": 4, "id": "1f206e9c-d5dc-6921-8004-2eb0b738490a", "ts": "2027-01-02T20:19:24.452882+00:00", "versions_seen": {}, "channel_values": {"note": "vip", "step": 3}, "channel_versions": {"note": "00000000000000000000000000000006.4657363541", "step": "00000000000000000000000000000005.9726142062", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000005.9726142062"}, "updated_channels": ["messages", "note", "step"]}', '{"step": 4, "author": "ana", "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "update", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 6]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', NULL, NULL, '{"v": 4, "id": "1f206e9c-d55d-6cb8-bfff-0d63c9762699", "ts": "2027-01-02T20:19:24.400958+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.4518675324"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9c-d55f-67b8-8000-667b89f17786', '1f206e9c-d55d-6cb8-bfff-0d63c9762699', NULL, '{"v": 4, "id": "1f206e9c-d55f-67b8-8000-667b89f17786", "ts": "2027-01-02T20:19:24.401648+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.4518675324"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000002.0701503798", "__start__": "00000000000000000000000000000002.0701503798", "branch:to:model": "00000000000000000000000000000002.0701503798"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9c-d561-688e-8001-044302552c95', '1f206e9c-d55f-67b8-8000-667b89f17786', NULL, '{"v": 4, "id": "1f206e9c-d561-688e-8001-044302552c95", "ts": "2027-01-02T20:19:24.402489+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0701503798"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7652372289", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000003.7652372289", "branch:to:model": "00000000000000000000000000000003.7652372289", "branch:to:tools": "00000000000000000000000000000003.7652372289"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "660cd816-9c8b-47ea-b019-7a3ad1872362", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9c-d5eb-6bbf-8002-d3408c77b5a7', '1f206e9c-d561-688e-8001-044302552c95', NULL, '{"v": 4, "id": "1f206e9c-d5eb-6bbf-8002-d3408c77b5a7", "ts": "2027-01-02T20:19:24.459093+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0701503798"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7652372289", "order": "00000000000000000000000000000002.0701503798", "messages": "00000000000000000000000000000003.7652372289", "branch:to:model": "00000000000000000000000000000003.7652372289", "branch:to:tools": "00000000000000000000000000000003.7652372289"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 2, "author": null, "run_id": "9742b5ea-91eb-4ee7-8bb2-8c3547ca2c08", "source": "fork", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 4]}}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e9c-d67e-6505-bfff-d4cdccfcb3ca', NULL, NULL, '{"v": 4, "id": "1f206e9c-d67e-6505-bfff-d4cdccfcb3ca", "ts": "2027-01-02T20:19:24.519138+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.7586169847"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "6af4e6a3-fbc4-4885-b7b3-ce85ce7be8e8", "source": "input", "parents": {}, "run_step": 0}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e9c-d67f-682c-8000-4d5037a116af', '1f206e9c-d67e-6505-bfff-d4cdccfcb3ca', NULL, '{"v": 4, "id": "1f206e9c-d67f-682c-8000-4d5037a116af", "ts": "2027-01-02T20:19:24.519555+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.7586169847"}}, "channel_values": {"branch:to:ask": null, "branch:to:quick": null}, "channel_versions": {"amount": "00000000000000000000000000000002.6902224976", "__start__": "00000000000000000000000000000002.6902224976", "branch:to:ask": "00000000000000000000000000000002.6902224976", "branch:to:quick": "00000000000000000000000000000002.6902224976"}, "updated_channels": ["amount", "branch:to:ask", "branch:to:quick"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "6af4e6a3-fbc4-4885-b7b3-ce85ce7be8e8", "source": "loop", "parents": {}, "run_step": 0}');
INSERT INTO public.store VALUES ('threadkeep.memories.user.kim', 'e4201a34-d6f2-45cd-b560-e16e4f04821f', '{"id": "e4201a34-d6f2-45cd-b560-e16e4f04821f", "data": null, "kind": "semantic", "text": "Pays by card", "user": "kim", "scope": "user", "source": "user", "call_id": null, "thread_id": null}', '2027-01-02 20:19:24.466392+00', '2027-01-02 20:19:24.466392+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('af224a46-1ad7-491c-881b-d6a8811a58ed', 1, NULL, '660cd816-9c8b-47ea-b019-7a3ad1872362', NULL, 1, 0.536, '2027-01-02 20:19:24.406378+00', '2027-01-02 20:19:24.406378+00', '2027-01-02 20:19:24.410064+00', 2, 1, 2, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('4c8ee01f-d074-42b8-bcc1-6b6663f01ba5', 5, NULL, 'bfd40e26-389d-464d-b9a3-7ac8d21c7f20', NULL, 2, NULL, '2027-01-02 20:19:24.418992+00', NULL, NULL, 2, 0, 1, false, false, 'waiting', 'pay', 'once', 'pending', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('bca905bc-2428-4b3b-a148-ebbad68da3e6', 4, NULL, 'bfd40e26-389d-464d-b9a3-7ac8d21c7f20', NULL, 2, 0.977, '2027-01-02 20:19:24.418339+00', '2027-01-02 20:19:24.418339+00', '2027-01-02 20:19:24.420252+00', 2, 1, 2, false, false, 'waiting', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('dcc47333-08e0-4673-b90c-bd4bbf7340b5', 2, NULL, '660cd816-9c8b-47ea-b019-7a3ad1872362', NULL, 3, 0.194, '2027-01-02 20:19:24.408491+00', '2027-01-02 20:19:24.433414+00', '2027-01-02 20:19:24.435363+00', 2, 1, 4, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5000,"memo":""}', NULL, '"paid 5000"', NULL, NULL);
INSERT INTO public.threadkeep_context VALUES ('vH8SzoCCXa3bCXxL', NULL, '"{\"policy\":[],\"tools\":[{\"name\":\"pay\",\"description\":\"\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"cents\":{\"type\":\"integer\"},\"memo\":{\"default\":\"\",\"type\":\"string\"}},\"required\":[\"cents\"],\"type\":\"object\"}},{\"name\":\"read_long_result\",\"description\":\"Read `length` characters, from `start`, of a tool result that was cut.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"result_id\":{\"type\":\"string\"},\"start\":{\"minimum\":0,\"type\":\"integer\"},\"length\":{\"minimum\":1,\"type\":\"integer\"}},\"required\":[\"result_id\",\"start\",\"length\"],\"type\":\"object\"}}]}"');
INSERT INTO public.threadkeep_edits VALUES ('finished', '1f206e9c-d5dc-6921-8004-2eb0b738490a', '660cd816-9c8b-47ea-b019-7a3ad1872362', 'edit', 'ana', '["note"]', '2027-01-02 20:19:24.453069+00');
INSERT INTO public.threadkeep_edits VALUES ('fork', '1f206e9c-d5eb-6bbf-8002-d3408c77b5a7', NULL, 'fork', NULL, '[]', '2027-01-02 20:19:24.459665+00');
INSERT INTO public.threadkeep_encryption VALUES (true, '86f98108ab2868d780d3f5df789e5279e87280b7b72b7ab9d3d1caa3362f39d1');
INSERT INTO public.threadkeep_memories OVERRIDING SYSTEM VALUE VALUES ('e4201a34-d6f2-45cd-b560-e16e4f04821f', 1, 1, 0, 'semantic', 'user', NULL, NULL, 6274355551811422381, '{891845405661452003,2499491215519443033,-2064640340447092446,3935251365886711004,-4047663093192259346,1915186956700193219,-134544253976283125}', NULL, NULL, '["b6bbe6ed7e9c80aa705997d5d4bdcada7b8306a0990d7313f8233bad579d1ec9",3,50,-6329960656034311543]', '2027-01-02 20:19:24.466392+00', NULL, NULL);
INSERT INTO public.threadkeep_memory_owners OVERRIDING SYSTEM VALUE VALUES (1, 'user', 'kim', '"b6bbe6ed7e9c80aa705997d5d4bdcada7b8306a0990d7313f8233bad579d1ec9"', false, 1);
INSERT INTO public.threadkeep_memory_words VALUES (1, 2499491215519443033, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -4047663093192259346, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 1915186956700193219, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -2064640340447092446, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 3935251365886711004, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -134544253976283125, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 891845405661452003, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_migrations VALUES (1);
INSERT INTO public.threadkeep_migrations VALUES (2);
INSERT INTO public.threadkeep_migrations VALUES (3);
INSERT INTO public.threadkeep_migrations VALUES (4);
INSERT INTO public.threadkeep_migrations VALUES (5);
INSERT INTO public.threadkeep_migrations VALUES (6);
INSERT INTO public.threadkeep_migrations VALUES (7);
INSERT INTO public.threadkeep_queue_migrations VALUES (38);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('9083105d-b5a9-4372-98d0-ccbc43242557', 2, 'waiting', 'bfd40e26-389d-464d-b9a3-7ac8d21c7f20', 'approval', 'pending', '4c8ee01f-d074-42b8-bcc1-6b6663f01ba5', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 20:19:24.418992+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('e05bcc19-ffd4-4e15-afb9-e389f87a8547', 1, 'finished', '660cd816-9c8b-47ea-b019-7a3ad1872362', 'approval', 'approved', 'dcc47333-08e0-4673-b90c-bd4bbf7340b5', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', '{"cents":5000,"memo":""}', NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, '[{"by":"ana","at":"2027-01-02T20:19:24.423801Z","reason":null}]', NULL, 'ana', NULL, NULL, '1f829547-d0bc-4440-8f2a-c4d0d2ea74fe', '2027-01-02 20:19:24.408491+00', NULL, '2027-01-02 20:19:24.423801+00', NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('11281d77-67a4-4fb8-91d6-ef9b54f9e0aa', 3, 'asking', '6af4e6a3-fbc4-4885-b7b3-ce85ce7be8e8', 'question', 'pending', NULL, NULL, '5d76f30f-a745-8aec-1fe4-f56f91503045', 0, NULL, NULL, NULL, '~egizyC5MMFxdo9zkDyOkJCQAR/u4SvqQhCY2vnY=', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 20:19:24.52331+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('bfd40e26-389d-464d-b9a3-7ac8d21c7f20', 2, 'waiting', 'awaiting_human', '[["running", "2027-01-02T20:19:24.415167+00:00"], ["awaiting_human", "2027-01-02T20:19:24.421382+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92435303430623364662d656239312d343062312d383034332d373535386531356138333532a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.004611}', 1, '1f206e9c-d585-6314-8001-95f89222518e', 2, 0, NULL, '2027-01-02 20:19:24.414871+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('660cd816-9c8b-47ea-b019-7a3ad1872362', 1, 'finished', 'succeeded', '[["running", "2027-01-02T20:19:24.386325+00:00"], ["awaiting_human", "2027-01-02T20:19:24.412792+00:00"], ["running", "2027-01-02T20:19:24.430265+00:00"], ["succeeded", "2027-01-02T20:19:24.438085+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92465323932343265352d626136392d346131312d613831322d343966626261656233313862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.017435}', 3, '1f206e9c-d5b4-6cf7-8003-68f4b7b0ea1a', 3, 0, NULL, '2027-01-02 20:19:24.384544+00', '2027-01-02 20:19:24.438091+00', NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('6af4e6a3-fbc4-4885-b7b3-ce85ce7be8e8', 3, 'asking', 'awaiting_human', '[["running", "2027-01-02T20:19:24.517702+00:00"], ["awaiting_human", "2027-01-02T20:19:24.526273+00:00"]]', NULL, 'msgpack+aesgcm', '\xcf66daad139981324521dc87e945cf8483b0f0cf18273ae4442863d9fd99b987127638c4b5', '{}', NULL, NULL, NULL, '{"seconds": 0.005866}', 0, '1f206e9c-d67f-682c-8000-4d5037a116af', 6, 0, NULL, '2027-01-02 20:19:24.516175+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('waiting', 'shop', 'kim', 2, NULL, NULL, false, 'bfd40e26-389d-464d-b9a3-7ac8d21c7f20', false, '2027-01-02 20:19:24.414871+00', '2027-01-02 20:19:24.414871+00', '{}', NULL, 'awaiting_human', NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('finished', 'shop', 'kim', 4, NULL, NULL, false, '660cd816-9c8b-47ea-b019-7a3ad1872362', true, '2027-01-02 20:19:24.384544+00', '2027-01-02 20:19:24.453069+00', '{}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('fork', 'shop', 'kim', 5, NULL, NULL, false, NULL, false, '2027-01-02 20:19:24.459665+00', '2027-01-02 20:19:24.459665+00', '{"forked_from": ["finished"]}', '{"id": "9742b5ea-91eb-4ee7-8bb2-8c3547ca2c08", "open": true, "options": {"replay": true}}', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('asking', 'parallel', NULL, 6, NULL, NULL, false, '6af4e6a3-fbc4-4885-b7b3-ce85ce7be8e8', false, '2027-01-02 20:19:24.516175+00', '2027-01-02 20:19:24.516175+00', '{}', NULL, 'awaiting_human', NULL, NULL);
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
CREATE INDEX threadkeep_threads_family ON public.threadkeep_threads USING gin (ancestors) WITH (fastupdate=off) WHERE (ancestors IS NOT NULL);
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
CREATE TRIGGER threadkeep_lose_child AFTER DELETE ON public.threadkeep_runs FOR EACH ROW WHEN (((old.options ? 'parent'::text) AND (old.ended_at IS NULL))) EXECUTE FUNCTION public.threadkeep_wake_parent();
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
CREATE TRIGGER threadkeep_wake_parent AFTER UPDATE OF status, due_at ON public.threadkeep_runs FOR EACH ROW WHEN (((new.options ? 'parent'::text) AND ((old.status = 'awaiting_human'::text) OR ((new.status <> old.status) AND (new.status <> ALL (ARRAY['running'::text, 'awaiting_tool'::text])))))) EXECUTE FUNCTION public.threadkeep_wake_parent();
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
