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
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', '__start__', '00000000000000000000000000000001.8747843938', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437636565636636352d623835632d343834342d386131652d363664636165386636386362a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('finished', '', 'order', '00000000000000000000000000000002.1571208634', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', '__start__', '00000000000000000000000000000001.5342823926', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437653533626136352d363066632d346261622d613832612d656335383363623133623064a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('waiting', '', 'order', '00000000000000000000000000000002.9656505938', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', 'order', '00000000000000000000000000000002.1571208634', 'msgpack', '\xc72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('fork', '', '__start__', '00000000000000000000000000000001.8747843938', 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437636565636636352d623835632d343834342d386131652d363664636165386636386362a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', '__start__', '00000000000000000000000000000001.9269769524', 'msgpack+aesgcm', '\x4fc7a5c6706524dd8f25063cf64bcaf859d27d16cf089a1678dc678f647f18ebee8c41505c');
INSERT INTO public.checkpoint_blobs VALUES ('asking', '', 'amount', '00000000000000000000000000000002.8669377278', 'msgpack+aesgcm', '\x65927b2d02aefe8675a0a6803a5351dd0bfdeed165d54c406f88fe87de');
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
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', '8a81d3cf-cffc-4ef0-7d33-91ccc6fffccf', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437636565636636352d623835632d343834342d386131652d363664636165386636386362', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f20839e-a2ca-6767-8000-63017a3a6b58', '0068034f-0098-c650-2981-02ef62fa0e43', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92439306430326633382d316561382d346636312d383732352d303063353136303263613435aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f63373137393635303361346233643637a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34626334343164353865616234356231a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f20839e-a2cc-681a-8001-efc5bf02ca66', 'f7ea8bcf-e11b-539c-ed32-633b1c06ed5e', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f20839e-a2ef-6e32-bfff-19447739591a', '02ad0b10-fdd0-ed8d-e27f-e0a3978ad1a4', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437653533626136352d363066632d346261622d613832612d656335383363623133623064', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f20839e-a2f0-6cc7-8000-4feb03804063', '5932c39e-cbff-d5da-8115-9359ddd635cf', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92436396537373265372d343534312d343362622d393735332d393363336139613031313136aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f63373137393635303361346233643637a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34626334343164353865616234356231a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('waiting', '', '1f20839e-a2f2-65b5-8001-66787dce3ad2', 'f813a2ba-72f2-780e-d654-7546ce52a03d', -3, '__interrupt__', 'msgpack', '\x91c7780293af6c616e6767726170682e7479706573a9496e7465727275707483a576616c7565d935546869732072756e20776169747320666f72205468726561646b6565702e20526573756d65206974207769746820616e204170702ea26964aa7468726561646b656570af726573706f6e73655f736368656d61c0', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f20839e-a2cc-681a-8001-efc5bf02ca66', 'f7ea8bcf-e11b-539c-ed32-633b1c06ed5e', 0, 'messages', 'msgpack', '\x92c7990593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a6706169642035a474797065a4746f6f6ca46e616d65a3706179a26964d92439396135303930392d363962612d343331662d613536652d663936396363336237343039ac746f6f6c5f63616c6c5f6964b563616c6c5f63373137393635303361346233643637c79c0593bc6c616e67636861696e5f636f72652e6d657373616765732e746f6f6cab546f6f6c4d65737361676585a7636f6e74656e74a9706169642035303030a474797065a4746f6f6ca46e616d65a3706179a26964d92461343963663130662d666431652d346436652d393134322d333761346266313735343130ac746f6f6c5f63616c6c5f6964b563616c6c5f34626334343164353865616234356231', '~__pregel_pull, tools');
INSERT INTO public.checkpoint_writes VALUES ('finished', '', '1f20839e-a322-674d-8002-c36b7673bcd7', 'dfdf3c3a-4df9-cc47-128d-1c36c7552c8b', 0, 'messages', 'msgpack', '\x91c8010f0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676585a7636f6e74656e74a4646f6e65b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6ea3656e64a573686f776ebd32203420383265643566333320764838537a6f4343586133624358784ca474797065a26169a26964d92435333535336437662d623936362d343964632d386136392d626333313162386635663038ae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', '8a81d3cf-cffc-4ef0-7d33-91ccc6fffccf', 0, 'messages', 'msgpack', '\x91c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437636565636636352d623835632d343834342d386131652d363664636165386636386362', '~__pregel_pull, __start__');
INSERT INTO public.checkpoint_writes VALUES ('fork', '', '1f20839e-a2ca-6767-8000-63017a3a6b58', '0068034f-0098-c650-2981-02ef62fa0e43', 0, 'messages', 'msgpack', '\x91c8019e0593ba6c616e67636861696e5f636f72652e6d657373616765732e6169a941494d65737361676586a7636f6e74656e74a0b1726573706f6e73655f6d6574616461746184ae6d6f64656c5f70726f7669646572a474657374aa6d6f64656c5f6e616d65a866756e6374696f6eab73746f705f726561736f6eaa746f6f6c5f63616c6c73a573686f776ebd30203120383137376265643920764838537a6f4343586133624358784ca474797065a26169a26964d92439306430326633382d316561382d346636312d383732352d303063353136303263613435aa746f6f6c5f63616c6c739284a46e616d65a3706179a46172677381a563656e747305a26964b563616c6c5f63373137393635303361346233643637a474797065a9746f6f6c5f63616c6c84a46e616d65a3706179a46172677381a563656e7473cd1388a26964b563616c6c5f34626334343164353865616234356231a474797065a9746f6f6c5f63616c6cae75736167655f6d6574616461746183ac696e7075745f746f6b656e7300ad6f75747075745f746f6b656e7300ac746f74616c5f746f6b656e7300', '~__pregel_pull, model');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f20839e-a3eb-6dac-8000-13723d0d3411', 'ff9cd3f8-78e7-5376-e913-0fce07933371', -3, '__interrupt__', 'msgpack+aesgcm', '\xccb4e001377f79430336e8ee8b69adbba99515e1b44a4dacf47edc5d829a2355163e148acd03d004e0367b1ccbb80b5357a1f9cf4f6297cd18faa1ecdc3269a40ff618e1de653a99dfdd1325f28f26ded11bf6896cc243264f8586c6329c569343a470e77a44262160a249b621c5e2f727152b2d5b6ecbf221', '~__pregel_pull, ask');
INSERT INTO public.checkpoint_writes VALUES ('asking', '', '1f20839e-a3eb-6dac-8000-13723d0d3411', '1b0ab21a-ae13-83a9-afe0-f05dbfb11120', 0, 'log', 'msgpack+aesgcm', '\x76f3681b5962c73f0a3bdcc7d0cd1f6cac4010064faf499f33a82e768452de9a14f163', '~__pregel_pull, quick');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', NULL, NULL, '{"v": 4, "id": "1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3", "ts": "2027-01-04T12:25:23.685324+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.8747843938"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a2ca-6767-8000-63017a3a6b58', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', NULL, '{"v": 4, "id": "1f20839e-a2ca-6767-8000-63017a3a6b58", "ts": "2027-01-04T12:25:23.685966+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.8747843938"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000002.1571208634", "__start__": "00000000000000000000000000000002.1571208634", "branch:to:model": "00000000000000000000000000000002.1571208634"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a2cc-681a-8001-efc5bf02ca66', '1f20839e-a2ca-6767-8000-63017a3a6b58', NULL, '{"v": 4, "id": "1f20839e-a2cc-681a-8001-efc5bf02ca66", "ts": "2027-01-04T12:25:23.686804+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.1571208634"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7478583279", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000003.7478583279", "branch:to:model": "00000000000000000000000000000003.7478583279", "branch:to:tools": "00000000000000000000000000000003.7478583279"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f20839e-a2ef-6e32-bfff-19447739591a', NULL, NULL, '{"v": 4, "id": "1f20839e-a2ef-6e32-bfff-19447739591a", "ts": "2027-01-04T12:25:23.701299+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.5342823926"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "fbde7b32-9f45-48df-bb5e-4d5bb69b7eec", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f20839e-a2f0-6cc7-8000-4feb03804063', '1f20839e-a2ef-6e32-bfff-19447739591a', NULL, '{"v": 4, "id": "1f20839e-a2f0-6cc7-8000-4feb03804063", "ts": "2027-01-04T12:25:23.701669+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.5342823926"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.9656505938", "messages": "00000000000000000000000000000002.9656505938", "__start__": "00000000000000000000000000000002.9656505938", "branch:to:model": "00000000000000000000000000000002.9656505938"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "fbde7b32-9f45-48df-bb5e-4d5bb69b7eec", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('waiting', '', '1f20839e-a2f2-65b5-8001-66787dce3ad2', '1f20839e-a2f0-6cc7-8000-4feb03804063', NULL, '{"v": 4, "id": "1f20839e-a2f2-65b5-8001-66787dce3ad2", "ts": "2027-01-04T12:25:23.702306+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.9656505938"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.5701238143", "order": "00000000000000000000000000000002.9656505938", "messages": "00000000000000000000000000000003.5701238143", "branch:to:model": "00000000000000000000000000000003.5701238143", "branch:to:tools": "00000000000000000000000000000003.5701238143"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "fbde7b32-9f45-48df-bb5e-4d5bb69b7eec", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a322-674d-8002-c36b7673bcd7', '1f20839e-a2cc-681a-8001-efc5bf02ca66', NULL, '{"v": 4, "id": "1f20839e-a322-674d-8002-c36b7673bcd7", "ts": "2027-01-04T12:25:23.722004+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.1571208634"}, "tools": {"branch:to:tools": "00000000000000000000000000000003.7478583279"}}, "channel_values": {"step": 2, "branch:to:model": null}, "channel_versions": {"step": "00000000000000000000000000000004.3603547531", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000004.3603547531", "branch:to:model": "00000000000000000000000000000004.3603547531", "branch:to:tools": "00000000000000000000000000000004.3603547531"}, "updated_channels": ["branch:to:model", "messages", "step"]}', '{"step": 2, "nodes": ["tools"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 2, "counters_since_delta_snapshot": {"messages": [3, 4]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a327-632b-8003-0b729dc82fec', '1f20839e-a322-674d-8002-c36b7673bcd7', NULL, '{"v": 4, "id": "1f20839e-a327-632b-8003-0b729dc82fec", "ts": "2027-01-04T12:25:23.723948+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000004.3603547531"}}, "channel_values": {"step": 3}, "channel_versions": {"step": "00000000000000000000000000000005.6718723100", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000005.6718723100", "branch:to:model": "00000000000000000000000000000005.6718723100"}, "updated_channels": ["messages", "step"]}', '{"step": 3, "nodes": ["model"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 5]}}');
INSERT INTO public.checkpoints VALUES ('finished', '', '1f20839e-a353-6943-8004-155757bd37c4', '1f20839e-a327-632b-8003-0b729dc82fec', NULL, '{"v": 4, "id": "1f20839e-a353-6943-8004-155757bd37c4", "ts": "2027-01-04T12:25:23.742122+00:00", "versions_seen": {}, "channel_values": {"note": "vip", "step": 3}, "channel_versions": {"note": "00000000000000000000000000000006.7131208928", "step": "00000000000000000000000000000005.6718723100", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000005.6718723100"}, "updated_channels": ["messages", "note", "step"]}', '{"step": 4, "author": "ana", "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "update", "parents": {}, "run_step": 3, "counters_since_delta_snapshot": {"messages": [4, 6]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', NULL, NULL, '{"v": 4, "id": "1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3", "ts": "2027-01-04T12:25:23.685324+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.8747843938"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "input", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [0, 1]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f20839e-a2ca-6767-8000-63017a3a6b58', '1f20839e-a2c8-6e53-bfff-4b4d6bdcc8b3', NULL, '{"v": 4, "id": "1f20839e-a2ca-6767-8000-63017a3a6b58", "ts": "2027-01-04T12:25:23.685966+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.8747843938"}}, "channel_values": {"branch:to:model": null}, "channel_versions": {"order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000002.1571208634", "__start__": "00000000000000000000000000000002.1571208634", "branch:to:model": "00000000000000000000000000000002.1571208634"}, "updated_channels": ["branch:to:model", "messages", "order"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 0, "counters_since_delta_snapshot": {"messages": [1, 2]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f20839e-a2cc-681a-8001-efc5bf02ca66', '1f20839e-a2ca-6767-8000-63017a3a6b58', NULL, '{"v": 4, "id": "1f20839e-a2cc-681a-8001-efc5bf02ca66", "ts": "2027-01-04T12:25:23.686804+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.1571208634"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7478583279", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000003.7478583279", "branch:to:model": "00000000000000000000000000000003.7478583279", "branch:to:tools": "00000000000000000000000000000003.7478583279"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 1, "nodes": ["model"], "run_id": "31153371-9257-48b5-a9c3-d868957c7c06", "source": "loop", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 3]}}');
INSERT INTO public.checkpoints VALUES ('fork', '', '1f20839e-a363-6925-8002-df67cf01592b', '1f20839e-a2cc-681a-8001-efc5bf02ca66', NULL, '{"v": 4, "id": "1f20839e-a363-6925-8002-df67cf01592b", "ts": "2027-01-04T12:25:23.748674+00:00", "versions_seen": {"model": {"branch:to:model": "00000000000000000000000000000002.1571208634"}}, "channel_values": {"step": 1, "branch:to:tools": null}, "channel_versions": {"step": "00000000000000000000000000000003.7478583279", "order": "00000000000000000000000000000002.1571208634", "messages": "00000000000000000000000000000003.7478583279", "branch:to:model": "00000000000000000000000000000003.7478583279", "branch:to:tools": "00000000000000000000000000000003.7478583279"}, "updated_channels": ["branch:to:tools", "messages", "step"]}', '{"step": 2, "author": null, "run_id": "943a99fa-19d0-4388-b2ef-66e13ea41dc2", "source": "fork", "parents": {}, "run_step": 1, "counters_since_delta_snapshot": {"messages": [2, 4]}}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f20839e-a3ea-6d11-bfff-d6891e8bb84e', NULL, NULL, '{"v": 4, "id": "1f20839e-a3ea-6d11-bfff-d6891e8bb84e", "ts": "2027-01-04T12:25:23.804079+00:00", "versions_seen": {}, "channel_values": {}, "channel_versions": {"__start__": "00000000000000000000000000000001.9269769524"}, "updated_channels": ["__start__"]}', '{"step": -1, "run_id": "5fa5d070-549e-4398-a9bd-56703c831780", "source": "input", "parents": {}, "run_step": 0}');
INSERT INTO public.checkpoints VALUES ('asking', '', '1f20839e-a3eb-6dac-8000-13723d0d3411', '1f20839e-a3ea-6d11-bfff-d6891e8bb84e', NULL, '{"v": 4, "id": "1f20839e-a3eb-6dac-8000-13723d0d3411", "ts": "2027-01-04T12:25:23.804503+00:00", "versions_seen": {"__start__": {"__start__": "00000000000000000000000000000001.9269769524"}}, "channel_values": {"branch:to:ask": null, "branch:to:quick": null}, "channel_versions": {"amount": "00000000000000000000000000000002.8669377278", "__start__": "00000000000000000000000000000002.8669377278", "branch:to:ask": "00000000000000000000000000000002.8669377278", "branch:to:quick": "00000000000000000000000000000002.8669377278"}, "updated_channels": ["amount", "branch:to:ask", "branch:to:quick"]}', '{"step": 0, "nodes": ["__start__"], "run_id": "5fa5d070-549e-4398-a9bd-56703c831780", "source": "loop", "parents": {}, "run_step": 0}');
INSERT INTO public.store VALUES ('threadkeep.memories.user.kim', '53489bed-a146-4d64-b53a-9e0c70a3bbf4', '{"id": "53489bed-a146-4d64-b53a-9e0c70a3bbf4", "data": null, "kind": "semantic", "text": "Pays by card", "user": "kim", "scope": "user", "source": "user", "call_id": null, "thread_id": null}', '2027-01-04 12:25:23.756541+00', '2027-01-04 12:25:23.756541+00', NULL, NULL);
INSERT INTO public.store_migrations VALUES (0);
INSERT INTO public.store_migrations VALUES (1);
INSERT INTO public.store_migrations VALUES (2);
INSERT INTO public.store_migrations VALUES (3);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('99a50909-69ba-431f-a56e-f969cc3b7409', 1, NULL, '31153371-9257-48b5-a9c3-d868957c7c06', NULL, 1, 0.668, '2027-01-04 12:25:23.691285+00', '2027-01-04 12:25:23.691285+00', '2027-01-04 12:25:23.695108+00', 2, 1, 2, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('794b28b0-fe12-4f3f-91d3-d81d095f7b25', 5, NULL, 'fbde7b32-9f45-48df-bb5e-4d5bb69b7eec', NULL, 2, NULL, '2027-01-04 12:25:23.704488+00', NULL, NULL, 2, 0, 1, false, false, 'waiting', 'pay', 'once', 'pending', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('a002be73-af5a-4ccf-b4e7-e9cefcebdd3d', 4, NULL, 'fbde7b32-9f45-48df-bb5e-4d5bb69b7eec', NULL, 2, 0.885, '2027-01-04 12:25:23.703773+00', '2027-01-04 12:25:23.703773+00', '2027-01-04 12:25:23.706007+00', 2, 1, 2, false, false, 'waiting', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5,"memo":""}', NULL, '"paid 5"', NULL, NULL);
INSERT INTO public.threadkeep_calls OVERRIDING SYSTEM VALUE VALUES ('a49cf10f-fd1e-4d6e-9142-37a4bf175410', 2, NULL, '31153371-9257-48b5-a9c3-d868957c7c06', NULL, 3, 0.217, '2027-01-04 12:25:23.6935+00', '2027-01-04 12:25:23.720719+00', '2027-01-04 12:25:23.722647+00', 2, 1, 4, false, false, 'finished', 'pay', 'once', 'succeeded', NULL, NULL, '{"cents":5000,"memo":""}', NULL, '"paid 5000"', NULL, NULL);
INSERT INTO public.threadkeep_context VALUES ('vH8SzoCCXa3bCXxL', NULL, '"{\"policy\":[],\"tools\":[{\"name\":\"pay\",\"description\":\"\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"cents\":{\"type\":\"integer\"},\"memo\":{\"default\":\"\",\"type\":\"string\"}},\"required\":[\"cents\"],\"type\":\"object\"}},{\"name\":\"read_long_result\",\"description\":\"Read `length` characters, from `start`, of a tool result that was cut.\",\"parameters\":{\"additionalProperties\":false,\"properties\":{\"result_id\":{\"type\":\"string\"},\"start\":{\"minimum\":0,\"type\":\"integer\"},\"length\":{\"minimum\":1,\"type\":\"integer\"}},\"required\":[\"result_id\",\"start\",\"length\"],\"type\":\"object\"}}]}"');
INSERT INTO public.threadkeep_edits VALUES ('finished', '1f20839e-a353-6943-8004-155757bd37c4', '31153371-9257-48b5-a9c3-d868957c7c06', 'edit', 'ana', '["note"]', '2027-01-04 12:25:23.742327+00');
INSERT INTO public.threadkeep_edits VALUES ('fork', '1f20839e-a363-6925-8002-df67cf01592b', NULL, 'fork', NULL, '[]', '2027-01-04 12:25:23.749249+00');
INSERT INTO public.threadkeep_encryption VALUES (true, '86f98108ab2868d780d3f5df789e5279e87280b7b72b7ab9d3d1caa3362f39d1');
INSERT INTO public.threadkeep_memories OVERRIDING SYSTEM VALUE VALUES ('53489bed-a146-4d64-b53a-9e0c70a3bbf4', 1, 1, 0, 'semantic', 'user', NULL, NULL, -5581822959804579348, '{751846301443141657,4498136681022802071,-8097083742691004508,-7135223097458248438,5900963554959558776,-838919339385545534,-9167057879966789766}', NULL, NULL, '["00b8701866317ff87ad265624a186ac1fcc1e4c253e11fca3b6203aed39ecad9",3,32,-1751664794668350415]', '2027-01-04 12:25:23.756541+00', NULL, NULL);
INSERT INTO public.threadkeep_memory_owners OVERRIDING SYSTEM VALUE VALUES (1, 'user', 'kim', '"00b8701866317ff87ad265624a186ac1fcc1e4c253e11fca3b6203aed39ecad9"', false, 1);
INSERT INTO public.threadkeep_memory_words VALUES (1, -838919339385545534, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 5900963554959558776, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -7135223097458248438, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 4498136681022802071, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -8097083742691004508, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, -9167057879966789766, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_memory_words VALUES (1, 751846301443141657, 0, B'00000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000001');
INSERT INTO public.threadkeep_migrations VALUES (1);
INSERT INTO public.threadkeep_migrations VALUES (2);
INSERT INTO public.threadkeep_migrations VALUES (3);
INSERT INTO public.threadkeep_migrations VALUES (4);
INSERT INTO public.threadkeep_migrations VALUES (5);
INSERT INTO public.threadkeep_migrations VALUES (6);
INSERT INTO public.threadkeep_migrations VALUES (7);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('38a76a9c-c27b-4dde-9293-1002381baf08', 2, 'waiting', 'fbde7b32-9f45-48df-bb5e-4d5bb69b7eec', 'approval', 'pending', '794b28b0-fe12-4f3f-91d3-d81d095f7b25', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', NULL, NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-04 12:25:23.704488+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('37651f40-d22b-4a4b-adeb-f50910c44a1e', 1, 'finished', '31153371-9257-48b5-a9c3-d868957c7c06', 'approval', 'approved', 'a49cf10f-fd1e-4d6e-9142-37a4bf175410', 'pay', NULL, NULL, '{"cents":5000,"memo":""}', '{"cents":5000,"memo":""}', NULL, NULL, '{"additionalProperties":false,"properties":{"cents":{"type":"integer"},"memo":{"default":"","type":"string"}},"required":["cents"],"type":"object"}', NULL, 1, '[{"by":"ana","at":"2027-01-04T12:25:23.710140Z","reason":null}]', NULL, 'ana', NULL, NULL, '2267c05a-7ff2-4a25-98bb-33271dde6709', '2027-01-04 12:25:23.6935+00', NULL, '2027-01-04 12:25:23.71014+00', NULL);
INSERT INTO public.threadkeep_requests OVERRIDING SYSTEM VALUE VALUES ('57ff9503-d29d-4290-b18b-5e3789209ca2', 3, 'asking', '5fa5d070-549e-4398-a9bd-56703c831780', 'question', 'pending', NULL, NULL, 'ff9cd3f8-78e7-5376-e913-0fce07933371', 0, NULL, NULL, NULL, '~pQLzTtjSrDsczsUZpTZ0qvUOQi1mRGIpkf4LeZs=', NULL, NULL, 1, NULL, NULL, NULL, NULL, NULL, NULL, '2027-01-04 12:25:23.80866+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('fbde7b32-9f45-48df-bb5e-4d5bb69b7eec', 2, 'waiting', 'awaiting_human', '[["running", "2027-01-04T12:25:23.700257+00:00"], ["awaiting_human", "2027-01-04T12:25:23.707551+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437653533626136352d363066632d346261622d613832612d656335383363623133623064a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.00497}', 1, '1f20839e-a2f2-65b5-8001-66787dce3ad2', 2, 0, NULL, '2027-01-04 12:25:23.699959+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('31153371-9257-48b5-a9c3-d868957c7c06', 1, 'finished', 'succeeded', '[["running", "2027-01-04T12:25:23.670389+00:00"], ["awaiting_human", "2027-01-04T12:25:23.697573+00:00"], ["running", "2027-01-04T12:25:23.717043+00:00"], ["succeeded", "2027-01-04T12:25:23.725512+00:00"]]', NULL, 'msgpack', '\x82a86d6573736167657391c76e0593bd6c616e67636861696e5f636f72652e6d657373616765732e68756d616eac48756d616e4d65737361676583a7636f6e74656e74a45061792ea474797065a568756d616ea26964d92437636565636636352d623835632d343834342d386131652d363664636165386636386362a56f72646572c72a0593b274657374732e686973746f72792e73686f70a54f7264657282a26964a23432a563656e7473cd138d', '{}', NULL, NULL, NULL, '{"seconds": 0.018385}', 3, '1f20839e-a327-632b-8003-0b729dc82fec', 3, 0, NULL, '2027-01-04 12:25:23.668438+00', '2027-01-04 12:25:23.725519+00', NULL, NULL);
INSERT INTO public.threadkeep_runs OVERRIDING SYSTEM VALUE VALUES ('5fa5d070-549e-4398-a9bd-56703c831780', 3, 'asking', 'awaiting_human', '[["running", "2027-01-04T12:25:23.802139+00:00"], ["awaiting_human", "2027-01-04T12:25:23.811853+00:00"]]', NULL, 'msgpack+aesgcm', '\xf5ffc98c344414074b99135b4e11472dbb1200e34767cab236b341d8d8cdec7250932dfe3d', '{}', NULL, NULL, NULL, '{"seconds": 0.006657}', 0, '1f20839e-a3eb-6dac-8000-13723d0d3411', 6, 0, NULL, '2027-01-04 12:25:23.800574+00', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('waiting', 'shop', 'kim', 2, NULL, NULL, false, 'fbde7b32-9f45-48df-bb5e-4d5bb69b7eec', false, '2027-01-04 12:25:23.699959+00', '2027-01-04 12:25:23.699959+00', '{}', NULL, 'awaiting_human', NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('finished', 'shop', 'kim', 4, NULL, NULL, false, '31153371-9257-48b5-a9c3-d868957c7c06', true, '2027-01-04 12:25:23.668438+00', '2027-01-04 12:25:23.742327+00', '{}', NULL, NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('fork', 'shop', 'kim', 5, NULL, NULL, false, NULL, false, '2027-01-04 12:25:23.749249+00', '2027-01-04 12:25:23.749249+00', '{"forked_from": ["finished"]}', '{"id": "943a99fa-19d0-4388-b2ef-66e13ea41dc2", "open": true, "options": {"replay": true}}', NULL, NULL, NULL);
INSERT INTO public.threadkeep_threads VALUES ('asking', 'parallel', NULL, 6, NULL, NULL, false, '5fa5d070-549e-4398-a9bd-56703c831780', false, '2027-01-04 12:25:23.800574+00', '2027-01-04 12:25:23.800574+00', '{}', NULL, 'awaiting_human', NULL, NULL);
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
