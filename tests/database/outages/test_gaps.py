"""No write lands after a step that is gone, and `check` finds the gaps that earlier releases left."""

import re
from pathlib import Path

import pytest

from tests.support import results
from threadkeep import ThreadLost

MANUAL = Path(__file__).parents[3] / "docs" / "how-to" / "restore.md"


def lose(sql, ids):
    for table in ("checkpoints", "checkpoint_writes"):
        sql(f"DELETE FROM {table} WHERE checkpoint_id = ANY (%s)", ids)


def problems(app):
    return [outcome.problem for outcome in app.threads.check()]


@pytest.mark.parametrize("graph", ["flat", "nested"])
def test_write_is_refused_when_its_parent_is_gone(shop, database, sql, graph):
    shop.during["2"] = lambda: lose(sql, [sql("SELECT max(checkpoint_id) FROM checkpoints")[0][0]])
    with shop.app(database) as app:
        with pytest.raises(ThreadLost, match="lost its last steps"):
            app.run(graph, "look:1 look:2 pay:3", thread_id="t")
        assert (problems(app), shop.paid) == ([None], [])
        assert "lost steps" in app.status().restore.reason


@pytest.mark.parametrize("lost", [2, 3], ids=["a reply", "a tool's result"])
def test_check_finds_a_gap_and_the_manuals_statement_mends_it(shop, database, sql, lost):
    with shop.app(database) as app:
        app.run("flat", "first", thread_id="t")
        run = app.run("flat", "look:1 look:2", thread_id="t")
    ids = sql("SELECT checkpoint_id FROM checkpoints WHERE metadata ->> 'run_id' = %s ORDER BY 1", run.id)
    lose(sql, list(ids[lost]))
    with shop.app(database) as app:
        [problem] = problems(app)
        assert "gap" in problem and app.threads.state("t")["messages"][0].text != "first"

    [mend] = re.findall(r"```sql\n(UPDATE checkpoints.*?)```", MANUAL.read_text(), re.DOTALL)
    sql(mend.replace("THREAD_ID", "t"))
    with shop.app(database) as app:
        assert problems(app) == []
        messages = app.threads.state("t")["messages"]
        assert (messages[0].text, len(messages)) == ("first", len(run.state["messages"]) - 1)
        assert results(app.run("flat", "pay:3", thread_id="t"))[-1] == "receipt 3"
        assert app.threads.history("t")


def test_pruned_and_forked_threads_have_no_gap(shop, database):
    with shop.app(database) as app:
        for _ in range(3):
            app.run("flat", "look:1 look:2", thread_id="t")
        app.threads.fork("t")
        assert app.threads.prune("t", keep=2)[0].checkpoints
        app.threads.fork("t")
        assert [outcome.problem for outcome in app.threads.check(finished=True)] == [None] * 3
