"""Addresses, and a pool that says what went wrong and rides out a dropped connection."""

import asyncio
import socket
import traceback

import pytest
from psycopg.conninfo import make_conninfo

from threadkeep import App, DatabaseDown, UsageError
from threadkeep.database.address import Address
from threadkeep.database.errors import DatabaseError
from threadkeep.database.pool import POOL_SIZE, Database

SECRET = "hunter2"


@pytest.fixture
async def db(database):
    made = Database(Address(database))
    yield made
    await made.close()


@pytest.fixture
def closed_port():
    """A port that this test holds, and does not listen on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def refusal(url, kind):
    """All that a user is shown for this URL."""
    with pytest.raises(kind) as caught, App({}, url) as app:
        app.threads.list()
    return "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ana:{secret}@{place}/shop",
        "postgresql+psycopg://ana:{secret}@{place}/shop?nonsense=1",
        "sqlite+aiosqlite:///{secret}.db",
        "postgresql:/ana:{secret}@{place}/shop",
        "ana:{secret}@{place}/shop",
        "'postgresql://ana:{secret}@{place}/shop'",
        "postgresql://ana:{secret}%zz@{place}/shop",
        "postgresql://ana:{secret}@{place}/shop?nonsense=1",
        "postgresql://ana:{secret}@[::1/shop",
        "postgresql://127.0.0.1:{secret}/x@{place}/shop",
        "host=127.0.0.1 port={port} password=two {secret}",
        "sslmode=disable host=127.0.0.1 port={port} password={secret} nonsense=1",
        "passwd={secret} host=127.0.0.1 port={port}",
        " ",
    ],
)
def test_bad_url_is_refused_without_its_password(url, closed_port, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shown = refusal(url.format(secret=SECRET, place=f"127.0.0.1:{closed_port}", port=closed_port), UsageError)
    assert "postgresql://" in shown
    assert SECRET not in shown
    assert list(tmp_path.iterdir()) == []


def test_password_with_a_bare_at_sign_is_not_taken_for_a_host():
    with pytest.raises(UsageError, match="percent-encoded"):
        Address(f"postgresql://ana:p@{SECRET}@127.0.0.1/shop").conninfo()


def test_server_that_is_not_there_is_named(closed_port):
    shown = refusal(f"postgresql://ana:{SECRET}@127.0.0.1:{closed_port}/shop", DatabaseDown)
    assert str(closed_port) in shown
    assert SECRET not in shown


def test_database_that_does_not_exist_is_named(postgres):
    assert '"missing" does not exist' in refusal(make_conninfo(postgres, dbname="missing"), DatabaseError)


async def test_refused_statement_quotes_no_stored_content(db, sql):
    sql("CREATE TABLE t (secret text PRIMARY KEY)")
    with pytest.raises(DatabaseError, match="duplicate key") as caught:
        await db.rows("INSERT INTO t VALUES (%(s)s), (%(s)s)", {"s": SECRET})
    assert SECRET not in str(caught.value)


async def test_transaction_whose_connection_drops_lands_once(db, sql):
    sql("CREATE TABLE t (attempt int)")
    attempts = []

    async def work(tx):
        attempts.append((await tx.connection()).info.backend_pid)
        await tx.rows("INSERT INTO t VALUES (%(n)s)", {"n": len(attempts)})
        if len(attempts) == 1:
            sql("SELECT pg_terminate_backend(%s, 10000)", attempts[0])

    await db.transaction(work)
    assert sql("SELECT attempt FROM t") == [(2,)]


async def test_transaction_that_raises_is_undone(db, sql):
    sql("CREATE TABLE t (n int)")

    async def work(tx):
        await tx.rows("INSERT INTO t VALUES (1)", {})
        raise KeyError

    with pytest.raises(KeyError):
        await db.transaction(work)
    assert await db.rows("SELECT n FROM t", {}) == []


async def test_many_callers_share_few_connections(db):
    rows = await asyncio.gather(*(db.rows("SELECT pg_backend_pid() AS pid", {}) for _ in range(100)))
    assert len({row["pid"] for [row] in rows}) <= POOL_SIZE


async def test_works_again_after_close(db):
    await db.rows("SELECT 1", {})
    await db.close()
    assert await db.rows("SELECT 2 AS n", {}) == [{"n": 2}]
