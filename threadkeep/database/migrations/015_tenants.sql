-- Memories and the items of `runtime.store` belong to one tenant. What was stored before has none.

ALTER TABLE threadkeep_memory_owners
    ADD COLUMN tenant text NOT NULL DEFAULT '',
    DROP CONSTRAINT threadkeep_memory_owners_scope_name_key,
    ADD UNIQUE (scope, name, tenant);
CREATE INDEX threadkeep_memory_owners_tenant ON threadkeep_memory_owners (tenant) WHERE tenant <> '';

ALTER TABLE threadkeep_store_owners ADD COLUMN tenant text;
