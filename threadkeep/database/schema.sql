-- Threadkeep's tables as they are now, for reading. The files in migrations/ make them, and a test compares the two.
-- A column marked "content" holds what users or models wrote, as JSON that is encrypted if the App has a key.
-- LangGraph's tables and Procrastinate's (threadkeep_queue_*) are not shown. docs/architecture.md lists the triggers.

CREATE SEQUENCE threadkeep_epochs;

CREATE TABLE threadkeep_threads (
    id          text PRIMARY KEY,
    graph       text NOT NULL,
    user_id     text,
    epoch       bigint NOT NULL DEFAULT nextval('threadkeep_epochs'),
    owner       text,
    lease_until timestamptz,
    stopping    boolean NOT NULL DEFAULT false,  -- the owner may start no more calls
    last_run    uuid,
    idle        boolean NOT NULL DEFAULT false,  -- nothing is left over, so a run can start in one statement
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL DEFAULT now(),
    options     jsonb NOT NULL DEFAULT '{}',     -- added to the options of each of its runs
    parked      jsonb,                           -- of a forked or adopted thread: the run that a resume starts
    standing    text,                            -- the status by which it is listed, kept by a trigger on runs
    metadata    text,                            -- content: a run's `metadata=`, or a client's over HTTP
    ancestors   text[],                          -- of a child: the threads from the root down to its parent
    tenant      text,
    CHECK ((owner IS NULL) = (lease_until IS NULL))
);
CREATE INDEX threadkeep_threads_recent ON threadkeep_threads (updated_at, id);
CREATE INDEX threadkeep_threads_user ON threadkeep_threads (user_id, updated_at, id) WHERE user_id IS NOT NULL;
CREATE INDEX threadkeep_threads_tenant ON threadkeep_threads (tenant, updated_at, id) WHERE tenant IS NOT NULL;
CREATE INDEX threadkeep_threads_graph ON threadkeep_threads (graph, updated_at, id);
CREATE INDEX threadkeep_threads_created ON threadkeep_threads (created_at, id);
CREATE INDEX threadkeep_threads_prefix ON threadkeep_threads (id text_pattern_ops);
CREATE INDEX threadkeep_threads_standing ON threadkeep_threads (standing, updated_at, id) WHERE standing IS NOT NULL;
CREATE INDEX threadkeep_threads_metadata ON threadkeep_threads
    USING gin ((CASE WHEN metadata LIKE '{%' THEN metadata::jsonb END) jsonb_path_ops) WHERE metadata IS NOT NULL;
CREATE INDEX threadkeep_threads_family ON threadkeep_threads USING gin (ancestors) WITH (fastupdate = off)
    WHERE ancestors IS NOT NULL;

CREATE TABLE threadkeep_runs (
    id            uuid PRIMARY KEY,
    seq           bigint GENERATED ALWAYS AS IDENTITY,
    thread_id     text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    status        text NOT NULL,
    moves         jsonb NOT NULL DEFAULT '[]',  -- [status, time] pairs, kept by the trigger
    request_id    text,
    input_type    text NOT NULL,
    input         bytea NOT NULL,               -- written by the graph's serializer
    options       jsonb NOT NULL DEFAULT '{}',
    due_at        timestamptz,                  -- from when any process may carry it on
    stop_reason   text,                         -- on an unfinished run: someone asked for it to stop
    error         text,                         -- content
    usage         jsonb NOT NULL DEFAULT '{}',
    steps         integer NOT NULL DEFAULT 0,
    checkpoint_id text,                         -- the head when the run last stopped, or was taken over
    epoch         bigint,
    crashes       integer NOT NULL DEFAULT 0,   -- owners that died on this checkpoint
    undoing       boolean,                      -- null: never compensated; true: undos are due
    created_at    timestamptz NOT NULL DEFAULT now(),
    ended_at      timestamptz,
    start_at      timestamptz,                  -- set while a delayed run waits outside its thread's queue
    metadata      text,                         -- content: what a client of LangGraph's protocol attached
    settings      text,                         -- content: its configurable and context, while it can go on
    failure       text,                         -- content: the node, error and traceback of its latest failure
    of_tenant     uuid,                         -- hashes of its thread's tenant and user, kept by a trigger
    of_user       uuid
);
CREATE INDEX threadkeep_runs_tenant ON threadkeep_runs (of_tenant, seq) WHERE of_tenant IS NOT NULL;
CREATE INDEX threadkeep_runs_user ON threadkeep_runs (of_user, seq) WHERE of_user IS NOT NULL;
CREATE INDEX threadkeep_runs_with_settings ON threadkeep_runs (thread_id) WHERE settings IS NOT NULL;
CREATE INDEX threadkeep_runs_order ON threadkeep_runs (seq);
CREATE INDEX threadkeep_runs_thread ON threadkeep_runs (thread_id, seq);
CREATE INDEX threadkeep_runs_open ON threadkeep_runs (thread_id, seq) WHERE ended_at IS NULL OR undoing;
CREATE INDEX threadkeep_runs_due ON threadkeep_runs (due_at)
    WHERE due_at IS NOT NULL AND (ended_at IS NULL OR undoing);
