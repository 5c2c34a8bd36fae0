"""Tokens, sign-in links, browser sessions and links to a request, and all SQL on their table."""

import hashlib
import secrets
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from threadkeep.access.principal import Principal, Role
from threadkeep.database.ids import SHORT_ID, checked_name, new_id
from threadkeep.database.pool import Sql
from threadkeep.errors import NotFound, UsageError

Kind = Literal["token", "link", "session", "decision"]

LIFE: dict[Kind, timedelta] = {"link": timedelta(minutes=15), "session": timedelta(days=7)}
_COLUMNS = "id, kind, name, role, tenant, groups, request_id, created_at"
_LIVE = "(expires_at IS NULL OR expires_at > now())"


@dataclass(frozen=True, kw_only=True)
class Token:
    id: str
    kind: Kind
    name: str
    role: Role
    tenant: str | None
    groups: list[str]
    request_id: str | None
    created_at: datetime

    @property
    def principal(self) -> Principal:
        return Principal(self.name, self.role, tenant=self.tenant, groups=self.groups)


async def create(
    sql: Sql,
    name: str,
    role: Role,
    kind: Kind = "token",
    parent: str | None = None,
    *,
    tenant: str | None = None,
    groups: Collection[str] = (),
    request_id: str | None = None,
    life: timedelta | None = None,
) -> str:
    """Store a new credential and return its secret, which cannot be had again."""
    who, secret = (
        Principal(checked_name("The name", name).strip(), role, tenant=tenant, groups=groups),
        _secret(),
    )
    await sql.rows(
        """
        WITH lapsed AS (DELETE FROM threadkeep_tokens WHERE expires_at <= now())
        INSERT INTO threadkeep_tokens (id, hash, kind, name, role, tenant, groups, request_id, parent, expires_at)
        VALUES (%(id)s, %(hash)s, %(kind)s, %(name)s, %(role)s, %(tenant)s, %(groups)s, %(request_id)s,
            %(parent)s, now() + %(life)s::interval)
        ON CONFLICT DO NOTHING
        """,
        vars(who)
        | {
            "id": new_id(),
            "hash": _hash(secret),
            "kind": kind,
            "parent": parent,
        }
        | {"groups": list(who.groups), "request_id": request_id, "life": LIFE.get(kind, life)},
    )
    return secret


async def find(sql: Sql, secret: str) -> Token | None:
    rows = await sql.rows(
        f"SELECT {_COLUMNS} FROM threadkeep_tokens WHERE hash = %(hash)s AND {_LIVE}", {"hash": _hash(secret)}
    )
    return Token(**rows[0]) if rows else None


async def is_live(sql: Sql, token: Token) -> bool:
    query = f"SELECT id FROM threadkeep_tokens WHERE id = %(id)s AND {_LIVE}"
    return bool(await sql.rows(query, {"id": token.id}))


async def sign_in(sql: Sql, token: Token) -> str | None:
    """The secret of a new session. A link turns into its session, so only one caller can have that."""
    if token.kind != "link":
        return await create(
            sql, token.name, token.role, "session", token.id, tenant=token.tenant, groups=token.groups
        )
    secret = _secret()
    rows = await sql.rows(
        """
        UPDATE threadkeep_tokens SET kind = 'session', hash = %(hash)s, expires_at = now() + %(life)s
        WHERE id = %(id)s AND (kind = 'link' OR hash = %(hash)s) RETURNING id
        """,
        {"id": token.id, "hash": _hash(secret), "life": LIFE["session"]},
    )
    return secret if rows else None


async def sign_out(sql: Sql, secret: str) -> None:
    await sql.rows(
        "DELETE FROM threadkeep_tokens WHERE hash = %(hash)s AND kind = 'session'", {"hash": _hash(secret)}
    )


async def search(sql: Sql, tenant: str | None = None) -> list[Token]:
    """All that gives access, oldest first, apart from the sessions that end with a token."""
    query = f"SELECT {_COLUMNS} FROM threadkeep_tokens WHERE parent IS NULL AND {_LIVE} ORDER BY created_at"
    return [Token(**row) for row in await sql.rows(query, {}) if tenant in (None, row["tenant"])]


async def revoke(sql: Sql, which: str, tenant: str | None = None) -> list[Token]:
    """Delete all of a name's credentials, or the one with an id, with their sessions."""
    which, known = checked_name("The name", which).strip(), await search(sql, tenant)
    found = [token for token in known if token.name == which] or [
        token for token in known if len(which) >= SHORT_ID and token.id.startswith(which)
    ]
    if not found:
        raise NotFound(f"No token has the name or id {which[:12]!r}. `threadkeep token list` shows them.")
    if len({token.tenant for token in found}) > 1:
        raise UsageError(f"Several tenants have a {which!r:.60}. Give --tenant, or a token's id.")
    await sql.rows(
        "DELETE FROM threadkeep_tokens WHERE id = ANY (%(ids)s::uuid[])",
        {"ids": [token.id for token in found]},
    )
    return found


def _secret() -> str:
    return f"tk_{secrets.token_hex(24)}"


def _hash(secret: str) -> bytes:
    # A secret is 192 random bits, so a slow hash would add nothing.
    return hashlib.sha256(secret.encode()).digest()


async def revoke_customer(sql: Sql, name: str, tenant: str | None) -> None:
    """Delete the tokens, links and sessions that this user has as an end customer."""
    await sql.rows(
        """
        DELETE FROM threadkeep_tokens
        WHERE name = %(name)s AND tenant IS NOT DISTINCT FROM %(tenant)s AND role = 'user'
        """,
        {"name": name, "tenant": tenant},
    )
