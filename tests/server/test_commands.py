"""Tokens and `langgraph.json` on the command line."""

import json
import os
import socket

import pytest
from fastapi.testclient import TestClient

from tests.cli.conftest import cli  # noqa: F401
from tests.server.shop import shop
from threadkeep.errors import UsageError

GRAPH = """
import os
from langgraph.graph import START, MessagesState, StateGraph
from shop_words import WORD

def make(config):
    say = lambda state: {"messages": [("ai", WORD + os.environ["SHOP_NAME"])]}
    return StateGraph(MessagesState).add_node("say", say).add_edge(START, "say").compile()
"""


graph = shop([])


@pytest.fixture
def run(request):
    return request.getfixturevalue("cli")


def test_token_and_its_session_carry_a_tenant_and_groups(run, serve):
    token = run("token", "create", "bo", "--tenant", "acme", "--group", "b", "--group", "a").out.strip()
    run("token", "create", "bo", "--tenant", "zeta")
    http = serve().client(role=None)
    http.post("/session", headers={"x-api-key": token})
    assert http.get("/session").json().items() >= {"tenant": "acme", "groups": ["a", "b"]}.items()
    run("token", "revoke", "bo", "--tenant", "zeta")
    assert [token["tenant"] for token in run("token", "list", "--json").json] == ["acme"]


@pytest.mark.slow
def test_token_is_printed_alone_stored_hashed_and_revoked_with_its_sessions(run, serve, sql):
    made = run("token", "create", "bo", "--role", "approver")
    [token] = made.out.splitlines()
    assert token[3:] not in str(sql("SELECT t::text, encode(hash, 'escape') FROM threadkeep_tokens t"))
    http = serve().client(role=None)
    assert http.post("/session", headers={"x-api-key": token}).json()["role"] == "approver"
    assert http.get("/session").status_code == 200
    [listed] = run("token", "list", "--json").json
    other = run("token", "create", "bo").out.strip()
    run("token", "revoke", listed["id"][:8])
    statuses = [http.get("/session", headers={"x-api-key": key}).status_code for key in ("", token, other)]
    assert statuses == [401, 401, 200]
    run("token", "revoke", "bo")
    assert "No token" in run("token", "revoke", "bo", code=1).err


def test_port_in_use_is_a_plain_error(run):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Try another" in run("serve", "--port", taken.getsockname()[1], code=1).err


def test_origins_come_from_the_option_and_the_file(run, tmp_path, monkeypatch):
    def configure(http):
        config = {"graphs": {"g": "tests.server.test_commands:graph"}, "http": http}
        (tmp_path / "langgraph.json").write_text(json.dumps(config))

    def keep(api, host, port):
        made.append(api)
        raise UsageError("far enough")

    made = []
    monkeypatch.setattr("threadkeep.server.listening.listening", keep)
    configure({"cors": {"allow_origins": ["http://file.test", "*"], "allow_credentials": True}})
    assert "far enough" in run("serve", "--allow-origin", "http://option.test", code=1).err
    for name, status in (("file", 200), ("option", 200), ("other", 400)):
        asked = {"origin": f"http://{name}.test", "access-control-request-method": "POST"}
        reply = TestClient(made[0]).options("/threads", headers=asked)
        assert (reply.status_code, reply.headers.get("access-control-allow-credentials")) == (status, None)
    for http in ("on", {"cors": True}, {"cors": {"allow_origins": "http://file.test"}}):
        configure(http)
        assert "allow_origins" in run("serve", code=1).err


def test_langgraph_json_as_windows_saves_it(run, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    (source := tmp_path / "project" / "src").mkdir(parents=True)
    (source / "shop_graph.py").write_text(GRAPH)
    (source / "shop_words.py").write_text("WORD = 'Hello, '")
    (source.parent / ".env").write_text("SHOP_NAME=Zoë\r\n", "utf-8-sig")
    config = {"dependencies": ["."], "graphs": {"g": {"path": ".\\src\\shop_graph.py:make"}}, "env": ".env"}
    (source.parent / "langgraph.json").write_text(json.dumps(config), "utf-8-sig")
    assert "Hello, Zoë" in run("run", "hi", "--app", "project/langgraph.json").out


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"graphs": {"g": "a.py:g"},}', "line 1"),
        ('{"graphs": {"g": "a.py:g", "g": "b.py:g"}}', "given twice"),
        ('{"graphs": {"g": "a.py"}}', "file.py:variable"),
        ('{"graphs": {"g": "json:decoder"}}', "not a graph"),
        ('{"graphs": {"g": "shutil:copyfile"}}', "takes (src, dst"),
        ('{"graphs": {"g": "tests.server.test_commands:graph"}, "auth": "auth.py:auth"}', 'write "auth"'),
        (
            '{"graphs": {"g": "tests.server.test_commands:graph"}, "auth": {"path": "os:sep"}}',
            "not a langgraph_sdk",
        ),
    ],
)
def test_bad_langgraph_json_is_named(run, tmp_path, text, problem):
    (tmp_path / "langgraph.json").write_text(text)
    assert problem in run("serve", code=1).err
