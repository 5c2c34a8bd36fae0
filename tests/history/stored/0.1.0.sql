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
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', '__start__', '00000000000000000000000000000001.3568563300', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92434343364373966642d666238322d343636662d613964352d386531366362633136353862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', 'order', '00000000000000000000000000000002.0627944203', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', '__start__', '00000000000000000000000000000001.1976989686', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436393834333739382d346638302d343337302d396438302d653761323332383235643435a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', 'order', '00000000000000000000000000000002.5181825961', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', 'order', '00000000000000000000000000000002.0627944203', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', '__start__', '00000000000000000000000000000001.3568563300', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92434343364373966642d666238322d343636662d613964352d386531366362633136353862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', '__start__', '00000000000000000000000000000001.5024670937', 'msgpack+aesgcm', '\xe69259bb5d116572a57a03d048bb16fd491d92bca7ca3a74a1756a71db1c008596e5f48808');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', 'amount', '00000000000000000000000000000002.6830145748', 'msgpack+aesgcm', '\x74d48a5825bd49215d9dcab2dea0646b36edc8bfc9d0f86ced3d6d96a4');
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
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', 'ffccc1cc-a85d-cde8-e715-3c6460e0802c', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92434343364373966642d666238322d343636662d613964352d386531366362633136353862', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f2083b6-b9bf-67ed-8000-2260cb787757', '8d11807f-b0a0-795a-b48b-97491e6a3056', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92437323135633130382d643538302d346261612d383265632d316462663439353838383234aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f34633262346665653163666131366331a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62336439326164303236366437393361a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', '90638bb7-7a27-ac61-bf7c-204d587946be', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f2083b6-ba20-6692-bfff-ef7c01da42d3', '4025d0a1-df20-8414-7d95-eb66ccbbe0da', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436393834333739382d346638302d343337302d396438302d653761323332383235643435', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f2083b6-ba21-69df-8000-40af3aeb734e', 'f6336fc1-3bbc-9604-39c3-49da80e68135', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92438396135666462322d343930382d343437392d393435662d303935373731303963303631aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f34633262346665653163666131366331a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62336439326164303236366437393361a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f2083b6-ba23-687c-8001-1a1f0e220472', '9ef82851-3671-6d7b-f38b-3621406eb00b', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', '90638bb7-7a27-ac61-bf7c-204d587946be', 0, 'messages', 'msgpack', '\x92c7990593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a6706169642035a474797065a4746f6f6ca46e616d65a3706179a26964d92431326633326434382d303061382d343739342d383761662d633036353434356663386264ac746f6f6c5f63616c6c5f6964b563616c6c5f34633262346665653163666131366331c79c0593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a9706169642035303030a474797065a4746f6f6ca46e616d65a3706179a26964d92439346332343238612d333539342d343263632d393331332d333665666136356662323231ac746f6f6c5f63616c6c5f6964b563616c6c5f62336439326164303236366437393361', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f2083b6-baa5-6db1-8002-5d3276a4dd10', '135691b6-c33c-6001-984b-94aab97193a9', 0, 'messages', 'msgpack', '\x91c8010f0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676585a7636f6e74656e74a4646f6e65b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6ea3656e64a573686f776ebd32203420383265643566333320764838537a6f4343586133624358784ca474797065a26169a26964d92438623736303037362d663139652d346162332d383131642d663730636135306162306261ae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', 'ffccc1cc-a85d-cde8-e715-3c6460e0802c', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92434343364373966642d666238322d343636662d613964352d386531366362633136353862', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f2083b6-b9bf-67ed-8000-2260cb787757', '8d11807f-b0a0-795a-b48b-97491e6a3056', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92437323135633130382d643538302d346261612d383265632d316462663439353838383234aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f34633262346665653163666131366331a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f62336439326164303236366437393361a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f2083b6-bc4b-6572-8000-aeb45d8459b6', 'c5d8f624-57b7-9885-7162-51467a7071d7', -3, '__interrupt__', 'msgpack+aesgcm', '\x42dfc5fc3de069a4e9554ce45feeb1a246ce7e238faaade1931e78d6e6586bd668fff9d7c5be58ae0a5346e85d475e050ffb18d504bdff42f67d73b77879593cb89ba5aac17833f1d57828a3c6e64a91625ff662165d22896b53e84ed1b4e5091a659b453fde782659f1c5ed6c19688bdb75d8980f1fccc8be', '~__pregel_pull, ask');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f2083b6-bc4b-6572-8000-aeb45d8459b6', '62588929-8e53-05a7-69e7-1102ee0b3dd4', 0, 'log', 'msgpack+aesgcm', '\x4492313e2fc15307fee5f651a6f21847cb67f64a731d44e7e3f6a99213c6a3f8598894', '~__pregel_pull, quick');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', NULL, NULL, '{"v": 4, "id": "1f2083b6-b9bd-6c29-bfff-8f5a855a536b", "ts": "2027-01-04T12:36:10.337581+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.3568563300"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-b9bf-67ed-8000-2260cb787757', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', NULL, '{"v": 4, "id": "1f2083b6-b9bf-67ed-8000-2260cb787757", "ts": "2027-01-04T12:36:10.338292+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.3568563300"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000002.0627944203", "__start__": "00000000000000000000000000000002.0627944203", "branch:to:model": "00000000000000000000000000000002.0627944203"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', '1f2083b6-b9bf-67ed-8000-2260cb787757', NULL, '{"v": 4, "id": "1f2083b6-b9c2-6abf-8001-1291e42c47f6", "ts": "2027-01-04T12:36:10.339593+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0627944203"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5765648634", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000003.5765648634", "branch:to:model": "00000000000000000000000000000003.5765648634", "branch:to:tools": "00000000000000000000000000000003.5765648634"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f2083b6-ba20-6692-bfff-ef7c01da42d3', NULL, NULL, '{"v": 4, "id": "1f2083b6-ba20-6692-bfff-ef7c01da42d3", "ts": "2027-01-04T12:36:10.377993+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.1976989686"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "22ae5382-68a6-4c24-8069-0d2982187790", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f2083b6-ba21-69df-8000-40af3aeb734e', '1f2083b6-ba20-6692-bfff-ef7c01da42d3', NULL, '{"v": 4, "id": "1f2083b6-ba21-69df-8000-40af3aeb734e", "ts": "2027-01-04T12:36:10.378483+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.1976989686"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.5181825961", "messages": "00000000000000000000000000000002.5181825961", "__start__": "00000000000000000000000000000002.5181825961", "branch:to:model": "00000000000000000000000000000002.5181825961"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "22ae5382-68a6-4c24-8069-0d2982187790", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f2083b6-ba23-687c-8001-1a1f0e220472', '1f2083b6-ba21-69df-8000-40af3aeb734e', NULL, '{"v": 4, "id": "1f2083b6-ba23-687c-8001-1a1f0e220472", "ts": "2027-01-04T12:36:10.379266+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.5181825961"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5379215381", "order": "00000000000000000000000000000002.5181825961", "messages": "00000000000000000000000000000003.5379215381", "branch:to:model": "00000000000000000000000000000003.5379215381", "branch:to:tools": "00000000000000000000000000000003.5379215381"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "22ae5382-68a6-4c24-8069-0d2982187790", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-baa5-6db1-8002-5d3276a4dd10', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', NULL, '{"v": 4, "id": "1f2083b6-baa5-6db1-8002-5d3276a4dd10", "ts": "2027-01-04T12:36:10.432638+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0627944203"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.5765648634"}}, "channel_values": {"step": 2, "branch:to:model": null}, "channel_versions": {"step": "00000000000000000000000000000004.0292409386", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000004.0292409386", "branch:to:model": "00000000000000000000000000000004.0292409386", "branch:to:tools": "00000000000000000000000000000004.0292409386"}, "updated_channels": ["branch:to:model", "messages", "step"]}', '{"step": 2, "nodes": ["tools"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 2, "counters_since_delta_snapshot": {"messages": [3, 4]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-baad-64a2-8003-2cfd8f7983e9', '1f2083b6-baa5-6db1-8002-5d3276a4dd10', NULL, '{"v": 4, "id": "1f2083b6-baad-64a2-8003-2cfd8f7983e9", "ts": "2027-01-04T12:36:10.435688+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.0292409386"}}, "channel_values": {"step": 3}, "channel_versions": {"step": "00000000000000000000000000000005.1097519281", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000005.1097519281", "branch:to:model": "00000000000000000000000000000005.1097519281"}, "updated_channels": ["messages", "step"]}', '{"step": 3, "nodes": ["model"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 5]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f2083b6-bb20-66ae-8004-d76fd2c97fe0', '1f2083b6-baad-64a2-8003-2cfd8f7983e9', NULL, '{"v": 4, "id": "1f2083b6-bb20-66ae-8004-d76fd2c97fe0", "ts": "2027-01-04T12:36:10.482838+00:00", "versions_seen": {}, "channel_values": {"note": "vip", "step": 3}, "channel_versions": {"note": "00000000000000000000000000000006.8668733560", "step": "00000000000000000000000000000005.1097519281", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000005.1097519281"}, "updated_channels": ["messages", "note", "step"]}', '{"step": 4, "author": "ana", "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "update", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 6]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', NULL, NULL, '{"v": 4, "id": "1f2083b6-b9bd-6c29-bfff-8f5a855a536b", "ts": "2027-01-04T12:36:10.337581+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.3568563300"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f2083b6-b9bf-67ed-8000-2260cb787757', '1f2083b6-b9bd-6c29-bfff-8f5a855a536b', NULL, '{"v": 4, "id": "1f2083b6-b9bf-67ed-8000-2260cb787757", "ts": "2027-01-04T12:36:10.338292+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.3568563300"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000002.0627944203", "__start__": "00000000000000000000000000000002.0627944203", "branch:to:model": "00000000000000000000000000000002.0627944203"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', '1f2083b6-b9bf-67ed-8000-2260cb787757', NULL, '{"v": 4, "id": "1f2083b6-b9c2-6abf-8001-1291e42c47f6", "ts": "2027-01-04T12:36:10.339593+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0627944203"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5765648634", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000003.5765648634", "branch:to:model": "00000000000000000000000000000003.5765648634", "branch:to:tools": "00000000000000000000000000000003.5765648634"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "4777d2d0-61eb-4e6e-b984-14bef905d9f9", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f2083b6-bb53-691d-8002-41a40166c748', '1f2083b6-b9c2-6abf-8001-1291e42c47f6', NULL, '{"v": 4, "id": "1f2083b6-bb53-691d-8002-41a40166c748", "ts": "2027-01-04T12:36:10.503790+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.0627944203"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5765648634", "order": "00000000000000000000000000000002.0627944203", "messages": "00000000000000000000000000000003.5765648634", "branch:to:model": "00000000000000000000000000000003.5765648634", "branch:to:tools": "00000000000000000000000000000003.5765648634"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 2, "author": null, "run_id": "c30e79ff-503a-43c5-a4b3-9ca2b44c2719", "source": "fork", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 4]}}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f2083b6-bc49-6dfa-bfff-da3f47f4ca29', NULL, NULL, '{"v": 4, "id": "1f2083b6-bc49-6dfa-bfff-da3f47f4ca29", "ts": "2027-01-04T12:36:10.604692+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.5024670937"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "42e5dd45-1740-4615-8f77-9303552f8b2a", "source": "input", "parents": {}, "run_step": 0}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f2083b6-bc4b-6572-8000-aeb45d8459b6', '1f2083b6-bc49-6dfa-bfff-da3f47f4ca29', NULL, '{"v": 4, "id": "1f2083b6-bc4b-6572-8000-aeb45d8459b6", "ts": "2027-01-04T12:36:10.605289+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.5024670937"}}, "channel_values": {"branch:to:ask": null, "branch:to:quick": null}, "channel_versions": {"amount": "00000000000000000000000000000002.6830145748", "__start__": "00000000000000000000000000000002.6830145748", "branch:to:ask": "00000000000000000000000000000002.6830145748", "branch:to:quick": "00000000000000000000000000000002.6830145748"}, "updated_channels": ["amount", "branch:to:ask", "branch:to:quick"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "42e5dd45-1740-4615-8f77-9303552f8b2a", "source": "loop", "parents": {}, "run_step": 0}');
INSERT INTO public.store VALUES ('threadkeep.memories.user.kim', '3444d8f4-7725-4541-bce9-951aeeee6f69', '{"id": "3444d8f4-7725-4541-bce9-951aeeee6f69", "data": null, "kind": "semantic", "text": "Pays by card", "user": "kim", "scope": "user", "source": "user", "call_id": null, "thread_id": null}', '2027-01-04 12:36:10.517704+00', '2027-01-04 12:36:10.517704+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('12f32d48-00a8-4794-87af-c065445fc8bd', 1, NULL, '4777d2d0-61eb-4e6e-b984-14bef905d9f9', NULL, 1, 4.679, '2027-01-04 12:36:10.349977+00', '2027-01-04 12:36:10.349977+00', '2027-01-04 12:36:10.359652+00', 2, 1, 2, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('0f285058-9813-43e3-bc1c-f2e51ded235f', 5, NULL, '22ae5382-68a6-4c24-8069-0d2982187790', NULL, 2, NULL, '2027-01-04 12:36:10.389216+00', NULL, NULL, 2, 0, 1, false, false, 'waiting', 'pay', 'once', 'pending', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('eb1c9aae-3a18-4c81-832a-089af977d6d1', 4, NULL, '22ae5382-68a6-4c24-8069-0d2982187790', NULL, 2, 1.667, '2027-01-04 12:36:10.385242+00', '2027-01-04 12:36:10.385242+00', '2027-01-04 12:36:10.391092+00', 2, 1, 2, false, false, 'waiting', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('94c2428a-3594-42cc-9313-36efa65fb221', 2, NULL, '4777d2d0-61eb-4e6e-b984-14bef905d9f9', NULL, 3, 0.289, '2027-01-04 12:36:10.356505+00', '2027-01-04 12:36:10.4295+00', '2027-01-04 12:36:10.433865+00', 2, 1, 4, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5000,"memo":""}', NULL, '"paid 5000"', NULL, NULL);
INSERT INTO public.threadkeep_context VALUES ('vH8SzoCCXa3bCXxL', NULL, '"{\"policy\":[],\"tools\":[{\"name\":\"pay\",\"description\":\"\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"cents\":{\"type\":\"integer\"},\"memo\":{\"default\":\"\",\"type\":\"string\"}},\"required\":[\"cents\"],\"type\":\"object\"}},{\"name\":\"read_long_result\",\"description\":\"Read `length` characters, from `start`, of a tool result that was cut.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"result_id\":{\"type\":\"string\"},\"start\":{\"minimum\":0,\"type\":\"integer\"},\"length\":{\"minimum\":1,\"type\":\"integer\"}},\"required\":[\"result_id\",\"start\",\"length\"],\"type\":\"object\"}}]}"');
INSERT INTO public.threadkeep_edits VALUES ('finished', '1f2083b6-bb20-66ae-8004-d76fd2c97fe0', '4777d2d0-61eb-4e6e-b984-14bef905d9f9', 'edit', 'ana', '["note"]', '2027-01-04 12:36:10.483128+00');
INSERT INTO public.threadkeep_edits VALUES ('fork', '1f2083b6-bb53-691d-8002-41a40166c748', NULL, 'fork', NULL, '[]', '2027-01-04 12:36:10.506503+00');
INSERT INTO public.threadkeep_encryption VALUES (true, '86f98108ab2868d780d3f5df789e5279e87280b7b72b7ab9d3d1caa3362f39d1');
INSERT INTO public.threadkeep_memories OVERRIDING SYSTEM VALUE VALUES ('3444d8f4-7725-4541-bce9-951aeeee6f69', 1, 1, 0, 'semantic', 'user', NULL, NULL, 98954233729727841, '{1702281558256396865,3874936803162588855,-7344878878990793524,7862249964370787432,1412812987596875206,7063488775067091602,-2697031936351364869}', NULL, NULL, '["8cd995d8728017d70f79bf67cf6ef2f33e0ca699d943baf4f25eb4bfb6ac3d8c",3,63,7672180738344497842]', '2027-01-04 12:36:10.517704+00', NULL, NULL);
INSERT INTO public.threadkeep_memory_owners OVERRIDING SYSTEM VALUE VALUES (1, 'user', 'kim', '"8cd995d8728017d70f79bf67cf6ef2f33e0ca699d943baf4f25eb4bfb6ac3d8c"', false, 1);
INSERT INTO public.threadkeep_memory_words VALUES (1, -2697031936351364869, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 7063488775067091602, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -7344878878990793524, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 1412812987596875206, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 7862249964370787432, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 3874936803162588855, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 1702281558256396865, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_migrations VALUES (1);
INSERT INTO public.threadkeep_migrations VALUES (2);
INSERT INTO public.threadkeep_migrations VALUES (3);
INSERT INTO public.threadkeep_migrations VALUES (4);
INSERT INTO public.threadkeep_migrations VALUES (5);
INSERT INTO public.threadkeep_migrations VALUES (6);
INSERT INTO public.threadkeep_migrations VALUES (7);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('0a35b463-d7ff-45f2-a98b-0f2ade3c8aed', 2, 'waiting', '22ae5382-68a6-4c24-8069-0d2982187790', 'approval', 'pending', '0f285058-9813-43e3-bc1c-f2e51ded235f', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-04 12:36:10.389216+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('0dbc029f-89cc-418c-a669-cba1b8887446', 1, 'finished', '4777d2d0-61eb-4e6e-b984-14bef905d9f9', 'approval', 'approved', '94c2428a-3594-42cc-9313-36efa65fb221', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', '{"cents":5000,"memo":""}', NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, '[{"by":"ana","at":"2027-01-04T12:36:10.403602Z","reason":null}]', NULL, 'ana', NULL, NULL, 'ab14151a-dab3-4039-a8e6-ba73c3be552e', '2027-01-04 12:36:10.356505+00', NULL, '2027-01-04 12:36:10.403602+00', NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('75280875-320a-4f51-8cfd-039c9fe2f761', 3, 'asking', '42e5dd45-1740-4615-8f77-9303552f8b2a', 'question', 'pending', NULL, NULL, 'c5d8f624-57b7-9885-7162-51467a7071d7', 0, NULL, NULL, NULL, '~L4g/TyA3ifwStzjgQFhwztlA8uVzOryBs+46JFo=', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-04 12:36:10.612955+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('22ae5382-68a6-4c24-8069-0d2982187790', 2, 'waiting', 'awaiting_human', '[["running", "2027-01-04T12:36:10.373618+00:00"], ["awaiting_human", "2027-01-04T12:36:10.397599+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92436393834333739382d346638302d343337302d396438302d653761323332383235643435a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.01416}', 1, '1f2083b6-ba23-687c-8001-1a1f0e220472', 2, 0, NULL, '2027-01-04 12:36:10.368492+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('4777d2d0-61eb-4e6e-b984-14bef905d9f9', 1, 'finished', 'succeeded', '[["running", "2027-01-04T12:36:10.306729+00:00"], ["awaiting_human", "2027-01-04T12:36:10.365308+00:00"], ["running", "2027-01-04T12:36:10.416722+00:00"], ["succeeded", "2027-01-04T12:36:10.437577+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92434343364373966642d666238322d343636662d613964352d386531366362633136353862a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.043836}', 3, '1f2083b6-baad-64a2-8003-2cfd8f7983e9', 3, 0, NULL, '2027-01-04 12:36:10.304725+00', '2027-01-04 12:36:10.437585+00', NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('42e5dd45-1740-4615-8f77-9303552f8b2a', 3, 'asking', 'awaiting_human', '[["running", "2027-01-04T12:36:10.6+00:00"], ["awaiting_human", "2027-01-04T12:36:10.619765+00:00"]]', NULL, 'msgpack+aesgcm', '\xcb10cd4796b0acd0d8771e8f27acdb6de0223350453cf06ef619b8dee2fe1a84b4f64668fe', '{}', NULL, NULL, NULL, '{"seconds": 0.01443}', 0, '1f2083b6-bc4b-6572-8000-aeb45d8459b6', 6, 0, NULL, '2027-01-04 12:36:10.598491+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('waiting', 'shop', 'kim', 2, NULL, NULL, false, '22ae5382-68a6-4c24-8069-0d2982187790', false, '2027-01-04 12:36:10.368492+00', '2027-01-04 12:36:10.368492+00', '{}', NULL, 'awaiting_human', NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('finished', 'shop', 'kim', 4, NULL, NULL, false, '4777d2d0-61eb-4e6e-b984-14bef905d9f9', true, '2027-01-04 12:36:10.304725+00', '2027-01-04 12:36:10.483128+00', '{}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('fork', 'shop', 'kim', 5, NULL, NULL, false, NULL, false, '2027-01-04 12:36:10.506503+00', '2027-01-04 12:36:10.506503+00', '{"forked_from": ["finished"]}', '{"id": "c30e79ff-503a-43c5-a4b3-9ca2b44c2719", "open": true, "options": {"replay": true}}', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('asking', 'parallel', NULL, 6, NULL, NULL, false, '42e5dd45-1740-4615-8f77-9303552f8b2a', false, '2027-01-04 12:36:10.598491+00', '2027-01-04 12:36:10.598491+00', '{}', NULL, 'awaiting_human', NULL, NULL);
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
CREATE INDEX idx_store_expires_at ON public.store USING btree (expires_at) WHERE (expires_at IS NOT NULL);
CREATE INDEX store_prefix_idx ON public.store USING btree (prefix text_pattern_ops);
CREATE INDEX threadkeep_calls_loose ON public.threadkeep_calls USING btree (thread_id) WHERE ((status = ANY (ARRAY['pending'::text, 'ready'::text, 'started'::text])) OR unknown OR untold);
CREATE INDEX threadkeep_calls_order ON public.threadkeep_calls USING btree (seq);
CREATE INDEX threadkeep_calls_status ON public.threadkeep_calls USING btree (status, seq) WHERE (status <> 'succeeded'::text);
CREATE INDEX threadkeep_calls_thread ON public.threadkeep_calls USING btree (thread_id, seq);
CREATE INDEX threadkeep_calls_tool ON public.threadkeep_calls USING btree (tool, seq);
CREATE INDEX threadkeep_context_thread ON public.threadkeep_context USING btree (thread_id) WHERE (thread_id IS NOT NULL);
CREATE INDEX threadkeep_memories_digest ON public.threadkeep_memories USING btree (digest) WHERE (digest IS NOT NULL);
CREATE INDEX threadkeep_memories_forgotten ON public.threadkeep_memories USING btree (seq) WHERE (forgotten_at IS NOT NULL);
CREATE INDEX threadkeep_memories_order ON public.threadkeep_memories USING btree (seq);
CREATE INDEX threadkeep_memories_owner ON public.threadkeep_memories USING btree (owner, seq);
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
CREATE INDEX threadkeep_threads_created ON public.threadkeep_threads USING btree (created_at, id);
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
