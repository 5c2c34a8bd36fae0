-- The parts of what models were shown, apart from the messages. A reply names its parts by digest, so a part
-- is stored once however many calls had it.
CREATE TABLE threadkeep_context (
    digest    text COLLATE "C" PRIMARY KEY,
    thread_id text REFERENCES threadkeep_threads ON DELETE CASCADE,  -- null for a graph's own instructions and tools
    part      text NOT NULL                                          -- content
);
CREATE INDEX threadkeep_context_thread ON threadkeep_context (thread_id) WHERE thread_id IS NOT NULL;
