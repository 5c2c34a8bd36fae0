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
CREATE FUNCTION public.threadkeep_queue_of(graph text) RETURNS text
    LANGUAGE sql STABLE
    AS $$
    SELECT left(encode(sha256(convert_to(graph, 'UTF8')), 'hex'), 24)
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
SET default_tablespace = '';
SET default_table_access_method = heap;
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
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', '__start__', '00000000000000000000000000000001.6776309767', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92462346132396234372d326434382d343064372d626132662d313164393565356263323837a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', 'order', '00000000000000000000000000000002.5564602124', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', '__start__', '00000000000000000000000000000001.3203215725', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436316136666632622d356364372d343962632d383439652d343935666164346265343437a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', 'order', '00000000000000000000000000000002.0912966627', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', 'order', '00000000000000000000000000000002.5564602124', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', '__start__', '00000000000000000000000000000001.6776309767', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92462346132396234372d326434382d343064372d626132662d313164393565356263323837a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', '__start__', '00000000000000000000000000000001.8195302617', 'msgpack+aesgcm', '\x0fc1dd95839ce0201426b5c326a2d4084b68b7ce6edbf168669902f313830cc455c53ecf6f');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', 'amount', '00000000000000000000000000000002.1008051424', 'msgpack+aesgcm', '\x3a30525f78598817b0be1377606a69e1ac762856f2cb2435c3d7667154');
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
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9e-8e16-66fb-bfff-33368d4178a8', '6a500877-8db8-3691-fcb0-35637d46f817', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92462346132396234372d326434382d343064372d626132662d313164393565356263323837', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9e-8e18-60e6-8000-484fe512f755', '238b1e85-8dc6-cdfa-b359-0ecff0ce4faa', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92432616464313935332d316263382d346461362d393733662d303331613839363335383432aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f61663466626337623963646636316630a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f33313765613166353463353564326532a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9e-8e1a-606b-8001-e2842dee1c74', 'cc02c6cc-57ce-0c7a-684a-27578d41e595', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9e-8e4a-6476-bfff-e4def02f79e7', '4d7bf2ce-6883-d984-2666-8bdbda82e93f', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436316136666632622d356364372d343962632d383439652d343935666164346265343437', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9e-8e4b-6272-8000-e4923eefcffc', 'da1fe408-3e3c-e119-edf5-c3de26f85590', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92438343563633038362d623430362d346365392d623365392d636262663166383862336130aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f61663466626337623963646636316630a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f33313765613166353463353564326532a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f206e9e-8e4d-60bf-8001-e7a677fa926f', 'e9550357-9810-e209-f5a5-4493a8d838e2', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9e-8e1a-606b-8001-e2842dee1c74', 'cc02c6cc-57ce-0c7a-684a-27578d41e595', 0, 'messages', 'msgpack', '\x92c7990593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a6706169642035a474797065a4746f6f6ca46e616d65a3706179a26964d92464353436323239322d356461302d343331642d623665642d663631613764666535653263ac746f6f6c5f63616c6c5f6964b563616c6c5f61663466626337623963646636316630c79c0593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a9706169642035303030a474797065a4746f6f6ca46e616d65a3706179a26964d92432353135386234382d363130642d343935642d396233352d356133396463396666363063ac746f6f6c5f63616c6c5f6964b563616c6c5f33313765613166353463353564326532', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f206e9e-8e78-6e75-8002-1e197f07d7a2', '402d2ef2-34de-4036-f2d0-44431e662483', 0, 'messages', 'msgpack', '\x91c8010f0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676585a7636f6e74656e74a4646f6e65b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6ea3656e64a573686f776ebd32203420383265643566333320764838537a6f4343586133624358784ca474797065a26169a26964d92432653662393335322d643233662d346236312d393335322d653230343361663964656139ae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e9e-8e16-66fb-bfff-33368d4178a8', '6a500877-8db8-3691-fcb0-35637d46f817', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92462346132396234372d326434382d343064372d626132662d313164393565356263323837', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f206e9e-8e18-60e6-8000-484fe512f755', '238b1e85-8dc6-cdfa-b359-0ecff0ce4faa', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92432616464313935332d316263382d346461362d393733662d303331613839363335383432aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f61663466626337623963646636316630a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f33313765613166353463353564326532a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e9e-8fa5-695f-8000-bf9a9fb475af', '99ae7dbf-1630-5633-1632-115db7c44a67', -3, '__interrupt__', 'msgpack+aesgcm', '\x68e58fce8db11419bf2bfeabfe5c6b2a502769d809b92a589ec0aed97e3c5cd78ba8b73d74cd8e3b30a5125bce4c9519558ac4a91337d0e31b5e30bc3ef6b32be37c45ba6000c88d64246e28ea80c39614e4319c9f26e742c440fe0185286153955b8cd7d25b67cb9b268c20b112414d3f73a5b642dcd03fdf', '~__pregel_pull, ask');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f206e9e-8fa5-695f-8000-bf9a9fb475af', '6fd685ec-7a8f-8d57-dd51-67701434ae84', 0, 'log', 'msgpack+aesgcm', '\x56f8341d6c07a26a0c63cdd92fc9229326e3b822695d0eb8c65b1ec3002e56f5a3b7e4', '~__pregel_pull, quick');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8e16-66fb-bfff-33368d4178a8', NULL, NULL, '{"v": 4, "id": "1f206e9e-8e16-66fb-bfff-33368d4178a8", "ts": "2027-01-02T20:20:10.613930+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.6776309767"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8e18-60e6-8000-484fe512f755', '1f206e9e-8e16-66fb-bfff-33368d4178a8', NULL, '{"v": 4, "id": "1f206e9e-8e18-60e6-8000-484fe512f755", "ts": "2027-01-02T20:20:10.614593+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.6776309767"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000002.5564602124", "__start__": "00000000000000000000000000000002.5564602124", "branch:to:model": "00000000000000000000000000000002.5564602124"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8e1a-606b-8001-e2842dee1c74', '1f206e9e-8e18-60e6-8000-484fe512f755', NULL, '{"v": 4, "id": "1f206e9e-8e1a-606b-8001-e2842dee1c74", "ts": "2027-01-02T20:20:10.615400+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.5564602124"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7700207202", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000003.7700207202", "branch:to:model": "00000000000000000000000000000003.7700207202", "branch:to:tools": "00000000000000000000000000000003.7700207202"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9e-8e4a-6476-bfff-e4def02f79e7', NULL, NULL, '{"v": 4, "id": "1f206e9e-8e4a-6476-bfff-e4def02f79e7", "ts": "2027-01-02T20:20:10.635169+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.3203215725"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "6dc845b9-0e11-4d8f-b3df-b383db600dba", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9e-8e4b-6272-8000-e4923eefcffc', '1f206e9e-8e4a-6476-bfff-e4def02f79e7', NULL, '{"v": 4, "id": "1f206e9e-8e4b-6272-8000-e4923eefcffc", "ts": "2027-01-02T20:20:10.635524+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.3203215725"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.0912966627", "messages": "00000000000000000000000000000002.0912966627", "__start__": "00000000000000000000000000000002.0912966627", "branch:to:model": "00000000000000000000000000000002.0912966627"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "6dc845b9-0e11-4d8f-b3df-b383db600dba", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f206e9e-8e4d-60bf-8001-e7a677fa926f', '1f206e9e-8e4b-6272-8000-e4923eefcffc', NULL, '{"v": 4, "id": "1f206e9e-8e4d-60bf-8001-e7a677fa926f", "ts": "2027-01-02T20:20:10.636297+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0912966627"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.1461574247", "order": "00000000000000000000000000000002.0912966627", "messages": "00000000000000000000000000000003.1461574247", "branch:to:model": "00000000000000000000000000000003.1461574247", "branch:to:tools": "00000000000000000000000000000003.1461574247"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "6dc845b9-0e11-4d8f-b3df-b383db600dba", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8e78-6e75-8002-1e197f07d7a2', '1f206e9e-8e1a-606b-8001-e2842dee1c74', NULL, '{"v": 4, "id": "1f206e9e-8e78-6e75-8002-1e197f07d7a2", "ts": "2027-01-02T20:20:10.654259+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.5564602124"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.7700207202"}}, "channel_values": {"step": 2, "branch:to:model": null}, "channel_versions": {"step": "00000000000000000000000000000004.4269336488", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000004.4269336488", "branch:to:model": "00000000000000000000000000000004.4269336488", "branch:to:tools": "00000000000000000000000000000004.4269336488"}, "updated_channels": ["branch:to:model", "messages", "step"]}', '{"step": 2, "nodes": ["tools"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 2, "counters_since_delta_snapshot": {"messages": [3, 4]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8e7d-6af7-8003-6bb8950675cc', '1f206e9e-8e78-6e75-8002-1e197f07d7a2', NULL, '{"v": 4, "id": "1f206e9e-8e7d-6af7-8003-6bb8950675cc", "ts": "2027-01-02T20:20:10.656219+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.4269336488"}}, "channel_values": {"step": 3}, "channel_versions": {"step": "00000000000000000000000000000005.3129886764", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000005.3129886764", "branch:to:model": "00000000000000000000000000000005.3129886764"}, "updated_channels": ["messages", "step"]}', '{"step": 3, "nodes": ["model"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 5]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f206e9e-8eb1-60e4-8004-68f17c682815', '1f206e9e-8e7d-6af7-8003-6bb8950675cc', NULL, '{"v": 4, "id": "1f206e9e-8eb1-60e4-8004-68f17c682815", "ts": "2027-01-02T20:20:10.677259+00:00", "versions_seen": {}, "channel_values": {"note": "vip", "step": 3}, "channel_versions": {"note": "00000000000000000000000000000006.6136788200", "step": "00000000000000000000000000000005.3129886764", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000005.3129886764"}, "updated_channels": ["messages", "note", "step"]}', '{"step": 4, "author": "ana", "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "update", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 6]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9e-8e16-66fb-bfff-33368d4178a8', NULL, NULL, '{"v": 4, "id": "1f206e9e-8e16-66fb-bfff-33368d4178a8", "ts": "2027-01-02T20:20:10.613930+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.6776309767"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9e-8e18-60e6-8000-484fe512f755', '1f206e9e-8e16-66fb-bfff-33368d4178a8', NULL, '{"v": 4, "id": "1f206e9e-8e18-60e6-8000-484fe512f755", "ts": "2027-01-02T20:20:10.614593+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.6776309767"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000002.5564602124", "__start__": "00000000000000000000000000000002.5564602124", "branch:to:model": "00000000000000000000000000000002.5564602124"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9e-8e1a-606b-8001-e2842dee1c74', '1f206e9e-8e18-60e6-8000-484fe512f755', NULL, '{"v": 4, "id": "1f206e9e-8e1a-606b-8001-e2842dee1c74", "ts": "2027-01-02T20:20:10.615400+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.5564602124"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7700207202", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000003.7700207202", "branch:to:model": "00000000000000000000000000000003.7700207202", "branch:to:tools": "00000000000000000000000000000003.7700207202"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "a744dc2e-a170-43a0-92ca-bf8eaa68bad9", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f206e9e-8ecb-6369-8002-314e12f8ba07', '1f206e9e-8e1a-606b-8001-e2842dee1c74', NULL, '{"v": 4, "id": "1f206e9e-8ecb-6369-8002-314e12f8ba07", "ts": "2027-01-02T20:20:10.687972+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.5564602124"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7700207202", "order": "00000000000000000000000000000002.5564602124", "messages": "00000000000000000000000000000003.7700207202", "branch:to:model": "00000000000000000000000000000003.7700207202", "branch:to:tools": "00000000000000000000000000000003.7700207202"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 2, "author": null, "run_id": "324667f0-2355-4329-9327-a81e8510bf2d", "source": "fork", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 4]}}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e9e-8fa4-6a77-bfff-a79d87a594e5', NULL, NULL, '{"v": 4, "id": "1f206e9e-8fa4-6a77-bfff-a79d87a594e5", "ts": "2027-01-02T20:20:10.777044+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.8195302617"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "7f02aa14-e2f2-40df-9bcf-07a7e12f1274", "source": "input", "parents": {}, "run_step": 0}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f206e9e-8fa5-695f-8000-bf9a9fb475af', '1f206e9e-8fa4-6a77-bfff-a79d87a594e5', NULL, '{"v": 4, "id": "1f206e9e-8fa5-695f-8000-bf9a9fb475af", "ts": "2027-01-02T20:20:10.777423+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.8195302617"}}, "channel_values": {"branch:to:ask": null, "branch:to:quick": null}, "channel_versions": {"amount": "00000000000000000000000000000002.1008051424", "__start__": "00000000000000000000000000000002.1008051424", "branch:to:ask": "00000000000000000000000000000002.1008051424", "branch:to:quick": "00000000000000000000000000000002.1008051424"}, "updated_channels": ["amount", "branch:to:ask", "branch:to:quick"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "7f02aa14-e2f2-40df-9bcf-07a7e12f1274", "source": "loop", "parents": {}, "run_step": 0}');
INSERT INTO public.store VALUES ('threadkeep.memories.user.kim', '62170e2b-44f7-4498-aa8a-7fc968a183a3', '{"id": "62170e2b-44f7-4498-aa8a-7fc968a183a3", "data": null, "kind": "semantic", "text": "Pays by card", "user": "kim", "scope": "user", "source": "user", "call_id": null, "thread_id": null}', '2027-01-02 20:20:10.6953+00', '2027-01-02 20:20:10.6953+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('d5462292-5da0-431d-b6ed-f61a7dfe5e2c', 1, NULL, 'a744dc2e-a170-43a0-92ca-bf8eaa68bad9', NULL, 1, 0.47, '2027-01-02 20:20:10.620715+00', '2027-01-02 20:20:10.620715+00', '2027-01-02 20:20:10.62606+00', 2, 1, 2, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('4c40d5ba-bf88-4089-8f63-461bf7dd29bd', 5, NULL, '6dc845b9-0e11-4d8f-b3df-b383db600dba', NULL, 2, NULL, '2027-01-02 20:20:10.63823+00', NULL, NULL, 2, 0, 1, false, false, 'waiting', 'pay', 'once', 'pending', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('91eefa1d-2aba-4659-8848-49c5cdf5c786', 4, NULL, '6dc845b9-0e11-4d8f-b3df-b383db600dba', NULL, 2, 0.841, '2027-01-02 20:20:10.637512+00', '2027-01-02 20:20:10.637512+00', '2027-01-02 20:20:10.639093+00', 2, 1, 2, false, false, 'waiting', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('25158b48-610d-495d-9b35-5a39dc9ff60c', 2, NULL, 'a744dc2e-a170-43a0-92ca-bf8eaa68bad9', NULL, 3, 0.218, '2027-01-02 20:20:10.624359+00', '2027-01-02 20:20:10.653048+00', '2027-01-02 20:20:10.654896+00', 2, 1, 4, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5000,"memo":""}', NULL, '"paid 5000"', NULL, NULL);
INSERT INTO public.threadkeep_context VALUES ('vH8SzoCCXa3bCXxL', NULL, '"{\"policy\":[],\"tools\":[{\"name\":\"pay\",\"description\":\"\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"cents\":{\"type\":\"integer\"},\"memo\":{\"default\":\"\",\"type\":\"string\"}},\"required\":[\"cents\"],\"type\":\"object\"}},{\"name\":\"read_long_result\",\"description\":\"Read `length` characters, from `start`, of a tool result that was cut.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"result_id\":{\"type\":\"string\"},\"start\":{\"minimum\":0,\"type\":\"integer\"},\"length\":{\"minimum\":1,\"type\":\"integer\"}},\"required\":[\"result_id\",\"start\",\"length\"],\"type\":\"object\"}}]}"');
INSERT INTO public.threadkeep_edits VALUES ('finished', '1f206e9e-8eb1-60e4-8004-68f17c682815', 'a744dc2e-a170-43a0-92ca-bf8eaa68bad9', 'edit', 'ana', '["note"]', '2027-01-02 20:20:10.677405+00');
INSERT INTO public.threadkeep_edits VALUES ('fork', '1f206e9e-8ecb-6369-8002-314e12f8ba07', NULL, 'fork', NULL, '[]', '2027-01-02 20:20:10.68846+00');
INSERT INTO public.threadkeep_encryption VALUES (true, '86f98108ab2868d780d3f5df789e5279e87280b7b72b7ab9d3d1caa3362f39d1');
INSERT INTO public.threadkeep_memories OVERRIDING SYSTEM VALUE VALUES ('62170e2b-44f7-4498-aa8a-7fc968a183a3', 1, 1, 0, 'semantic', 'user', NULL, NULL, 3799434868264670266, '{6812543451751631316,1048376575966331518,2675539184638579322,7531309509112115469,4291598371515719668,100167572888597035,-4817761932554574228}', NULL, NULL, '["5154edecc4e25ba2357844ac494cdabd0a5ca3562fd13ced4d9a039e8e05ae44",3,10,-8862973693042535366]', '2027-01-02 20:20:10.6953+00', NULL, NULL);
INSERT INTO public.threadkeep_memory_owners OVERRIDING SYSTEM VALUE VALUES (1, 'user', 'kim', '"5154edecc4e25ba2357844ac494cdabd0a5ca3562fd13ced4d9a039e8e05ae44"', false, 1);
INSERT INTO public.threadkeep_memory_words VALUES (1, -4817761932554574228, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 4291598371515719668, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 2675539184638579322, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 6812543451751631316, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 7531309509112115469, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 100167572888597035, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 1048376575966331518, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_migrations VALUES (1);
INSERT INTO public.threadkeep_migrations VALUES (2);
INSERT INTO public.threadkeep_migrations VALUES (3);
INSERT INTO public.threadkeep_migrations VALUES (4);
INSERT INTO public.threadkeep_migrations VALUES (5);
INSERT INTO public.threadkeep_migrations VALUES (6);
INSERT INTO public.threadkeep_migrations VALUES (7);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('c8d36fef-9ffd-4631-93a3-4fb7b32f7504', 2, 'waiting', '6dc845b9-0e11-4d8f-b3df-b383db600dba', 'approval', 'pending', '4c40d5ba-bf88-4089-8f63-461bf7dd29bd', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 20:20:10.63823+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('c4db2f5f-b4df-4221-84ee-3be65af5a0ac', 1, 'finished', 'a744dc2e-a170-43a0-92ca-bf8eaa68bad9', 'approval', 'approved', '25158b48-610d-495d-9b35-5a39dc9ff60c', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', '{"cents":5000,"memo":""}', NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, '[{"by":"ana","at":"2027-01-02T20:20:10.642811Z","reason":null}]', NULL, 'ana', NULL, NULL, '15e2c741-eb6c-42fb-afd4-4d6051908e7e', '2027-01-02 20:20:10.624359+00', NULL, '2027-01-02 20:20:10.642811+00', NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('7cf156ff-879c-4afe-9091-3eb75e4d9f57', 3, 'asking', '7f02aa14-e2f2-40df-9bcf-07a7e12f1274', 'question', 'pending', NULL, NULL, '99ae7dbf-1630-5633-1632-115db7c44a67', 0, NULL, NULL, NULL, '~DVuHNr45nub2Z7bXNuEIX2TwTxjUBPjLnx9c07A=', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-02 20:20:10.781298+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('6dc845b9-0e11-4d8f-b3df-b383db600dba', 2, 'waiting', 'awaiting_human', '[["running", "2027-01-02T20:20:10.634266+00:00"], ["awaiting_human", "2027-01-02T20:20:10.64034+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436316136666632622d356364372d343962632d383439652d343935666164346265343437a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.005127}', 1, '1f206e9e-8e4d-60bf-8001-e7a677fa926f', 2, 0, NULL, '2027-01-02 20:20:10.63399+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('a744dc2e-a170-43a0-92ca-bf8eaa68bad9', 1, 'finished', 'succeeded', '[["running", "2027-01-02T20:20:10.59764+00:00"], ["awaiting_human", "2027-01-02T20:20:10.630965+00:00"], ["running", "2027-01-02T20:20:10.649646+00:00"], ["succeeded", "2027-01-02T20:20:10.657939+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92462346132396234372d326434382d343064372d626132662d313164393565356263323837a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.021628}', 3, '1f206e9e-8e7d-6af7-8003-6bb8950675cc', 3, 0, NULL, '2027-01-02 20:20:10.594889+00', '2027-01-02 20:20:10.657945+00', NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('7f02aa14-e2f2-40df-9bcf-07a7e12f1274', 3, 'asking', 'awaiting_human', '[["running", "2027-01-02T20:20:10.774436+00:00"], ["awaiting_human", "2027-01-02T20:20:10.784342+00:00"]]', NULL, 'msgpack+aesgcm', '\xefb0b563b8338459b73db8fd947fe855b0e8fbd8238d57b5ebe66a58243efcf46cde995ea0', '{}', NULL, NULL, NULL, '{"seconds": 0.006394}', 0, '1f206e9e-8fa5-695f-8000-bf9a9fb475af', 6, 0, NULL, '2027-01-02 20:20:10.773097+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('waiting', 'shop', 'kim', 2, NULL, NULL, false, '6dc845b9-0e11-4d8f-b3df-b383db600dba', false, '2027-01-02 20:20:10.63399+00', '2027-01-02 20:20:10.63399+00', '{}', NULL, 'awaiting_human', NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('finished', 'shop', 'kim', 4, NULL, NULL, false, 'a744dc2e-a170-43a0-92ca-bf8eaa68bad9', true, '2027-01-02 20:20:10.594889+00', '2027-01-02 20:20:10.677405+00', '{}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('fork', 'shop', 'kim', 5, NULL, NULL, false, NULL, false, '2027-01-02 20:20:10.68846+00', '2027-01-02 20:20:10.68846+00', '{"forked_from": ["finished"]}', '{"id": "324667f0-2355-4329-9327-a81e8510bf2d", "open": true, "options": {"replay": true}}', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('asking', 'parallel', NULL, 6, NULL, NULL, false, '7f02aa14-e2f2-40df-9bcf-07a7e12f1274', false, '2027-01-02 20:20:10.773097+00', '2027-01-02 20:20:10.773097+00', '{}', NULL, 'awaiting_human', NULL, NULL);
SELECT pg_catalog.setval('public.threadkeep_calls_seq_seq', 8, true);
SELECT pg_catalog.setval('public.threadkeep_embedders_id_seq', 1, false);
SELECT pg_catalog.setval('public.threadkeep_epochs', 6, true);
SELECT pg_catalog.setval('public.threadkeep_memories_seq_seq', 1, true);
SELECT pg_catalog.setval('public.threadkeep_memory_owners_id_seq', 1, true);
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
ALTER TABLE ONLY public.threadkeep_requests
    ADD CONSTRAINT threadkeep_requests_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_runs
    ADD CONSTRAINT threadkeep_runs_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES public.threadkeep_threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_tokens
    ADD CONSTRAINT threadkeep_tokens_parent_fkey FOREIGN KEY (parent) REFERENCES public.threadkeep_tokens(id) ON DELETE CASCADE;
ALTER TABLE ONLY public.threadkeep_workers
    ADD CONSTRAINT threadkeep_workers_id_fkey FOREIGN KEY (id) REFERENCES public.threadkeep_queue_workers(id) ON DELETE CASCADE;
