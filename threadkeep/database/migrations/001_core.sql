-- Threads, their runs, the calls those runs make, and the requests that wait for a person.
-- Graph state is in LangGraph's own tables, beside these.
--
-- The thread's row is the one lock. Its owner takes it FOR SHARE, with the epoch it was given, in every
-- statement that writes; anyone else takes it FOR UPDATE before changing the thread's runs, calls or requests.
--
-- A column marked "content" holds what users and models wrote, as JSON text made by database/codec.py.

-- One sequence for all threads, so that an erased thread's epochs never come back.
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
    CHECK ((owner IS NULL) = (lease_until IS NULL))
);
CREATE INDEX threadkeep_threads_recent ON threadkeep_threads (updated_at, id);
CREATE INDEX threadkeep_threads_user ON threadkeep_threads (user_id, updated_at, id) WHERE user_id IS NOT NULL;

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
    ended_at      timestamptz
);
CREATE INDEX threadkeep_runs_order ON threadkeep_runs (seq);
CREATE INDEX threadkeep_runs_thread ON threadkeep_runs (thread_id, seq);
CREATE INDEX threadkeep_runs_open ON threadkeep_runs (thread_id, seq) WHERE ended_at IS NULL OR undoing;
CREATE INDEX threadkeep_runs_due ON threadkeep_runs (due_at)
    WHERE due_at IS NOT NULL AND (ended_at IS NULL OR undoing);
CREATE INDEX threadkeep_runs_status ON threadkeep_runs (status, seq) WHERE status <> 'succeeded';
CREATE UNIQUE INDEX threadkeep_runs_one_active ON threadkeep_runs (thread_id)
    WHERE status IN ('running', 'awaiting_tool', 'awaiting_human');
CREATE UNIQUE INDEX threadkeep_runs_request ON threadkeep_runs (thread_id, request_id)
    WHERE request_id IS NOT NULL;

CREATE FUNCTION threadkeep_move_run() RETURNS trigger LANGUAGE plpgsql AS $$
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
CREATE TRIGGER threadkeep_move_run BEFORE INSERT OR UPDATE OF status ON threadkeep_runs
    FOR EACH ROW EXECUTE FUNCTION threadkeep_move_run();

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
    note       text                     -- content
);
CREATE INDEX threadkeep_calls_order ON threadkeep_calls (seq);
CREATE INDEX threadkeep_calls_thread ON threadkeep_calls (thread_id, seq);
CREATE INDEX threadkeep_calls_tool ON threadkeep_calls (tool, seq);
CREATE INDEX threadkeep_calls_status ON threadkeep_calls (status, seq) WHERE status <> 'succeeded';
CREATE INDEX threadkeep_calls_loose ON threadkeep_calls (thread_id)
    WHERE status IN ('pending', 'ready', 'started') OR unknown OR untold;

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
    CHECK ((status = 'pending') = (decided_at IS NULL)),
    CHECK ((kind IN ('approval', 'doubt')) = (call_id IS NOT NULL))
);
CREATE INDEX threadkeep_requests_order ON threadkeep_requests (seq);
CREATE INDEX threadkeep_requests_inbox ON threadkeep_requests (seq) WHERE status = 'pending';
CREATE INDEX threadkeep_requests_open ON threadkeep_requests (thread_id) WHERE status = 'pending';
CREATE INDEX threadkeep_requests_thread ON threadkeep_requests (thread_id, seq);
CREATE UNIQUE INDEX threadkeep_requests_one_per_call ON threadkeep_requests (call_id) WHERE status = 'pending';
CREATE UNIQUE INDEX threadkeep_requests_one_per_task ON threadkeep_requests (run_id, task, position)
    WHERE task IS NOT NULL AND status <> 'withdrawn';
