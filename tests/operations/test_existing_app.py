"""Beside an app that has its own tables, migrations, roles and pooler. It runs the manual's SQL and filter."""

import asyncio
import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypedDict

import psycopg
import pytest
from alembic import command
from alembic.config import Config
from fastapi import FastAPI
from fastapi.testclient import TestClient
from langgraph.config import get_store
from langgraph.graph import START, StateGraph
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import URL, NullPool, create_engine, make_url, select
from sqlalchemy.ext.asyncio import async_sessionmaker, create_async_engine
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from tests.support import replies, until
from tests.test_docs import ROOT
from threadkeep import App, AsyncApp, Call, UsageError, tool
from threadkeep.database.address import Address
from threadkeep.database.errors import DatabaseError
from threadkeep.database.pool import Database
from threadkeep.database.urls import url_of
from threadkeep.graphs import agent
from threadkeep.nodes import wait_for
from threadkeep.testing import calls

PAGE = (ROOT / "docs/how-to/existing-app.md").read_text()
MOVE, GRANTS = re.findall(r"```sql\n(.*?)```", PAGE, re.DOTALL)
[FILTER] = re.findall(r"```python\n(LANGGRAPH.*?)```", PAGE, re.DOTALL)
OUTSIDE = """
SELECT relname FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'S')
UNION SELECT proname FROM pg_proc WHERE pronamespace = 'public'::regnamespace
UNION SELECT typname FROM pg_type WHERE typnamespace = 'public'::regnamespace AND typcategory <> 'A' ORDER BY 1
"""
THE_APPS = [("orders",), ("orders_id_seq",)]
KEY = "k" * 32


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    item: Mapped[str]


@tool(effect="transaction", approval=True)
async def place(item: str, call: Call) -> int:
    """Place an order."""
    call.session.add(order := Order(item=item))
    await call.session.commit()
    return order.id


@tool(effect="idempotent")
def note(item: str) -> list[str]:
    """Note a wish."""
    get_store().put(("wishes",), item, {"item": item})
    return [found.key for found in get_store().search(("wishes",))]


@tool(key=lambda args: args["invoice"], rate="100/s")
def pay(invoice: str) -> str:
    """Pay."""
    return invoice


class Payable(TypedDict):
    fee: int


def settle(state):
    return {"fee": wait_for("settled", key=pay("a"))}


def shop():
    return {
        "g": agent(replies(calls("note", item="tea"), calls("place", item="tea")), tools=[note, place]),
        "payable": StateGraph(Payable).add_node(settle).add_edge(START, "settle"),
    }


def embed(texts):
    return [[len(text), text.count("a"), 1.0] for text in texts]


@pytest.fixture
def database(new_database):
    url = url_of(new_database(whole=True))
    Base.metadata.create_all(create_engine(url, poolclass=NullPool))
    return url


