"""`app.memory`, its commands, and what it leaves in the database."""

import json
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest
from langgraph.store.postgres import PostgresStore

from tests.cli.conftest import cli  # noqa: F401
from threadkeep import AsyncApp, NotFound, ThreadkeepError, UsageError
from threadkeep.database.codec import Cipher
from threadkeep.memory import records
from threadkeep.memory.item import json_schema

KEY = "k" * 32
TABLES = ["store", *(f"threadkeep_{name}" for name in ("memories", "memory_owners", "memory_words"))]


def everything(sql):
    return str([sql(f"SELECT t::text FROM {table} t") for table in TABLES])


def test_the_stock_store_reads_our_items_and_can_delete_them(make_app, database):
    memory = make_app().memory
    kept = memory.remember("Likes tea", data={"cups": 2}, user="ana@example.com", thread_id="t")
    namespace = ("threadkeep", "memories", "user", "ana@example%2Ecom")
    with PostgresStore.from_conn_string(database) as stock:
        stock.setup()
        [item] = stock.search(namespace, filter={"kind": "semantic"})
        assert (item.key, item.created_at) == (kept.id, kept.created_at)
        assert item.value == {name: getattr(kept, name) for name in item.value}
        assert {"text", "data", "source", "user", "thread_id"} < item.value.keys()
        stock.delete(namespace, kept.id)
    assert memory.recall("tea", user="ana@example.com") == memory.list() == []
    assert memory.remember("Likes tea", data={"cups": 2}, user="ana@example.com").id != kept.id


def test_users_with_like_names_are_kept_apart(make_app):
    memory, users = make_app().memory, ["a", "A", "a.b", "a%2Eb", "a_b", "%", "all", "猫" * 256]
    kept = {user: memory.remember("Likes tea", user=user) for user in users}
    for user in users:
        assert memory.recall("tea", user=user) == memory.list(user) == [kept[user]]
    for act in (memory.get, memory.forget):
        with pytest.raises(NotFound):
            act(kept["a"].id, user="A")
    assert memory.get(kept["a"].id[:8], user="a") == kept["a"]


def test_writers_at_once_lose_nothing_and_repeat_nothing(make_app):
    apps = [make_app(), make_app()]
    with ThreadPoolExecutor(6) as pool:
        kept = list(pool.map(lambda n: apps[n % 2].memory.remember(f"fact {n // 3}", user="ana"), range(30)))
    assert len({m.id for m in kept}) == len(apps[0].memory.recall("fact", user="ana", limit=50)) == 10


def test_forgetting_deletes_the_content_and_keeps_who_asked(make_app, sql):
    memory = make_app().memory
    first, second = memory.remember_many(["Likes zebrawood", {"data": {"likes": "oak"}}], user="ana")
    gone = memory.forget(first.id, by="ana")
    assert (gone.text, gone.forgotten_by) == (None, "ana")
    assert memory.forget(first.id, by="bo") == gone
    assert memory.recall("likes zebrawood", user="ana") == memory.list(after=first.seq) == [second]
    assert memory.list(forgotten=True) == [gone]
    assert "zebrawood" not in everything(sql)
    memory.forget(second.id)
    assert sql("SELECT count(*) FROM threadkeep_memory_words") == [(0,)]


def test_bad_input_is_refused_and_stores_nothing(make_app):
    memory, loop = make_app().memory, {}
    loop["self"] = loop
    for bad in [
        {"text": " "},
        {"text": 5},
        {"text": "a\0"},
        {"text": "x" * 4001},
        {"text": "x", "kind": "fact"},
        {"text": "x", "user": "bo"},
        {"data": {"a": "\ud800"}},
        {"data": {"a": float("nan")}},
        {"data": {1: 2}},
        {"data": {"a": {1}}},
        {"data": {"a": [[]] * 5000}},
        {"data": loop},
    ]:
        with pytest.raises(UsageError):
            memory.remember_many(["fine", bad], user="ana")
    for whose in ({}, {"user": ""}, {"user": "ana", "shared": True}):
        for act in (memory.remember, memory.recall):
            with pytest.raises(UsageError):
                act("tea", **whose)
    assert memory.list() == []


