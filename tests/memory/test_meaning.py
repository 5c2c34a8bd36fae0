"""Recall with an embedder. Each test has a whole database, since an extension belongs to one."""

import psycopg
import pytest
from langchain_core.embeddings import DeterministicFakeEmbedding
from langgraph.graph import START, StateGraph
from langgraph.store.postgres import PostgresStore

from threadkeep.memory import EmbedderError
from threadkeep.state import AgentState

QUESTIONS = {
    "Which foods are dangerous for her?": "Has a severe peanut allergy",
    "Does she own any pets?": "Her labrador puppy is called Max",
    "What is her profession?": "Works as a nurse at the hospital",
    "Which musical instrument?": "Plays the cello on weekends",
}


@pytest.fixture
def database(new_database):
    return new_database(whole=True)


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


def test_changing_or_losing_the_embedder_loses_nothing(make_app, database, sql):
    def first(texts):
        return [[1.0, 0.0] if "dog" in text or "pet" in text else [0.0, 1.0] for text in texts]

    async def second(texts):
        return [vector[::-1] for vector in first(texts)]

    def broken(texts):
        raise ConnectionError("down")

    dog = make_app(embedder=first).memory.remember_many(["dog", "car"], user="ana")[0]
    failing = make_app(embedder=broken).memory
    failing.remember("bus", user="ana")
    with pytest.raises(EmbedderError, match="down"):
        failing.recall("pet", user="ana")
    for embedder in (second, first):
        found = make_app(embedder=embedder).memory.recall("pet", user="ana")
        assert (found[0], len(found)) == (dog, 3)
    with psycopg.connect(database, autocommit=True) as conn:
        stock = PostgresStore(conn, index={"dims": 2, "embed": first})
        stock.setup()
        assert stock.search(("threadkeep",), query="pet")[0].key == dog.id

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
