"""Statements that share a round trip keep their order, their errors and their transaction."""

import asyncio
import time

import pytest

from threadkeep.database.address import Address
from threadkeep.database.errors import DatabaseError
from threadkeep.database.pool import Database

ADD = "INSERT INTO notes VALUES (%(n)s)"


@pytest.fixture(params=[None, "apart"])
async def db(request, new_database):
    made = Database(Address(new_database(whole=True), schema=request.param))
    await made.write("CREATE TABLE notes (n int PRIMARY KEY)", {})
    yield made
    await made.close()


async def notes(sql):
    return [row["n"] for row in await sql.rows("SELECT n FROM notes ORDER BY n", {})]


async def test_queued_reads_see_the_writes_before_them_and_no_others(db):
    async def work(tx):
        await tx.write(ADD, {"n": 1})
        first = tx.queue(notes(tx))
        await tx.write(ADD, {"n": 2})
        second = tx.queue(notes(tx))
        await tx.write(ADD, {"n": 3})
        return await second, await first, await notes(db)

    assert await db.transaction(work) == ([1, 2], [1], [])
    assert await notes(db) == [1, 2, 3]


async def test_a_write_that_fails_beside_the_commit_undoes_all_and_leaves_the_connection_fit(db):
    async def work(tx):
        for n in (1, 2, 1):
            await tx.write(ADD, {"n": n})

    for _ in range(3):
        with pytest.raises(DatabaseError, match="duplicate key"):
            await db.transaction(work)
    await db.transaction(lambda tx: tx.write(ADD, {"n": 7}))
    assert await notes(db) == [7]


@pytest.mark.parametrize("is_sent", [False, True])
async def test_an_error_of_the_work_undoes_its_writes(db, is_sent):
    async def work(tx):
        await tx.write(ADD, {"n": 1})
        if is_sent:
            await tx.flush()
        raise LookupError

    with pytest.raises(LookupError):
        await db.transaction(work)
    assert await notes(db) == []


async def test_the_connection_is_handed_out_inside_the_transaction(db):
    async def work(tx):
        await (await tx.connection()).execute(ADD, {"n": 1})
        raise LookupError

    with pytest.raises(LookupError):
        await db.transaction(work)
    assert await notes(db) == []


async def test_a_cancel_while_a_queued_statement_waits_commits_nothing(db):
    async def work(tx):
        await tx.write(ADD, {"n": 1})
        await tx.write("SELECT pg_sleep(30)", {})

    with pytest.raises(TimeoutError):
        await asyncio.wait_for(db.transaction(work), 0.2)
    await db.transaction(lambda tx: tx.write(ADD, {"n": 1}))
    assert await notes(db) == [1]


async def test_a_value_that_cannot_be_sent_leaves_the_connection_fit(db):
    async def work(tx, n, text):
        await tx.write(ADD, {"n": n})
        await tx.write("SELECT %(text)s::text", {"text": text})

    for _ in range(8):
        with pytest.raises(DatabaseError, match="NUL"):
            await db.transaction(lambda tx: work(tx, 0, "\0"))
    for n in (1, 2, 3):
        await db.transaction(lambda tx, n=n: work(tx, n, "fine"))
    assert await notes(db) == [1, 2, 3]


async def test_statements_are_sent_in_one_turn_of_the_loop_so_a_stall_cannot_keep_their_locks(db):
    turns = 0

    async def count():
        nonlocal turns
        while True:
            turns += 1
            await asyncio.sleep(0)
            time.sleep(0.005)

    async def work(tx):
        for n in range(200):
            await tx.write(ADD, {"n": n})

    counting = asyncio.create_task(count())
    await db.transaction(work)
    counting.cancel()
    assert turns < 200