def test_someone_elses_table_called_store_is_left_alone(make_app, sql):
    sql("CREATE TABLE store (address text)")
    memory = make_app().memory
    assert memory.recall("tea", user="ana") == []
    with pytest.raises(ThreadkeepError, match="use another schema"):
        memory.remember("Likes tea", user="ana")


async def test_erasing_a_thread_and_a_user(database, sql):
    async with AsyncApp({}, database) as app:
        memory, erase = app.memory, app.engine.db.transaction
        await erase(lambda tx: records.erase_user(tx, "nobody", None))
        old = await memory.remember("Likes zebrawood", user="ana-1", thread_id="thread-1")
        await memory.forget((await memory.remember("Likes ash", user="ana-1", thread_id="thread-1")).id)
        new = await memory.remember("Likes oak", user="ana-1", thread_id="thread-2")
        other = await memory.remember("Likes elm", user="bo")
        await erase(lambda tx: records.erase_threads(tx, ["thread-1"]))
        assert await memory.recall("likes", user="ana-1") == [new]
        assert (await memory.get(old.id)).forgotten_at
        assert not any(trace in everything(sql) for trace in ("zebrawood", "thread-1"))
        await erase(lambda tx: records.erase_user(tx, "ana-1", None))
        assert not any(trace in everything(sql) for trace in ("ana-1", "oak", old.id))
        assert sql("SELECT count(DISTINCT owner) FROM threadkeep_memory_words") == [(1,)]
        assert await memory.list() == [other]


def test_encryption_hides_text_and_index_and_takes_in_earlier_memories(make_app, sql):
    with make_app() as plain:
        earlier = plain.memory.remember("Likes zebrawood", user="ana")
    [(secret,)] = sql("SELECT secret FROM threadkeep_memory_owners")
    hashes = set(sql("SELECT word FROM threadkeep_memory_words"))
    sql(
        "SELECT threadkeep_encrypt(%s)", Cipher(KEY).fingerprint
    )  # as Threadkeep 0.1.0 did, whatever was stored
    memory = make_app(encryption_key=KEY).memory
    assert memory.recall("zebrawood", user="ana") == [earlier]
    later = memory.remember("Owns a kumquat", data={"pet": "axolotl"}, user="ana")
    assert not any(word in everything(sql) for word in ("zebraw", "kumq", "axolotl", json.loads(secret)))
    assert not hashes & set(sql("SELECT word FROM threadkeep_memory_words"))
    assert memory.recall("any axolotls?", user="ana") == [later]
    assert (
        memory.recall("zebrawood", user="ana")
        == [memory.remember("Likes zebrawood", user="ana")]
        == [earlier]
    )


@pytest.mark.slow
def test_commands(cli):  # noqa: F811
    kept = cli(
        "memory", "remember", "Likes \x1b[2Jtea", "--data", '{"cups": 2}', "--user", "ana", "--json"
    ).json
    jsonschema.validate(kept, json_schema())
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(kept | {"extra": 1}, json_schema())
    assert "whose" in cli("memory", "remember", "Likes tea", code=1).err
    assert cli("memory", "recall", "how many cups?", "--user", "ana", "--json").json == [kept]
    assert cli("memory", "recall", "cups", "--user", "bo").out == "No memories.\n"
    for shown in (cli("memory", "list").out, cli("memory", "show", kept["id"][:8]).out):
        assert "Likes" in shown and "\x1b" not in shown
    cli("memory", "forget", kept["id"][:8], "--by", "bo")
    assert cli("memory", "list", "--json").json == []
    assert cli("memory", "list", "--forgotten", "--json").json[0]["forgotten_by"] == "bo"
