from tests.support import replies
from threadkeep.graphs import agent


def test_threads_are_listed_without_the_users_code(cli, make_app):
    make_app(agent(replies())).run("g", "hi", thread_id="t-1")
    assert "t-1" in cli("threads").out
    assert [t["status"] for t in cli("--json", "threads").json] == ["succeeded"]
    assert cli("threads", "--json", app=agent(replies())).json