@pytest.fixture
def limited(database, sql):
    """A role that can log in and use the app's table. `grant()` gives it the manual's grants."""
    name = f"app_{os.urandom(4).hex()}"
    sql(f"CREATE ROLE {name} LOGIN; GRANT SELECT, INSERT ON orders TO {name}")
    sql(f"GRANT USAGE ON orders_id_seq TO {name}; REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    sql(f"REVOKE TEMPORARY ON DATABASE {conninfo_to_dict(database)['dbname']} FROM PUBLIC")
    url = url_of(make_conninfo(database, options=f"-crole={name}"))
    return url, lambda: sql(GRANTS.replace("shop_app", name))


def use_everything(app):
    with app.worker():
        run = app.wait(app.submit("g", "go", user="kim").id, timeout=20)
        app.approvals.approve(app.approvals.pending(run.thread_id)[0].id, by="ana")
        assert app.wait(run.id, timeout=20).status == "succeeded"
        payable = app.submit("payable", {"fee": 0})
        app.signal("settled", 12, key="a")
        assert app.wait(payable.id, timeout=20).state == {"fee": 12}
    assert (app.runs.usage()[0].runs >= 2, app.runs.retry()) == (True, [])
    thread = run.thread_id
    assert [call.status for call in app.calls.list(thread)] == ["succeeded"] * 2
    app.memory.remember("likes tea", user="kim")
    assert len(app.memory.recall("tea", user="kim")) == 1
    assert app.threads.history(thread) and app.threads.state(app.threads.fork(thread).id)["messages"]
    assert [outcome.problem for outcome in app.threads.prune(thread, keep=1)] == [None]
    exported = app.threads.export(thread)
    app.threads.erase(user="kim")
    assert app.threads.import_(exported).id == thread
    app.report_restore()
    app.confirm_restore(by="ana")


@pytest.mark.parametrize("schema", ["threadkeep", 'Our "100%" agents'])
def test_everything_is_made_in_the_schema(database, sql, schema):
    with App(shop(), database, schema=schema, embedder=embed) as app:
        use_everything(app)
    assert sql(OUTSIDE) == THE_APPS
    assert sql("SELECT item FROM orders") == [("tea",)]


@pytest.mark.slow
def test_schema_behind_pgbouncer_leaves_no_setting_behind(database, sql, through_pgbouncer):
    pooled, behind = through_pgbouncer(database)
    with App(shop(), pooled, schema="threadkeep", embedder=embed, lease=0.5) as app:
        use_everything(app)
        behind.cut()
        assert app.run("g", "go").status == "awaiting_human"
    assert sql(OUTSIDE) == THE_APPS
    conns = [
        psycopg.connect(pooled, prepare_threshold=None) for _ in range(3)
    ]  # each holds one of the servers
    assert {conn.execute("SHOW search_path").fetchone() for conn in conns} == set(sql("SHOW search_path"))
    for conn in conns:
        conn.close()


def test_heartbeat_finds_the_schema_behind_pgbouncer(database, sql, through_pgbouncer):
    lease = "SELECT lease_until FROM threadkeep.threadkeep_threads"

    def wait() -> None:
        app._inner.engine.db.reserved.pgconn.finish()  # so that it opens a connection of its own
        first = sql(lease)
        until(lambda: sql(lease) > first, 5)

    graph = agent(replies(calls("wait")), tools=[tool(wait, description="Wait.", effect="read", retries=0)])
    with App({"g": graph}, through_pgbouncer(database)[0], 1, schema="threadkeep") as app:
        app.run("g", "go")
        assert app.calls.list()[0].status == "succeeded"


async def test_statement_behind_pgbouncer_takes_one_round_trip(database, through_pgbouncer, tmp_path):
    db = Database(Address(through_pgbouncer(database)[0], schema="threadkeep"))

    async def traced(conn):
        with open(tmp_path / "trace", "w") as file:
            conn.pgconn.trace(file.fileno())
            conn.pgconn.set_trace_flags(psycopg.pq.Trace.SUPPRESS_TIMESTAMPS)
            cursor = await conn.execute("SELECT count(*) + %s AS n FROM threadkeep_runs", [1])
            conn.pgconn.untrace()
        return await cursor.fetchall()

    assert await db.run(traced) == [{"n": 1}]
    await db.close()
    directions = "".join(line[0] for line in (tmp_path / "trace").read_text().splitlines())
    assert re.fullmatch("F+B+", directions)


async def test_errors_and_cancels_behind_pgbouncer_leave_the_pool_usable(database, sql, through_pgbouncer):
    db = Database(Address(through_pgbouncer(database)[0], schema="threadkeep"))
    await db.rows("CREATE TABLE late (n int UNIQUE DEFERRABLE INITIALLY DEFERRED)", {})
    for query in (
        "SELECT 1 / (%(n)s - 1)",
        "SELEC %(n)s",
        "SELEC",
        "INSERT INTO late VALUES (%(n)s), (%(n)s)",
    ):
        with pytest.raises(DatabaseError, match=r"division by zero|syntax error|duplicate key"):
            await db.rows(query, {"n": 1})
    began = time.monotonic()
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(db.rows("SELECT pg_sleep(%(n)s)", {"n": 30}), 0.2)
    found = await asyncio.gather(
        *(db.rows("SELECT count(*) + %(n)s AS n FROM late", {"n": n}) for n in range(30))
    )
    assert found == [[{"n": n}] for n in range(30)] and time.monotonic() - began < 20
    await db.close()


def test_many_processes_can_make_the_schema_at_once(database):
    def start(_):
        with App({}, database, schema="threadkeep") as app:
            return app.status().running

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(start, range(4))) == [0] * 4


