-- Policies that depend on the call, requests that outlast a message, reminders, and events for an App's hook.

ALTER TABLE threadkeep_requests
    ADD COLUMN terms  jsonb,        -- the rest of its policy, as far as that is not the default
    ADD COLUMN due_at timestamptz;  -- when it is next reminded, escalated or, if it can outlast its run, expired
CREATE INDEX threadkeep_requests_due ON threadkeep_requests (due_at) WHERE status = 'pending' AND due_at IS NOT NULL;
CREATE INDEX threadkeep_requests_approvers ON threadkeep_requests
    USING gin ((coalesce(approvers, '[""]'))) WITH (fastupdate = off) WHERE status = 'pending';

ALTER TABLE threadkeep_calls ADD COLUMN on_message text CHECK (on_message IN ('keep', 'hold', 'detached'));

CREATE FUNCTION threadkeep_withdraw_approval() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE threadkeep_requests SET status = 'withdrawn', reason = NEW.error
    WHERE thread_id = NEW.thread_id AND call_id = NEW.id AND status = 'approved';
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_withdraw_approval AFTER UPDATE OF status ON threadkeep_calls
    FOR EACH ROW WHEN (OLD.status = 'ready' AND NEW.status = 'withdrawn') EXECUTE FUNCTION threadkeep_withdraw_approval();

-- The run that follows a detached call's decision needs the settings of the run that made the call.
CREATE OR REPLACE FUNCTION threadkeep_drop_settings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF NEW.status = 'succeeded' OR NOT EXISTS (
        SELECT FROM threadkeep_calls WHERE thread_id = NEW.thread_id AND run_id = NEW.id
        AND status IN ('pending', 'ready', 'started') AND on_message = 'detached')
    THEN
        NEW.settings := NULL;
    END IF;
    RETURN NEW;
END $$;

CREATE TABLE threadkeep_subscriptions (
    graph   text PRIMARY KEY,
    seen_at timestamptz NOT NULL DEFAULT now()
);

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
    process    text
);
CREATE INDEX threadkeep_events_due ON threadkeep_events (graph, due_at);
CREATE INDEX threadkeep_events_thread ON threadkeep_events (thread_id);

CREATE FUNCTION threadkeep_add_event(what text, thread text, run uuid, request uuid) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF EXISTS (TABLE threadkeep_subscriptions) THEN
        INSERT INTO threadkeep_events (type, graph, thread_id, run_id, request_id)
        SELECT what, graph, thread, run, request FROM threadkeep_subscriptions
        WHERE graph = (SELECT graph FROM threadkeep_threads WHERE id = thread);
    END IF;
END $$;

CREATE FUNCTION threadkeep_note_event() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_TABLE_NAME = 'threadkeep_runs' THEN
        PERFORM threadkeep_add_event('run.ended', NEW.thread_id, NEW.id, NULL);
    ELSE
        PERFORM threadkeep_add_event('request.' || CASE
            WHEN NEW.status = 'pending' THEN 'opened'
            WHEN NEW.status IN ('expired', 'withdrawn') THEN NEW.status
            ELSE 'decided' END, NEW.thread_id, NEW.run_id, NEW.id);
    END IF;
    RETURN NULL;
END $$;
CREATE TRIGGER threadkeep_note_opening AFTER INSERT ON threadkeep_requests
    FOR EACH ROW WHEN (NEW.status = 'pending') EXECUTE FUNCTION threadkeep_note_event();
CREATE TRIGGER threadkeep_note_event AFTER UPDATE OF status ON threadkeep_requests
    FOR EACH ROW WHEN (NEW.status <> OLD.status) EXECUTE FUNCTION threadkeep_note_event();
CREATE TRIGGER threadkeep_note_event AFTER UPDATE OF status ON threadkeep_runs
    FOR EACH ROW WHEN (NEW.status <> OLD.status AND NEW.ended_at IS NOT NULL) EXECUTE FUNCTION threadkeep_note_event();
