-- A run's settings, and what it streams.

ALTER TABLE threadkeep_runs ADD COLUMN settings text;  -- content: its configurable and context, while it can go on
CREATE INDEX threadkeep_runs_with_settings ON threadkeep_runs (thread_id) WHERE settings IS NOT NULL;

CREATE FUNCTION threadkeep_drop_settings() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.settings := NULL;
    RETURN NEW;
END $$;
CREATE TRIGGER threadkeep_drop_settings BEFORE UPDATE ON threadkeep_runs FOR EACH ROW
    WHEN (NEW.settings IS NOT NULL AND NEW.status IN ('succeeded', 'cancelled') AND NEW.undoing IS NOT TRUE)
    EXECUTE FUNCTION threadkeep_drop_settings();

CREATE UNLOGGED TABLE threadkeep_streams (
    run_id     uuid NOT NULL REFERENCES threadkeep_runs ON DELETE CASCADE,
    epoch      bigint NOT NULL,
    number     integer NOT NULL,
    moves      integer NOT NULL,
    step       integer NOT NULL,
    parts      text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, epoch, number)
);
CREATE INDEX threadkeep_streams_age ON threadkeep_streams (created_at);
