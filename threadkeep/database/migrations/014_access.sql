-- A token's tenant and groups, and links with which one approver decides one request.

ALTER TABLE threadkeep_tokens
    ADD COLUMN tenant     text,
    ADD COLUMN groups     text[] NOT NULL DEFAULT '{}',
    ADD COLUMN request_id uuid,  -- of a 'decision': the one request that it opens
    DROP CONSTRAINT threadkeep_tokens_kind_check,
    ADD CONSTRAINT threadkeep_tokens_kind_check CHECK (kind IN ('token', 'link', 'session', 'decision'));
CREATE INDEX threadkeep_tokens_expiry ON threadkeep_tokens (expires_at) WHERE expires_at IS NOT NULL;
