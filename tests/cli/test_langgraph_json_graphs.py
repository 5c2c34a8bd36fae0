"""The rules and the store that the graphs of a `langgraph.json` get."""

import json

import pytest

from threadkeep import RunFailed, UsageError
from threadkeep.cli import langgraph_json

SOURCE = """
from typing import TypedDict
from langgraph.graph import START, StateGraph
from threadkeep.state import strict

class State(TypedDict):
    found: list[str]

def embed(texts):
    return [[text.count("cat"), text.count("dog"), 0.1] for text in texts]

def search(state, runtime):
    runtime.store.put(("pets",), "cat", {"text": "a cat", "note": "dog dog dog dog"})
    runtime.store.put(("pets",), "dog", {"text": "a dog", "note": "cat cat cat cat"})
    return {"found": [item.key for item in runtime.store.search(("pets",), query="cat")], "extra": 1}

def build():
    return StateGraph(State).add_node(search).add_edge(START, "search").compile()

plain, checked = build(), strict(build())
"""


@pytest.fixture
def load(tmp_path, database, monkeypatch):
    monkeypatch.setenv("THREADKEEP_DATABASE_URL", database)
    monkeypatch.syspath_prepend(tmp_path)
    module = type(json)("pets")
    exec(SOURCE, vars(module))

    def load(store):
        graphs = {name: f"./pets.py:{name}" for name in ("plain", "checked")}
        (path := tmp_path / "langgraph.json").write_text(json.dumps({"graphs": graphs, "store": store}))
        return langgraph_json.load(path, lambda _: module)

    return load


@pytest.mark.parametrize(("fields", "order"), [(["text"], ["cat", "dog"]), (None, ["dog", "cat"])])
def test_the_store_searches_the_fields_of_its_index(load, fields, order):
    with load({"index": {"dims": 3, "embed": "./pets.py:embed", "fields": fields}}) as app:
        assert app.run("plain", {}).state == {"found": order}


def test_a_graph_that_is_marked_strict_stays_so(load):
    with load({}) as app, pytest.raises(RunFailed, match="no such field"):
        app.run("checked", {})


@pytest.mark.parametrize(
    ("store", "problem"),
    [
        (["index"], 'write "store" as'),
        ({"index": {"dims": 3}}, 'write "store" as'),
        ({"index": {"embed": "./pets.py:missing"}}, "got NoneType"),
        ({"index": {"embed": "nobody:model"}}, "'nobody:model' cannot be made"),
        ({"index": {"embed": "./pets.py:embed", "fields": "text"}}, "list of texts"),
    ],
)
def test_a_bad_index_is_named(load, store, problem):
    with pytest.raises(UsageError, match=problem):
        load(store)
