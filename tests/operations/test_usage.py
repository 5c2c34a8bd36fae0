"""A usage report adds up to what the models were asked for, however runs delegate, wait and fail."""

from datetime import UTC, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage

from threadkeep import RunFailed, UsageError, delegate, tool
from threadkeep.graphs import agent
from threadkeep.models import Price
from threadkeep.testing import FunctionModel

USAGE = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}


@tool(approval=True)
def pay() -> str:
    """Pay."""
    return "paid"


class Crew:
    """ "top" delegates to "mid", and that to "low", which pays if the message says so. `asked` counts replies."""

    def __init__(self):
        self.asked, self.broken = 0, False
        self.graphs = {"top": self._agent("mid"), "mid": self._agent("low"), "low": self._agent(None)}

    def _agent(self, below):
        def reply(messages):
            if self.broken and not below and messages[-1].type == "tool":
                raise ValueError("broken")
            self.asked += 1
            made = []
            if messages[-1].type == "human" and (below or "pay" in messages[-1].text):
                name, args = (below, {"task": messages[-1].text}) if below else ("pay", {})
                made = [{"name": name, "args": args, "id": "1"}]
            return AIMessage("done", tool_calls=made, usage_metadata=USAGE)

        model = FunctionModel(reply)
        model.price = Price(10_000, 0)  # a dollar a reply
        return agent(model, tools=[delegate(below)] if below else [pay])


@pytest.fixture
def crew():
    return Crew()


@pytest.fixture
def app(make_app, crew):
    return make_app(crew.graphs)


@pytest.mark.slow
def test_children_count_once_at_every_stage(app, crew):
    def check(replies):
        [total] = app.runs.usage("graph")
        assert (total.graph, total.runs, crew.asked) == ("top", 1, replies)
        assert (total.usage.total_tokens, total.usage.cost) == (110 * replies, pytest.approx(replies))

    run = app.run("top", "pay")
    check(3)
    app.approvals.approve(app.approvals.pending()[0].id, by="ana")
    crew.broken = True
    with pytest.raises(RunFailed):
        app.resume(run.thread_id)
    check(3)
    crew.broken = False
    app.resume(run.thread_id)
    check(6)
    assert sum(run.usage.total_tokens for run in app.runs.list()) == 110 * 12


def test_groups_and_filters(app, sql):
    app.run("top", "hi", user="kim")
    app.run("low", "hi", user="kim")
    app.run("low", "hi")
    app.submit("low", "not yet", start=3600)
    late = app.run("low", "hi", user="bo")
    sql("UPDATE threadkeep_runs SET created_at = '2020-01-31 23:30Z' WHERE id = %s", late.id)

    def report(*by, **only):
        return [(t.graph, t.user, t.runs, round(t.usage.cost)) for t in app.runs.usage(by, **only)]

    assert report() == [(None, None, 4, 8)]
    assert report("graph") == [("top", None, 1, 5), ("low", None, 3, 3)]
    assert report("user") == [(None, "kim", 2, 6), (None, "bo", 1, 1), (None, None, 1, 1)]
    assert report("user", "graph", user="kim", graph="low") == [("low", "kim", 1, 1)]
    assert report(since=timedelta(days=1)) == [(None, None, 3, 7)]
    assert report("user", until=datetime(2020, 2, 1, tzinfo=UTC)) == [(None, "bo", 1, 1)]
    assert (report(user="nobody"), report("day", user="nobody")) == ([(None, None, 0, 0)], [])
    assert app.runs.usage("month")[0].period.isoformat() == "2020-01-01T00:00:00+00:00"
    assert (
        app.runs.usage("month", timezone="Europe/Paris")[0].period.isoformat() == "2020-02-01T00:00:00+01:00"
    )


@pytest.mark.slow
def test_tenants(cli, app):
    app.run("top", "pay", user="kim", tenant="acme")  # its children are still at work
    app.run("low", "hi", user="kim", tenant="bolt")
    app.run("low", "hi", user="bo", tenant="bolt")
    app.run("low", "hi")

    def report(by, **only):
        return [(t.tenant, t.user, round(t.usage.cost)) for t in app.runs.usage(by, **only)]

    assert report("tenant") == [("acme", None, 3), ("bolt", None, 2), (None, None, 1)]
    assert report("user", user="kim", tenant="bolt") == [("bolt", "kim", 1)]
    assert report("user", user="kim") == []
    assert report([], tenant="bolt") == [(None, None, 2)]
    lines = cli("usage", "--by", "user", "--tenant", "acme").out.splitlines()
    assert [line.split()[:3] for line in lines] == [["USER", "TENANT", "RUNS"], ["kim", "acme", "1"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "id; DROP TABLE store"}, "is one of graph"),
        ({"by": [None]}, "is one of graph"),
        ({"by": ["day", "week"]}, "only one of"),
        ({"timezone": "Mars/Base"}, "timezone is a name"),
        ({"sinse": 5}, "sinse"),
    ],
)
def test_bad_report_is_refused(app, options, message):
    with pytest.raises(UsageError, match=message):
        app.runs.usage(**options)


@pytest.mark.slow
def test_command(cli, app, make_app, sql):
    app.run("top", "hi", user="kim")
    make_app(agent(FunctionModel(lambda _: AIMessage("hi", usage_metadata=USAGE)))).run("g", "hi")
    sql("UPDATE threadkeep_runs SET created_at = '2020-01-31 23:30Z'")
    shown = cli(
        "usage", "--by", "graph,user", "--by", "day", "--timezone", "Asia/Tokyo", "--since", "2020-02-01"
    )
    assert [line.split() for line in shown.out.splitlines()] == [
        ["GRAPH", "USER", "DAY", "RUNS", "INPUT", "CACHED", "OUTPUT", "COST"],
        ["top", "kim", "2020-02-01", "1", "500", "0", "50", "$5.0000"],
        ["g", "-", "2020-02-01", "1", "100", "0", "10", "$0.0000"],
        ["(all)", "2", "600", "0", "60", "$5.0000"],
    ]
    assert "leaves out 110 tokens" in shown.err
    assert cli("usage", "--since", "2020-02-01").out == "No runs.\n"
    assert cli("usage", "--json", "--user", "kim").json[0]["usage"]["input_tokens"] == 500
