-- The interrupt of a thread that the HTTP server last showed to a caller, and since when.
CREATE TABLE threadkeep_showings (
    thread_id text NOT NULL REFERENCES threadkeep_threads ON DELETE CASCADE,
    caller    text NOT NULL,  -- a hash of their name, their address and their browser
    interrupt text NOT NULL,
    since     timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (thread_id, caller)
);
