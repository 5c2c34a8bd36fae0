"""Each release's database opens in this one, and its threads go on."""

import psycopg
import pytest

from tests.history.shop import Order
from tests.maintenance.stored.write import HERE, KEY, graphs
from tests.support import results
from threadkeep import App
from threadkeep.database import queue
from threadkeep.database.schema import migration_script

FILES = sorted(HERE.glob("*.sql"))


def test_there_is_one():
    assert FILES


@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_it_opens_and_resumes(file, new_database):
    with psycopg.connect(database := new_database(whole=True)) as conn:
        conn.execute(migration_script(queue.LEDGER, *queue.migrations(installed=False)))
        conn.execute(file.read_bytes())
    with App(graphs(paid := [], ran := []), database, encryption_key=KEY) as app:
        assert {o.thread_id: o.problem for o in app.threads.check()} == dict.fromkeys(
            ["asking", "fork", "waiting"]
        )
        state = app.threads.state("finished")
        assert (state["order"], state["note"]) == (Order(id="42", cents=5005), "vip")
        triggers = ["input by kim", "model", "tools (pay, pay) by ana", "model", "edit by ana"]
        assert [str(each.trigger) for each in app.threads.history("finished")] == triggers
        assert [memory.text for memory in app.memory.recall("card", user="kim")] == ["Pays by card"]
        assert app.memory.recall("card", user="kim", tenant="acme") == []
        kims = {thread.id for thread in app.threads.list(user="kim")}
        for listing in (app.runs.list, app.calls.list, app.approvals.list):
            assert listing(user="kim") == [row for row in listing() if row.thread_id in kims] != []

        approval, question = app.approvals.pending()
        app.approvals.approve(approval.id, by="bo")
        assert (results(app.resume("waiting")), paid) == (["paid 5", "paid 5000"], [5000])
        app.approvals.answer(question.id, "yes", by="bo")
        assert (app.resume("asking").state["log"], ran) == (["yes to 7", "quick"], [])
        assert (app.resume("fork").status, paid) == ("awaiting_human", [5000])
        assert len(app.run("shop", "Again.", thread_id="finished").state["messages"]) == 7
