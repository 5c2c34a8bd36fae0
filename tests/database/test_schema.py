"""Migrations apply themselves once, beside LangGraph's tables, and never to a database that they should not."""

import multiprocessing
import subprocess
import sys
from contextlib import suppress
from importlib.resources import files

import psycopg
import pytest
from langgraph.store.postgres import base as store
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.checkpointers import graphs
from tests.checkpointers.savers import STOCK, opened, thread
from tests.support import until
from threadkeep import App
from threadkeep.database import schema
from threadkeep.database.embedded import NoDatabase
from threadkeep.database.errors import DatabaseError
from threadkeep.engine.lifecycle import MOVES
from threadkeep.tables.run_record import Status
from threadkeep.testing import kills

TABLES = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() ORDER BY 1"


def threads(url, **options):
    with App({}, url, **options) as app:
        return [found.id for found in app.threads.list()]


@pytest.mark.slow
def test_many_processes_migrate_at_once(database, sql):
    context = multiprocessing.get_context("forkserver")
    kills.preload("langgraph.checkpoint.postgres")
    program = "from threadkeep import App\nwith App({}, url) as app: app.threads.list()"
    processes = [context.Process(target=exec, args=(program, {"url": database})) for _ in range(6)]
    # Holding the lock until all wait for it means that each has seen an empty database.
    sql("SELECT pg_advisory_lock(%s)", schema._LOCK)
    for process in processes:
        process.start()
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE pg_backend_pid() = ANY (pg_blocking_pids(pid))"
    until(lambda: sql(waiting)[0][0] >= 6, seconds=60)
    sql("SELECT pg_advisory_unlock_all()")
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0] * 6
    assert sql("SELECT min(v), max(v) = count(*) FROM threadkeep_migrations") == [(1, True)]


def test_langgraph_database_keeps_its_rows(database, sql):
    with opened(STOCK["sync"], database) as saver:
        saver.setup()
        saver.graph(graphs.counting).invoke({"log": []}, thread("t"))
        before = saver.list(None)
        threads(database)
        saver.setup()
        assert saver.list(None) == before != []
    assert ("threadkeep_calls",) in sql(TABLES)


def test_database_of_a_newer_release_is_refused(database, sql):
    threads(database)
    sql("INSERT INTO threadkeep_migrations VALUES (9999)")
    with pytest.raises(DatabaseError, match=r"newer Threadkeep.*Upgrade"):
        threads(database)


def test_reader_creates_nothing(database, sql, tmp_path):
    for place in (database, tmp_path / "none"):
        with pytest.raises(NoDatabase, match="Run an agent first"):
            threads(place, create=False)
    assert (sql(TABLES), list(tmp_path.iterdir())) == ([], [])
    threads(database)
    assert threads(database, create=False) == []


def test_migration_that_fails_leaves_nothing_and_can_be_tried_again(database, sql):
    sql("CREATE TABLE threadkeep_calls (mine int)")
    with pytest.raises(DatabaseError, match="threadkeep_calls"):
        threads(database)
    assert sql(TABLES) == [("threadkeep_calls",)]
    sql("DROP TABLE threadkeep_calls")
    assert threads(database) == []


def test_only_new_migrations_run(sql):
    first, second = "CREATE TABLE t (n text)", "INSERT INTO t VALUES ('it''s 100% \\ $$')"
    for migrations in ([first], [first, second], [first, second]):
        sql(schema.migration_script("ledger", migrations))
    assert sql("SELECT n FROM t") == [("it's 100% \\ $$",)]


def test_schema_first_on_the_search_path_gets_tables_of_its_own(new_database):
    shared, own = new_database(), new_database()
    path = f"{conninfo_to_dict(own)['options']},{conninfo_to_dict(shared)['options'].partition('=')[2]}"
    threads(shared)
    with App({"g": graphs.counting(None)}, make_conninfo(own, options=path)) as app:
        app.run("g", {"log": []}, thread_id="t")
    assert (threads(shared), threads(own)) == ([], ["t"])


def test_role_needs_only_its_own_schema(database, sql):
    [[name]] = sql("SELECT current_schema()")
    sql(f"CREATE ROLE {name}; GRANT USAGE ON SCHEMA {name} TO {name}")
    url = make_conninfo(database, options=f"-csearch_path={name} -crole={name}")
    with psycopg.connect(url) as conn:
        rights = conn.execute("SELECT has_database_privilege(current_database(), 'CREATE')").fetchall()
    assert rights == [(False,)]  # which any extension needs
    with pytest.raises(DatabaseError, match="permission denied"):
        threads(url)
    sql(f"GRANT CREATE ON SCHEMA {name} TO {name}")
    assert threads(url) == []
    sql(f"REVOKE CREATE ON SCHEMA {name} FROM {name}")
    with App({"g": graphs.counting(None)}, url) as app:
        assert app.run("g", {"log": []}).state["log"] == [0, 1]