@pytest.mark.slow
def test_adding_a_schema_forgets_nothing(database, sql):
    with App(shop(), database, embedder=embed) as app:
        app.migrate()
        waiting = app.run("g", "go")
    with App(shop(), database, schema="threadkeep", embedder=embed) as app:
        with pytest.raises(DatabaseError, match="has Threadkeep's tables in the schema 'public'"):
            app.status()
        sql(MOVE)
        assert (sql(OUTSIDE), app.status().restore) == (THE_APPS, None)
        app.approvals.approve(app.approvals.pending()[0].id, by="ana")
        assert app.resume(waiting.thread_id).status == "succeeded"
        use_everything(app)


@pytest.mark.slow
def test_copy_under_a_new_key_keeps_the_schema(database, new_database):
    with App(shop(), database, schema="agents") as app:
        run = app.run("g", "go")
        app.copy_to(target := new_database(whole=True), encryption_key=KEY)
    with App(shop(), target, schema="agents", encryption_key=KEY, create=False) as app:
        assert [thread.id for thread in app.threads.list()] == [run.thread_id]


def test_commands_find_the_schema_or_say_where_it_is(cli, database):
    cli("migrate", app=App({}, database, schema="agents", create=False))
    assert "the tables in the schema 'agents'" in cli("status", code=1).err
    cli("status", "--database", f"{database}&schema=agents")
    cli("status", "--database", database, app=App({}, "elsewhere", schema="agents"))


@pytest.mark.slow
@pytest.mark.parametrize("key", [None, KEY])
def test_role_with_the_manuals_grants_can_do_everything(cli, database, limited, key):
    url, grant = limited
    options = {"schema": "threadkeep", "embedder": embed, "encryption_key": key}
    with App(shop(), url, **options) as app:
        with pytest.raises(DatabaseError, match="threadkeep migrate"):
            app.status()
        cli("migrate", app=App({}, database, **options))
        with pytest.raises(DatabaseError, match="no USAGE on the schema"):
            app.status()
        grant()
        use_everything(app)


def test_role_that_finds_old_tables_is_told_to_migrate(cli, database, sql, limited):
    url, grant = limited
    cli("migrate", "--database", f"{database}&schema=threadkeep")
    grant()
    sql("DELETE FROM threadkeep.checkpoint_migrations WHERE v > 5")
    assert "threadkeep migrate" in cli("status", "--database", f"{url}&schema=threadkeep", code=1).err
    cli("migrate", "--database", f"{database}&schema=threadkeep")
    cli("status", "--database", f"{url}&schema=threadkeep")


