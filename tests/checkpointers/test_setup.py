"""`setup()` makes the stock tables, from any number of callers at once."""

import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from langgraph.checkpoint.postgres.base import MIGRATIONS
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from tests.checkpointers import graphs
from tests.checkpointers.savers import OURS, STOCK, opened, thread

LAYOUT = """
SELECT concat_ws(' ', table_name, ordinal_position, column_name, data_type, is_nullable, column_default)
FROM information_schema.columns WHERE table_schema = current_schema()
UNION ALL SELECT replace(indexdef, current_schema(), '') FROM pg_indexes WHERE schemaname = current_schema()
UNION ALL SELECT v::text FROM checkpoint_migrations
"""


def layout(url):
    with psycopg.connect(url) as conn:
        return sorted(row for [row] in conn.execute(LAYOUT))


def set_up(saver, url, link="url"):
    with opened(saver, url, link) as made:
        made.setup()
    return url


@pytest.fixture(scope="module")
def stock_layout(new_database):
    return layout(set_up(STOCK["sync"], new_database()))


@pytest.mark.parametrize("link", ["connection", "pool", "pipeline"])
@pytest.mark.parametrize("kind", OURS)
def test_every_stock_migration_is_applied(database, stock_layout, kind, link):
    assert layout(set_up(OURS[kind], database, link)) == stock_layout


def test_tables_of_an_older_stock_release_are_upgraded(database, stock_layout):
    set_up(type("Older", (STOCK["sync"],), {"MIGRATIONS": MIGRATIONS[:5]}), database)
    assert layout(database) != stock_layout
    assert layout(set_up(OURS["sync"], database)) == stock_layout


def test_migration_that_stock_gains_is_applied(database):
    set_up(OURS["sync"], database)
    MIGRATIONS.append("CREATE INDEX CONCURRENTLY gained ON checkpoints (type) WHERE type LIKE 'a%';")
    try:
        assert any("gained" in line for line in layout(set_up(OURS["sync"], database)))
    finally:
        MIGRATIONS.pop()


@pytest.mark.parametrize("isolation", [r"read\ committed", r"repeatable\ read", "serializable"])
def test_many_set_up_at_once(database, stock_layout, isolation):
    options = f"{conninfo_to_dict(database)['options']} -cdefault_transaction_isolation={isolation}"
    ready = threading.Barrier(6, timeout=30)

    def race(kind):
        with opened(OURS[kind], make_conninfo(database, options=options)) as saver:
            ready.wait()
            saver.setup()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(race, [*OURS] * 3))
    assert layout(database) == stock_layout


@pytest.mark.parametrize("savers", [STOCK, OURS], ids=["stock", "ours"])
def test_schema_first_on_the_search_path_gets_tables_of_its_own(new_database, savers):
    shared, own = set_up(STOCK["sync"], new_database()), new_database()
    path = f"{conninfo_to_dict(own)['options']},{conninfo_to_dict(shared)['options'].partition('=')[2]}"
    with opened(savers["sync"], make_conninfo(own, options=path)) as saver:
        saver.setup()
        saver.graph(graphs.counting).invoke({"log": []}, thread("t"))
    with opened(STOCK["sync"], shared) as saver:
        assert saver.list(None) == []
