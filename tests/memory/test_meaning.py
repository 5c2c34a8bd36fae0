"""Recall with an embedder. Each test has a whole database, since an extension belongs to one.

They run on arrays, and again on pgvector if THREADKEEP_TEST_PGVECTOR is the `bin` folder of a Postgres 18 with it.
"""

import os
import subprocess
import uuid
from pathlib import Path

import psycopg
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import PostgresStore
from psycopg.conninfo import make_conninfo

from threadkeep import App
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.memory import EmbedderError
from threadkeep.state import AgentState

QUESTIONS = {
    "Which foods are dangerous for her?": "Has a severe peanut allergy",
    "Does she own any pets?": "Her labrador puppy is called Max",
    "What is her profession?": "Works as a nurse at the hospital",
    "Which musical instrument?": "Plays the cello on weekends",
}


@pytest.fixture(scope="module")
def with_pgvector(tmp_path_factory):
    """Makes a database on a server that offers pgvector."""
    if not (programs := os.environ.get("THREADKEEP_TEST_PGVECTOR")):
        pytest.skip("THREADKEEP_TEST_PGVECTOR is not set.")
    server = EmbeddedServer(tmp_path_factory.mktemp("pgvector"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("threadkeep.database.embedded.server.binaries", lambda: Path(programs))
        conninfo = server.start()
    with psycopg.connect(conninfo, autocommit=True) as admin:
        admin.execute("ALTER ROLE ALL SET extension_control_path = '$system'")

        def make():
            admin.execute(f"CREATE DATABASE {(name := f'test_{uuid.uuid4().hex}')}")
            return make_conninfo(conninfo, dbname=name)

        yield make
    server.stop()


@pytest.fixture(params=["arrays", pytest.param("pgvector", marks=pytest.mark.slow)])
def database(request, new_database):
    return (
        new_database(whole=True) if request.param == "arrays" else request.getfixturevalue("with_pgvector")()
    )


def dogs(texts):
    return [[1.0, 1e-60] if "dog" in text or "pet" in text else [0.0, 1.0] for text in texts]


@pytest.fixture(scope="module")
def minilm():
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType
    from huggingface_hub import snapshot_download

    name = "Xenova/all-MiniLM-L6-v2"
    try:
        folder = snapshot_download(name, allow_patterns=["*.json", "onnx/model.onnx"])
    except Exception as error:
        pytest.skip(f"{name} could not be fetched: {error}")
    TextEmbedding.add_custom_model(name, PoolingType.MEAN, True, ModelSource(hf=name), dim=384)
    return TextEmbedding(name, specific_model_path=folder, threads=1).embed


@pytest.mark.parametrize("key", [None, "k" * 32], ids=["plain", "encrypted"])
def test_a_real_model_finds_memories_that_share_no_word_with_the_question(make_app, minilm, sql, key):
    by_words = make_app(encryption_key=key).memory
    memory = make_app(encryption_key=key, embedder=minilm).memory
    by_words.remember_many(list(QUESTIONS.values())[:2], user="ana")
    memory.remember_many(list(QUESTIONS.values())[2:], user="ana")
    memory.remember_many(list(QUESTIONS), user="bo")
    assert not any(by_words.recall(question, user="ana") for question in QUESTIONS)
    assert {q: memory.recall(q, user="ana")[0].text for q in QUESTIONS} == QUESTIONS
    assert memory.recall("pets", user="ana", kind="episodic") == []

    memory.forget(memory.recall("pets", user="ana")[0].id)
    assert len(memory.recall("pets", user="ana")) == 3
    if key:
        assert sql("SELECT to_regclass('store_vectors')") == [(None,)]
        assert sql("SELECT count(vector), bool_or(vector LIKE '%,%') FROM threadkeep_memories") == [
            (7, False)
        ]
    else:
        assert sql("SELECT count(*) FROM store_vectors") == [(7,)]


def test_changing_or_losing_the_embedder_loses_nothing(make_app, sql):
    async def second(texts):
        return [vector[::-1] for vector in dogs(texts)]

    def broken(texts):
        raise ConnectionError("down")

    dog = make_app(embedder=dogs).memory.remember_many(["dog", "car"], user="ana")[0]
    failing = make_app(embedder=broken).memory
    failing.remember("bus", user="ana")
    with pytest.raises(EmbedderError, match="down"):
        failing.recall("pet", user="ana")
    for embedder in (second, dogs):
        found = make_app(embedder=embedder).memory.recall("pet", user="ana")
        assert (found[0], len(found)) == (dog, 3)

    wider = make_app(embedder=DeterministicFakeEmbedding(size=3)).memory
    with pytest.raises(EmbedderError, match="DROP TABLE store_vectors, vector_migrations"):
        wider.recall("pet", user="ana")
    sql("DROP TABLE store_vectors, vector_migrations")
    assert len(wider.recall("pet", user="ana")) == 3
    with pytest.raises(EmbedderError, match="one vector for each"):
        make_app(embedder=lambda texts: []).memory.recall("pet", user="ana")


def test_a_graphs_store_searches_by_meaning_with_the_apps_embedder(make_app, minilm):
    def node(state, runtime):
        for key, text in enumerate(QUESTIONS.values()):
            runtime.store.put(("notes",), str(key), {"text": text})
        return {"goal": runtime.store.search((), query="Does she own any pets?")[0].value["text"]}

    app = make_app(StateGraph(AgentState).add_node(node).add_edge(START, "node"), embedder=minilm)
    app.memory.remember("Does she own any pets?", user="ana")
    assert app.run("g", {}).state["goal"] == "Her labrador puppy is called Max"


@pytest.mark.slow
def test_the_stock_store_searches_memories_where_there_is_pgvector(with_pgvector):
    with App({}, url := with_pgvector(), embedder=dogs) as app:
        dog = app.memory.remember_many(["dog", "car"], user="ana")[0]
    with psycopg.connect(url, autocommit=True) as conn:
        stock = PostgresStore(conn, index={"dims": 2, "embed": dogs})
        stock.setup()
        assert stock.search(("threadkeep",), query="pet")[0].key == dog.id


@pytest.mark.slow
@pytest.mark.parametrize("installed", [True, False])
def test_own_schema_finds_pgvector_wherever_it_is(with_pgvector, installed):
    with psycopg.connect(url := with_pgvector(), autocommit=True) as conn:
        conn.execute("CREATE TABLE store (address text)")
        if installed:
            conn.execute("CREATE EXTENSION vector")
        with App({}, url, schema="agents", embedder=dogs) as app:
            dog = app.memory.remember_many(["dog", "car"], user="ana")[0]
            assert app.memory.recall("pet", user="ana")[0] == dog
        types = conn.execute("SELECT DISTINCT pg_typeof(embedding)::text FROM agents.store_vectors")
        assert types.fetchall() == [("vector" if installed else "agents.vector",)]


@pytest.mark.slow
def test_arrays_move_to_a_server_with_pgvector_and_can_take_its_type(with_pgvector, new_database, tmp_path):
    with App({}, source := new_database(whole=True), embedder=dogs) as app:
        dog = app.memory.remember_many(["dog", "car"], user="ana")[0]
    programs, target = EmbeddedServer(tmp_path).bin, with_pgvector()
    dump = subprocess.check_output([programs / "pg_dump", source])
    psql = [programs / "psql", "--set=ON_ERROR_STOP=1", target]
    subprocess.run(psql, input=dump, check=True)
    with App({}, target, embedder=dogs) as app:
        assert app.memory.recall("pet", user="ana")[0] == dog
        change = b"CREATE EXTENSION vector; ALTER TABLE store_vectors ALTER embedding TYPE vector(2)"
        subprocess.run(psql, input=change, check=True)
        assert app.memory.recall("pet", user="ana")[0] == dog