def test_agent_inside_a_fastapi_app_on_a_role_with_no_ddl(cli, database, limited):
    url, grant = limited
    cli("migrate", "--database", f"{database}&schema=threadkeep")
    grant()
    with psycopg.connect(url) as conn, pytest.raises(psycopg.errors.InsufficientPrivilege):
        conn.execute("CREATE TABLE threadkeep.mine ()")

    engine = create_async_engine(make_url(url).set(drivername="postgresql+psycopg"))
    agents = AsyncApp(shop(), engine.url, schema="threadkeep")

    @asynccontextmanager
    async def lifespan(_):
        async with agents, agents.worker():
            yield
        await engine.dispose()

    web = FastAPI(lifespan=lifespan)

    @web.post("/chat")
    async def chat(message: str):
        run = await agents.run("g", message, user="kim")
        return [request.id for request in await agents.approvals.pending(run.thread_id)]

    @web.post("/approve/{id}")
    async def approve(id: str):
        request = await agents.approvals.approve(id, by="ana")
        return (await agents.wait(request.run_id, timeout=20)).status

    @web.get("/orders")
    async def orders():
        async with async_sessionmaker(engine)() as session:
            return list(await session.scalars(select(Order.item)))

    with TestClient(web) as client:
        [request] = client.post("/chat", params={"message": "One tea"}).json()
        assert client.get("/orders").json() == []
        assert client.post(f"/approve/{request}").json() == "succeeded"
        assert client.get("/orders").json() == ["tea"]


ENV = """
from alembic import context
{filter}
given = context.config.attributes
context.configure(given["connection"], target_metadata=given["metadata"], {options})
context.run_migrations()
"""


@pytest.mark.parametrize(
    ("schema", "options", "mended"),
    [("threadkeep", "", False), ("threadkeep", "include_schemas=True,", True), (None, "", True)],
)
def test_alembic_drops_none_of_our_tables(database, sql, tmp_path, schema, options, mended):
    with App({}, database, schema=schema, embedder=embed) as app:
        app.migrate()
    sql("CREATE TABLE obsolete (id int)")
    config = Config(tmp_path / "alembic.ini")
    command.init(config, str(tmp_path / "alembic"))

    def dropped(options):
        (tmp_path / "alembic/env.py").write_text(ENV.format(filter=FILTER, options=options))
        with create_engine(database, poolclass=NullPool).connect() as connection:
            given = Config(
                tmp_path / "alembic.ini", attributes={"connection": connection, "metadata": Base.metadata}
            )
            script = command.revision(given, autogenerate=True)
        with open(script.path) as file:
            upgrade = file.read().partition("def downgrade")[0]
        os.remove(script.path)
        return re.findall(r"op\.drop_table\('(\w+)'", upgrade)

    if mended:
        assert "threadkeep_calls" in dropped(options)
        options += "include_name=include_name"
    assert dropped(options) == ["obsolete"]


@pytest.mark.parametrize("driver", ["postgresql", "postgresql+asyncpg", "postgresql+psycopg2"])
@pytest.mark.parametrize("password", ["plain", "a b+c@d/e:f?g%h&i#é"])
def test_sqlalchemy_url_means_the_same_to_us(driver, password):
    query = {
        "host": ["a:5432", "b:5433"],
        "ssl": "require",
        "options": "-c a=1+1",
        "statement_cache_size": "0",
    }
    url = URL.create(driver, "an a", password, database="shop", query=query)
    expected = {"user": "an a", "password": password, "dbname": "shop", "host": "a,b", "port": "5432,5433"}
    expected |= {"sslmode": "require", "options": "-c a=1+1"}
    for given in (url, url.render_as_string(hide_password=False))[: 1 + ("+" in driver)]:
        assert conninfo_to_dict(Address(given).conninfo()).items() >= expected.items()


@pytest.mark.parametrize(
    ("database", "schema", "message"),
    [
        (str(URL.create("postgresql+asyncpg", "ana", "secret", "db")), None, r"\*\*\* for its password"),
        (URL.create("sqlite", database="a.db"), None, "starts with postgresql://"),
        (create_engine("sqlite://"), None, "not Engine"),
        ("postgresql:///shop?schema=a", "b", "names the schema 'a', and the App 'b'"),
        ("postgresql:///shop?schema=", None, "1 to 63 bytes"),
        ("postgresql:///shop", "x" * 64, "1 to 63 bytes"),
        ("postgresql:///shop", "a, public", "one schema"),
        ("postgresql:///shop", "pg_temp", "one schema"),
    ],
)
def test_bad_address_is_refused(database, schema, message):
    with pytest.raises(UsageError, match=message):
        App({}, database, schema=schema)