@pytest.mark.parametrize(("tables", "left"), [("idle", 0), ("being read", 3), ("another role's", 3)])
def test_stock_indexes_are_dropped_only_where_that_troubles_nobody(database, sql, tables, left):
    [[name]] = sql("SELECT current_schema()")
    url = database
    with psycopg.connect(database) as reader:
        reader.execute(schema.checkpoint_script())
        reader.commit()
        if tables == "being read":
            reader.execute("SELECT FROM checkpoints")
        elif tables == "another role's":
            sql(f"CREATE ROLE {name}; GRANT ALL ON SCHEMA {name} TO {name}")
            sql(f"GRANT ALL ON ALL TABLES IN SCHEMA {name} TO {name}")
            url = make_conninfo(database, options=f"-csearch_path={name} -crole={name}")
        with App({"g": graphs.counting(None)}, url) as app:
            assert app.run("g", {"log": []}).state["log"] == [0, 1]
    indexes = "SELECT FROM pg_indexes WHERE schemaname = current_schema() AND indexname ~ '_thread_id_idx$'"
    assert sql(f"SELECT count(*) FROM ({indexes}) i") == [(left,)]


@pytest.mark.slow
def test_a_dependencys_new_migrations_apply_when_we_have_none(database, sql, monkeypatch):
    def remember():
        with App({}, database) as app:
            app.memory.remember("Likes tea.", user="bo")

    remember()
    # As if an earlier saver had set the database up: its last migration is taken back.
    [(last,)] = sql("SELECT max(v) FROM checkpoint_migrations")
    sql("DELETE FROM checkpoint_migrations WHERE v = %s", last)
    threads(database, create=False)
    assert sql("SELECT max(v) FROM checkpoint_migrations") == [(last,)]

    monkeypatch.setattr(store, "MIGRATIONS", [*store.MIGRATIONS, "CREATE TABLE for_store ()"])
    remember()
    assert ("for_store",) in sql(TABLES)

    scripts, first = schema.queue.migrations(installed=True)
    later = [*scripts, "CREATE TABLE for_queue ()"]
    monkeypatch.setattr(
        schema.queue, "migrations", lambda installed: (later, first) if installed else ([], len(later))
    )
    threads(database)
    assert ("for_queue",) in sql(TABLES)


def test_an_ordinary_start_checks_in_one_statement_and_without_langgraph(database):
    threads(database)
    program = """
import asyncio, sys, psycopg
from threadkeep.database.schema import migrate

class Counted(psycopg.AsyncConnection):
    def execute(self, *args):
        print("statement")
        return super().execute(*args)

async def start():
    async with await Counted.connect(sys.argv[1], autocommit=True, row_factory=psycopg.rows.dict_row) as conn:
        await migrate(conn, create=True)

asyncio.run(start())
print("langchain_core" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", program, database], text=True)
    assert printed.split() == ["statement", "False"]


SHAPE = r"""
WITH own AS (
    SELECT oid, relname FROM pg_class WHERE relnamespace = current_schema()::regnamespace AND relkind = 'r'
    AND relname ~ '^threadkeep_(?!queue_|migrations)')
SELECT relname, concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull, attidentity,
    attcollation::regcollation, pg_get_expr(adbin, adrelid))
FROM own JOIN pg_attribute ON attrelid = oid AND attnum > 0 AND NOT attisdropped
LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
UNION SELECT relname, pg_get_constraintdef(c.oid) FROM own JOIN pg_constraint c ON conrelid = own.oid
UNION SELECT relname, replace(pg_get_indexdef(indexrelid), current_schema() || '.', '')
FROM own JOIN pg_index ON indrelid = oid
"""


def test_schema_sql_shows_what_the_migrations_make(database, sql, new_database):
    threads(database)
    with psycopg.connect(new_database()) as conn:
        conn.execute("CREATE TABLE threadkeep_queue_workers (id bigint PRIMARY KEY)")
        conn.execute(files("threadkeep.database").joinpath("schema.sql").read_bytes())
        assert set(conn.execute(SHAPE)) == set(sql(SHAPE)) != set()


@pytest.mark.parametrize("before", MOVES)
def test_the_database_allows_just_the_moves_of_the_lifecycle(database, sql, before):
    threads(database)
    allowed = set()
    for status in Status:
        sql("INSERT INTO threadkeep_threads (id, graph) VALUES (%s, 'g')", status.value)
        insert = """INSERT INTO threadkeep_runs (id, thread_id, status, moves, input_type, input)
            VALUES (gen_random_uuid(), %s, %s, %s, 'null', '')"""
        with suppress(psycopg.errors.CheckViolation):
            sql(insert, status.value, (before or status).value, '[["queued"]]' if before else "[]")
            sql("UPDATE threadkeep_runs SET status = thread_id WHERE thread_id = %s", status.value)
            allowed.add(status)
    assert allowed - {before} == MOVES[before]
