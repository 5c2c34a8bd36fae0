"""`call.session`: SQLAlchemy's writes commit with the call's row, or not at all."""

import gc
import time

import pytest
from sqlalchemy import select, text
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

from tests.support import replies
from threadkeep import Call, ToolError, tool
from threadkeep.graphs import agent
from threadkeep.testing import calls

pytestmark = pytest.mark.filterwarnings("error")


class Base(DeclarativeBase):
    pass


class Order(Base):
    __tablename__ = "orders"
    id: Mapped[int] = mapped_column(primary_key=True)
    extra: Mapped[dict | None] = mapped_column(JSONB)


@pytest.fixture(params=["sync", "async"])
def attempt(request, make_app, sql, caplog):
    """Runs `work(session)` as a tool of either kind. Returns its call, and the orders that were committed."""
    sql("CREATE TABLE orders (id int PRIMARY KEY, extra jsonb)")

    def run(work, **options):
        def sync(call: Call):
            return work(call.session)

        async def asynchronous(call: Call):
            return await call.session.run_sync(work)

        fn = sync if request.param == "sync" else asynchronous
        placed = tool(name="place", description="Place.", effect="transaction", **options)(fn)
        app = make_app(agent(replies(calls("place")), tools=[placed]))
        app.run("g", "go")
        gc.collect(1)
        assert [record.getMessage() for record in caplog.records if "sqlalchemy" in record.name] == []
        return app.calls.list()[-1], [id for (id,) in sql("SELECT id FROM orders ORDER BY id")]

    return run


def test_what_is_left_pending_commits_with_the_call(attempt, sql):
    call, orders = attempt(lambda session: session.add(Order(id=1, extra={"gift": True})))
    assert (call.status, orders) == ("succeeded", [1])
    query = "SELECT extra, (SELECT count(*) FROM threadkeep_calls WHERE status = 'succeeded') FROM orders"
    assert sql(query) == [({"gift": True}, 1)]


def test_commit_in_a_tool_that_then_fails_leaves_nothing(attempt):
    def work(session):
        session.add(Order(id=1))
        session.commit()
        raise ToolError("No stock.")

    call, orders = attempt(work)
    assert (call.status, orders) == ("failed", [])


def test_rollback_goes_back_to_the_tools_last_commit(attempt):
    def work(session):
        session.add(Order(id=1, extra={"a": 1}))
        session.commit()
        session.add(Order(id=2))
        session.flush()
        session.rollback()
        with session.begin_nested():
            session.add(Order(id=3))
        return [order.extra for order in session.scalars(select(Order).order_by(Order.id))]

    call, orders = attempt(work)
    assert (call.output, orders) == ([{"a": 1}, None], [1, 3])


def test_pending_row_that_is_refused_fails_the_call(attempt, sql):
    sql("INSERT INTO orders VALUES (1)")
    call, orders = attempt(
        lambda session: session.add_all([Order(id=2), Order(id=1, extra={"pin": "9931x"})])
    )
    assert (call.status, orders) == ("failed", [1])
    assert "duplicate key" in call.error and "9931x" not in call.error


def test_swallowed_error_that_undid_earlier_writes_is_no_success(attempt, sql):
    sql("INSERT INTO orders VALUES (1)")

    def work(session):
        for id in (2, 1):
            session.add(Order(id=id))
            try:
                session.flush()
            except IntegrityError:
                return "placed"

    call, orders = attempt(work)
    assert (call.status, orders) == ("failed", [1])


@pytest.mark.parametrize("end", ["commit", "rollback"])
def test_tool_cannot_end_the_real_transaction(attempt, end):
    def work(session):
        session.add(Order(id=1))
        session.flush()
        getattr(session.connection(), end)()

    call, orders = attempt(work)
    assert (call.status, orders) == ("failed", [])


def test_conflict_is_tried_again(attempt):
    tries = []

    def work(session):
        tries.append(session.add(Order(id=len(tries))))
        session.flush()
        if len(tries) == 1:
            session.execute(text("DO $$ BEGIN RAISE serialization_failure; END $$"))

    call, orders = attempt(work)
    assert (call.status, orders) == ("succeeded", [1])


def test_apps_own_sessionmaker_can_join(attempt):
    def work(session):
        with sessionmaker()(bind=session.connection()) as own:
            own.add(Order(id=1))
            own.commit()

    call, orders = attempt(work)
    assert (call.status, orders) == ("succeeded", [1])


@pytest.mark.slow
def test_timeout_in_a_statement_leaves_nothing(attempt):
    def work(session):
        session.add(Order(id=1))
        session.flush()
        session.execute(text("SELECT pg_sleep(5)"))

    began = time.monotonic()
    call, orders = attempt(work, timeout=0.4, retries=0)
    assert (call.status, orders) == ("timeout", [])
    assert time.monotonic() - began < 5


def test_other_tools_are_told_that_they_have_none():
    with pytest.raises(Exception, match='effect="transaction"'):
        Call().session  # noqa: B018
