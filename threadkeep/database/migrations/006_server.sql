-- What the HTTP server accepts as proof of who is calling. Only a hash of each secret is kept.
CREATE TABLE threadkeep_tokens (
    id         uuid PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    kind       text NOT NULL CHECK (kind IN ('token', 'link', 'session')),
    name       text NOT NULL,
    role       text NOT NULL,
    parent     uuid REFERENCES threadkeep_tokens ON DELETE CASCADE,  -- the token that a session signed in with
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz
);
CREATE INDEX threadkeep_tokens_parent ON threadkeep_tokens (parent) WHERE parent IS NOT NULL;

-- What clients of LangGraph's protocol attach to threads and runs. Both are content.
ALTER TABLE threadkeep_threads ADD COLUMN metadata text;
ALTER TABLE threadkeep_runs ADD COLUMN metadata text;
CREATE INDEX threadkeep_threads_metadata ON threadkeep_threads
    USING gin ((CASE WHEN metadata LIKE '{%' THEN metadata::jsonb END) jsonb_path_ops) WHERE metadata IS NOT NULL;
