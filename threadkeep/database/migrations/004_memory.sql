-- Long-term memory. What a memory says is in LangGraph's `store` table, which is made on first use.
-- These tables say whose it is, find it by its words, and know its id after it is forgotten.
--
-- The owner's row is the lock for everything under it. A run takes it after its thread's row.

CREATE TABLE threadkeep_memory_owners (
    id     bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    scope  text NOT NULL CHECK (scope IN ('user', 'thread', 'shared')),
    name   text NOT NULL,
    secret text NOT NULL,               -- content: the key under which this owner's words are hashed
    sealed boolean NOT NULL,            -- the secret has only ever been stored encrypted
    slots  integer NOT NULL DEFAULT 0,  -- how many have been given out
    UNIQUE (scope, name)
);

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
) WITH (fillfactor = 80);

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
    PRIMARY KEY (prefix, key)
);
CREATE INDEX threadkeep_store_owners_user ON threadkeep_store_owners (user_id);
