"""Which items of `runtime.store` are one user's alone, so that they can be erased with that user."""

from collections.abc import Sequence

from threadkeep.database.pool import Sql

_KEYS = "unnest(%(prefixes)s::text[], %(keys)s::text[]) k (prefix, key)"
_DISOWN = f"""
DELETE FROM threadkeep_store_owners o USING {_KEYS}
WHERE (o.prefix, o.key) = (k.prefix, k.key) AND (o.user_id <> %(user)s OR NOT EXISTS (
    SELECT FROM store s WHERE (s.prefix, s.key, s.created_at) = (o.prefix, o.key, o.created_at)))
"""
_OWN = f"""
INSERT INTO threadkeep_store_owners (prefix, key, created_at, user_id, tenant)
SELECT prefix, key, created_at, %(user)s, %(tenant)s FROM {_KEYS} JOIN store USING (prefix, key)
WHERE created_at = now()
ON CONFLICT DO NOTHING
"""


async def note_writes(
    tx: Sql, user: str | None, tenant: str | None, items: Sequence[tuple[tuple[str, ...], str]]
) -> None:
    """Call in the transaction in which a run for `user` has put or deleted these items."""
    params = {
        "prefixes": [".".join(namespace) for namespace, _ in items],
        "keys": [str(key) for _, key in items],
        "user": user,
        "tenant": tenant,
    }
    for statement in [_DISOWN] if user is None else [_DISOWN, _OWN]:
        await tx.rows(statement, params, prepare=False)


async def erase_user(tx: Sql, user: str, tenant: str | None) -> None:
    owned = "user_id = %(user)s AND tenant IS NOT DISTINCT FROM %(tenant)s"
    params = {"user": user, "tenant": tenant}
    # `store` does not exist until something has been put in it.
    if await tx.rows(f"SELECT 1 FROM threadkeep_store_owners WHERE {owned} LIMIT 1", params):
        await tx.rows(
            f"""
            WITH o AS (DELETE FROM threadkeep_store_owners WHERE {owned} RETURNING *) DELETE FROM store s USING o
            WHERE (s.prefix, s.key, s.created_at) = (o.prefix, o.key, o.created_at)
            """,
            params,
            prepare=False,
        )