CREATE INDEX threadkeep_runs_status ON threadkeep_runs (status, seq) WHERE status <> 'succeeded';
CREATE INDEX threadkeep_runs_failed ON threadkeep_runs (ended_at) WHERE status = 'failed';
CREATE UNIQUE INDEX threadkeep_runs_one_active ON threadkeep_runs (thread_id)
    WHERE status IN ('running', 'awaiting_tool', 'awaiting_human');
CREATE UNIQUE INDEX threadkeep_runs_request ON threadkeep_runs (thread_id, request_id)
    WHERE request_id IS NOT NULL;
CREATE INDEX threadkeep_runs_delayed ON threadkeep_runs (start_at) WHERE start_at IS NOT NULL AND ended_at IS NULL;

-- What runs on workers have streamed in the last minutes. It is not logged: a crash of Postgres empties it.
CREATE UNLOGGED TABLE threadkeep_streams (
    run_id     uuid NOT NULL REFERENCES threadkeep_runs ON DELETE CASCADE,
    epoch      bigint NOT NULL,
    number     integer NOT NULL,
    moves      integer NOT NULL,  -- how many statuses the run had had
    step       integer NOT NULL,
    parts      text NOT NULL,     -- content
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, epoch, number)
);
CREATE INDEX threadkeep_streams_age ON threadkeep_streams (created_at);

-- No foreign keys here: the epoch check already proves that the thread exists, and this is the hot path.
CREATE TABLE threadkeep_calls (
    id         uuid PRIMARY KEY,
    seq        bigint GENERATED ALWAYS AS IDENTITY,
    key        uuid,                    -- only where it differs from the id
    run_id     uuid NOT NULL,
    undoes     uuid,
    epoch      bigint,                  -- of the owner that wrote this version
    latency_ms double precision,
    created_at timestamptz NOT NULL,
    started_at timestamptz,
    ended_at   timestamptz,
    step       integer NOT NULL,
    attempts   integer NOT NULL,
    version    integer NOT NULL,        -- every write names the version it replaces
    unknown    boolean NOT NULL,        -- nobody knows whether it took effect
    untold     boolean NOT NULL,        -- it changed after the model was given its result
    thread_id  text NOT NULL,
    tool       text NOT NULL,
    effect     text NOT NULL CHECK (effect IN ('read', 'idempotent', 'once', 'transaction')),
    status     text NOT NULL CHECK (status IN ('pending', 'ready', 'started', 'succeeded', 'failed', 'timeout',
                                               'rejected', 'withdrawn', 'in_doubt', 'compensated')),
    subgraph   text,                    -- the checkpoint namespace, outside the root graph
    process    text,                    -- where the latest attempt ran, until its outcome is known
    args       text NOT NULL,           -- content
    reasoning  text,                    -- content
    output     text,                    -- content
    error      text,                    -- content
    note       text,                    -- content
    node       text,                    -- the names of the nodes down to the one that made it
    reported   boolean NOT NULL DEFAULT false,  -- the model was given the doubt, and its run went on
    due_at     timestamptz,             -- when to try it again, or to look into its doubt; a wait's deadline
    place      text,                    -- of a call that code made: its task, or the call that it is in
    business_key uuid,                          -- the hash of what its tool's `key` gave
    follows    uuid,                    -- the call that had its key first
    on_message text CHECK (on_message IN ('keep', 'hold', 'detached')),  -- where a message does not withdraw it
    of_tenant  uuid,                    -- as for a run
    of_user    uuid
);
CREATE INDEX threadkeep_calls_tenant ON threadkeep_calls (of_tenant, seq) WHERE of_tenant IS NOT NULL;
CREATE INDEX threadkeep_calls_user ON threadkeep_calls (of_user, seq) WHERE of_user IS NOT NULL;
CREATE INDEX threadkeep_calls_order ON threadkeep_calls (seq);
CREATE INDEX threadkeep_calls_thread ON threadkeep_calls (thread_id, seq);
CREATE INDEX threadkeep_calls_tool ON threadkeep_calls (tool, seq);
CREATE INDEX threadkeep_calls_status ON threadkeep_calls (status, seq) WHERE status <> 'succeeded';
CREATE INDEX threadkeep_calls_failed ON threadkeep_calls (ended_at) WHERE status IN ('failed', 'timeout');
CREATE INDEX threadkeep_calls_loose ON threadkeep_calls (thread_id)
    WHERE status IN ('pending', 'ready', 'started') OR unknown OR untold;
CREATE INDEX threadkeep_calls_nested ON threadkeep_calls (run_id) WHERE subgraph IS NOT NULL;
CREATE INDEX threadkeep_calls_placed ON threadkeep_calls (run_id, step) WHERE place IS NOT NULL;
CREATE INDEX threadkeep_calls_following ON threadkeep_calls (thread_id) WHERE follows IS NOT NULL AND status = 'pending';
CREATE INDEX threadkeep_calls_listening ON threadkeep_calls (key, seq)
    WHERE tool = 'threadkeep.wait' AND status = 'pending';

-- The call that has each key, kept by a trigger on calls. It holds only hashes, and outlasts the call's thread.
CREATE TABLE threadkeep_keys (
    key     uuid PRIMARY KEY,
    call_id uuid NOT NULL
);
-- The calls that had a key and were undone. The other system remembers their keys, so the next call sends a new one.
CREATE TABLE threadkeep_undone_keys (
    key     uuid,
    call_id uuid,
    PRIMARY KEY (key, call_id)
);

CREATE UNLOGGED TABLE threadkeep_rates (
    tool    text PRIMARY KEY,
    last_at timestamptz NOT NULL  -- the latest turn that has been given out
);

CREATE TABLE threadkeep_signals (
    id         uuid PRIMARY KEY,
    topic      uuid NOT NULL,  -- a hash of its tenant, name and key, which is also its waiter's key
    value      text,           -- content, until it is delivered
    call_id    uuid,           -- the wait that got it
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX threadkeep_signals_unclaimed ON threadkeep_signals (topic, created_at) WHERE call_id IS NULL;
CREATE INDEX threadkeep_signals_age ON threadkeep_signals (created_at);

CREATE TABLE threadkeep_requests (
    id          uuid PRIMARY KEY,
    seq         bigint GENERATED ALWAYS AS IDENTITY,
    thread_id   text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    run_id      uuid NOT NULL,
    kind        text NOT NULL CHECK (kind IN ('approval', 'doubt', 'question', 'pause')),
    status      text NOT NULL DEFAULT 'pending' CHECK (status IN ('pending', 'approved', 'rejected', 'edited',
                                                                  'expired', 'answered', 'resolved', 'withdrawn')),
    call_id     uuid,
    tool        text,
    task        text,                   -- a question's task or call; a pause's checkpoint
    position    integer,                -- which of that task's questions
    args        text,                   -- content
    final_args  text,                   -- content
    description text,                   -- content
    question    text,                   -- content
    schema      text,                   -- content
    approvers   jsonb,
    quorum      integer NOT NULL DEFAULT 1,
    votes       text,                   -- content
    replaces    uuid,                   -- the request that was edited into this one
    decided_by  text,
    reason      text,                   -- content
    answer      text,                   -- content
    token       uuid,                   -- of the latest decision, so that it can tell that it has landed
    created_at  timestamptz NOT NULL DEFAULT now(),
    expires_at  timestamptz,
    decided_at  timestamptz,
    notified_at timestamptz,
    earlier     text,                   -- content: the thread's earlier calls of the tool
    terms       jsonb,                  -- the rest of its policy, as far as that is not the default
    due_at      timestamptz,            -- when it is next reminded, escalated or, if it can outlast its run, expired
    of_tenant   uuid,                   -- as for a run
    of_user     uuid,
    CHECK ((status = 'pending') = (decided_at IS NULL)),
    CHECK ((kind IN ('approval', 'doubt')) = (call_id IS NOT NULL))
);
CREATE INDEX threadkeep_requests_tenant ON threadkeep_requests (of_tenant, seq) WHERE of_tenant IS NOT NULL;
CREATE INDEX threadkeep_requests_user ON threadkeep_requests (of_user, seq) WHERE of_user IS NOT NULL;
CREATE INDEX threadkeep_requests_order ON threadkeep_requests (seq);
CREATE INDEX threadkeep_requests_inbox ON threadkeep_requests (seq) WHERE status = 'pending';
CREATE INDEX threadkeep_requests_open ON threadkeep_requests (thread_id) WHERE status = 'pending';
CREATE INDEX threadkeep_requests_thread ON threadkeep_requests (thread_id, seq);
CREATE UNIQUE INDEX threadkeep_requests_one_per_call ON threadkeep_requests (call_id) WHERE status = 'pending';
CREATE UNIQUE INDEX threadkeep_requests_one_per_task ON threadkeep_requests (run_id, task, position)
    WHERE task IS NOT NULL AND status <> 'withdrawn';
CREATE INDEX threadkeep_requests_due ON threadkeep_requests (due_at) WHERE status = 'pending' AND due_at IS NOT NULL;
CREATE INDEX threadkeep_requests_approvers ON threadkeep_requests
    USING gin ((coalesce(approvers, '[""]'))) WITH (fastupdate = off) WHERE status = 'pending';

-- The graphs for which some App has an on_event.
CREATE TABLE threadkeep_subscriptions (
    graph   text PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

-- What on_event has yet to be told. Triggers add the rows.
CREATE TABLE threadkeep_events (
    seq        bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id         uuid NOT NULL DEFAULT gen_random_uuid(),
    type       text NOT NULL,
    graph      text NOT NULL,
    thread_id  text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    run_id     uuid NOT NULL,
    request_id uuid,
    created_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    due_at     timestamptz NOT NULL DEFAULT now(),
    attempts   integer NOT NULL DEFAULT 0,
    process    text  -- that has taken it, until due_at
);
CREATE INDEX threadkeep_events_due ON threadkeep_events (graph, due_at);
CREATE INDEX threadkeep_events_thread ON threadkeep_events (thread_id);

-- Who changed a thread from outside its runs. It outlasts the checkpoints, which can be pruned.
CREATE TABLE threadkeep_edits (
    thread_id     text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    checkpoint_id text NOT NULL,
    run_id        uuid,
    kind          text NOT NULL CHECK (kind IN ('edit', 'fork')),
    author        text,
    fields        jsonb NOT NULL,
    created_at    timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread_id, checkpoint_id)
);

CREATE TABLE threadkeep_encryption (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    fingerprint text NOT NULL
);

-- The parts of what models were shown, apart from the messages. A reply names its parts by digest, so a part
-- is stored once however many calls had it.
CREATE TABLE threadkeep_context (
    digest    text COLLATE "C" PRIMARY KEY,
    thread_id text REFERENCES threadkeep_threads ON DELETE CASCADE,  -- null for a graph's own instructions and tools
    part      text NOT NULL                                          -- content
);
CREATE INDEX threadkeep_context_thread ON threadkeep_context (thread_id) WHERE thread_id IS NOT NULL;

CREATE TABLE threadkeep_memory_owners (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope  text NOT NULL CHECK (scope IN ('user', 'thread', 'shared')),
    name   text NOT NULL,
    secret text NOT NULL,               -- content: the key under which this owner's words are hashed
    sealed boolean NOT NULL,            -- the secret has only ever been stored encrypted
    slots  integer NOT NULL DEFAULT 0,  -- how many have been given out
    tenant text NOT NULL DEFAULT '',    -- empty for none
    UNIQUE (scope, name, tenant)
);
CREATE INDEX threadkeep_memory_owners_tenant ON threadkeep_memory_owners (tenant) WHERE tenant <> '';

CREATE TABLE threadkeep_memories (
    id           uuid PRIMARY KEY,
    seq          bigint GENERATED ALWAYS AS IDENTITY,
    owner        bigint NOT NULL REFERENCES threadkeep_memory_owners ON DELETE CASCADE,
    slot         integer NOT NULL,      -- its bit in threadkeep_memory_words
    kind         text NOT NULL CHECK (kind IN ('episodic', 'semantic', 'procedural')),
    source       text NOT NULL CHECK (source IN ('user', 'tool', 'model')),
    thread_id    text,
    call_id      uuid,
    digest       bigint,                -- keyed hash of what it says, to find a repeat
    words        bigint[],              -- keyed hashes
    embedder     bigint,                -- which one made its vector
    vector       text,                  -- content: with encryption on, in place of a row in store_vectors
    echo         text,                  -- content: a hash by which copies of its text are found once it is forgotten
    created_at   timestamptz NOT NULL,
    forgotten_at timestamptz,
    forgotten_by text,
    UNIQUE (owner, slot)
);
CREATE INDEX threadkeep_memories_order ON threadkeep_memories (seq);
CREATE INDEX threadkeep_memories_owner ON threadkeep_memories (owner, seq);
CREATE INDEX threadkeep_memories_forgotten ON threadkeep_memories (seq) WHERE forgotten_at IS NOT NULL;
CREATE INDEX threadkeep_memories_digest ON threadkeep_memories (digest) WHERE digest IS NOT NULL;
CREATE INDEX threadkeep_memories_thread ON threadkeep_memories (thread_id) WHERE thread_id IS NOT NULL;

-- For each word, a bitmap of the owner's memories that have it, in blocks of 512 slots.
CREATE TABLE threadkeep_memory_words (
    owner bigint NOT NULL,
    word  bigint NOT NULL,
    block integer NOT NULL,
    bits  bit(512) NOT NULL,
    PRIMARY KEY (owner, word, block)
);

-- An embedder is known by its vector for a fixed text, so that vectors of two models are never compared.
CREATE TABLE threadkeep_embedders (
    id    bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    probe double precision[] NOT NULL
);

-- The items of `runtime.store` that a user's run made, and that no other user's run has written since.
CREATE TABLE threadkeep_store_owners (
    prefix     text NOT NULL,
    key        text NOT NULL,
    created_at timestamptz NOT NULL,  -- the item's, which tells it from a later one under the same key
    user_id    text NOT NULL,
    tenant     text,
    PRIMARY KEY (prefix, key)
);
CREATE INDEX threadkeep_store_owners_user ON threadkeep_store_owners (user_id);

-- Users for whom a trigger refuses any new thread, memory or store item.
CREATE TABLE threadkeep_erased_users (
    who       uuid NOT NULL,  -- a hash of the tenant and the user
    digest    uuid NOT NULL,  -- the same, or a hash of the id of a thread that they had
    erased_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (digest, who)
);
CREATE INDEX threadkeep_erased_users_who ON threadkeep_erased_users (who);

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

-- What the HTTP server accepts as proof of who is calling. Only a hash of each secret is kept.
CREATE TABLE threadkeep_tokens (
    id         uuid PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    kind       text NOT NULL CHECK (kind IN ('token', 'link', 'session', 'decision')),
    name       text NOT NULL,
    role       text NOT NULL,
    parent     uuid REFERENCES threadkeep_tokens ON DELETE CASCADE,  -- the token that a session signed in with
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz,
    tenant     text,
    groups     text[] NOT NULL DEFAULT '{}',
    request_id uuid  -- of a 'decision': the one request that it opens
);
CREATE INDEX threadkeep_tokens_expiry ON threadkeep_tokens (expires_at) WHERE expires_at IS NOT NULL;
CREATE INDEX threadkeep_tokens_parent ON threadkeep_tokens (parent) WHERE parent IS NOT NULL;

-- The interrupt of a thread that the HTTP server last showed to a caller, and since when.
CREATE TABLE threadkeep_showings (
    thread_id text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    caller    text NOT NULL,  -- a hash of their name, their address and their browser
    interrupt text NOT NULL,
    since     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread_id, caller)
);

-- Where this database was last seen. A restore, a copy or a failover takes the row along, and it then no longer
-- describes the server that it is on. database/origin.py compares the two.
CREATE TABLE threadkeep_origin (
    only_row    boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    place       jsonb NOT NULL,
    restored_at timestamptz,  -- when a restore was noticed, until an operator confirms it
    reason      text
);
