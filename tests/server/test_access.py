"""Who gets in. Routes are taken from the app, so a new one is tested without being listed."""

import asyncio
import re
import threading
from functools import partial

import httpx
import pytest
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts
from fastapi.testclient import TestClient
from starlette.exceptions import HTTPException

from tests.server.shop import said, shop
from tests.server.test_protocol import refusal
from threadkeep.access import tokens
from threadkeep.database.ids import derived_id
from threadkeep.graphs import agent
from threadkeep.server import Principal, create_app, guard
from threadkeep.testing import FunctionModel

STAFF = {"viewer", "approver", "admin"}
EVERYONE = STAFF | {"user"}
# Who may use a route: the first that matches counts. A write that matches none is for admins alone.
RULES = (
    (r"\w+ /decide/request", set()),
    (r"GET (/|/docs|/openapi.json|/sign-in|/calls.*|/console/.*|/assistants/.*/(sub)?graphs?.*)", STAFF),
    (r"POST /console/.*(cancel|resume|messages)", {"admin"}),
    (r"POST /approvals/.*", {"approver", "user", "admin"}),
    (
        r"GET .*|\w+ /session|POST .*/(search|count|namespaces|history|state/checkpoint)|POST /a2a/.*",
        EVERYONE,
    ),
    (r"POST /calls/.*", {"approver", "admin"}),
    (r"POST /threads/[^/]*/(runs(/wait|/stream)?|state)", {"approver", "user", "admin"}),
    (
        r"POST /threads|PATCH /threads/.*|POST /runs.*|POST .*/(cancel|copy)",
        {"user", "admin"},
    ),
    (r"DELETE /memory/.*|\w+ /store/items", {"user", "admin"}),
    (r".*", {"admin"}),
)


def routes(api):
    found = [
        (method, route.path)
        for route in iter_route_contexts(api.routes)
        for method in route.methods or ["GET"]
    ]
    assert len(found) > 40
    return [(method, path) for method, path in found if method != "HEAD"]


def send(client, method, path, ids, body=None):
    """The status, and the text unless it is a stream."""
    url = re.sub(r"{(\w+)[^}]*}", lambda found: ids.get(found[1], "0" * 8), path)
    with client.stream(method, url, json=None if method == "GET" else body or {}) as response:
        endless = "event-stream" in response.headers.get("content-type", "")
        return response.status_code, "" if endless else response.read().decode(errors="replace")


@pytest.mark.slow
def test_every_route_against_every_role_and_no_token(served):
    clients = {role: served.client(role, role) for role in EVERYONE}
    nobody, wrong = served.client(role=None), served.client(role=None)
    wrong.headers["authorization"] = "Bearer tk_wrong"
    for method, path in routes(served.api):
        for client in (nobody, wrong):
            assert send(client, method, path, {})[0] == (200 if path in ("/ok", "/decide") else 401), (
                method,
                path,
            )
        may = next(roles for rule, roles in RULES if re.fullmatch(rule, f"{method} {path}"))
        statuses = {role: send(client, method, path, {})[0] for role, client in clients.items()}
        assert {role for role, status in statuses.items() if status not in (401, 403)} == may, (method, path)
        assert max(statuses.values()) < 500


@pytest.mark.slow
def test_confined_caller_finds_nothing_of_another_on_any_route(serve, paid):
    served = serve(shop(paid), authenticate=lambda request: Principal("eve", "admin", confined=True))
    bo, admin, eve = served.sdk("bo", "user"), served.client(), served.client(role=None)
    bo.runs.wait("private-thread", "g", input=said("private 5"), if_not_exists="create")
    memory = admin.post("/memory", json={"user": "bo", "text": "private"}).json()
    [request] = admin.get("/approvals").json()
    before = bo.threads.get_state("private-thread")
    place = {"thread_id": "private-thread", "run_id": request["run_id"], "assistant_id": "g"}
    place["checkpoint_id"] = before["checkpoint"]["checkpoint_id"]
    bodies = (
        {},
        {"value": 1},
        {"applied": True},
        {"assistant_id": "g", "input": "x"},
    )
    for method, path in routes(served.api):
        ids = [request["id"], request["call_id"], memory["id"], request["run_id"]] if "{id}" in path else [""]
        if re.search("{(thread_id|run_id|id)}", path):
            for id in ids:
                for body in bodies[: 1 if method == "GET" else None]:
                    assert send(eve, method, path, place | {"id": id}, body)[0] in (404, 422), (method, path)
        else:
            for query in ("", "?thread_id=private-thread", "?user=bo&query=private"):
                text = send(eve, method, path + query, place)[1]
                assert not any(secret in text for secret in ("private 5", request["run_id"], memory["id"])), (
                    path
                )
    assert "private" not in eve.post("/threads/search", json={}).text
    own = eve.post("/threads", json={"thread_id": "private-thread", "if_exists": "do_nothing"}).json()
    assert (own["metadata"]["user_id"], own["values"]) == ("eve", {})
    assert eve.post("/threads", json={"metadata": {"user_id": "bo"}}).status_code == 403
    assert (bo.threads.get_state("private-thread"), paid) == (before, [])
    assert admin.get(f"/memory/{memory['id']}").json() == memory


def test_user_cannot_take_a_thread_that_has_no_owner(served, sdk, sql):
    sdk.threads.create(thread_id="ours")
    sql("INSERT INTO checkpoints (thread_id, checkpoint_id, checkpoint) VALUES ('stock', '1', '{}')")
    bo = served.sdk("bo", "user")
    for thread in ("ours", "stock"):
        assert refusal(bo.runs.create, thread, "g", input=said("hi")) == 404
        bo.runs.wait(thread, "g", input=said("hi"), if_not_exists="create")
    assert sdk.threads.get("ours")["values"] == {}
    assert refusal(sdk.threads.get, "stock") == 404


def test_idempotency_key_never_leads_to_another_owners_thread(served):
    def run(client, key):
        body = {"assistant_id": "g", "input": said("classified")}
        return client.post("/runs/wait", json=body, headers={"Idempotency-Key": key})

    admin, eve = served.client(), served.sdk("eve", "user")
    taken = derived_id("g", None, derived_id("ana", "order-42"))
    eve.threads.create(thread_id=taken)
    assert run(admin, "order-42").status_code == 422
    assert eve.threads.get(taken)["values"] == {}
    assert run(admin, "order-43").json() == run(admin, "order-43").json()
    assert run(served.client("None", "user"), "order-43").json() != run(admin, "order-43").json()


@pytest.mark.parametrize("path", ["/runs", "/threads/t/runs"])
def test_each_caller_has_its_own_idempotency_keys(served, path):
    body = {"assistant_id": "g", "input": said("hi"), "if_not_exists": "create"}
    first, other, again = (
        served.client(name).post(path, json=body, headers={"Idempotency-Key": "1"}).json()["run_id"]
        for name in ("ana", "bo", "ana")
    )
    assert first == again != other


def test_memory_routes(served):
    admin, bo = served.client(), served.client("bo", "user")
    noted = admin.post("/memory", json={"user": "bo", "text": "Complains about tea"}).json()["id"]
    remember = partial(served.app.memory.remember, user="bo", thread_id="t")
    served.call(remember("Buys cheap tea", source="tool"))
    id = served.call(remember("Likes tea")).id
    assert bo.get(f"/memory/{noted}").status_code == bo.delete(f"/memory/{noted}").status_code == 404
    assert [m["id"] for m in bo.get("/memory?limit=1").json()] == [id]
    assert [m["id"] for m in bo.get("/memory/recall?query=tea").json()] == [id]
    assert bo.delete(f"/memory/{id}").json()["forgotten_at"]
    assert admin.get(f"/memory/{id}").json()["forgotten_by"] == "bo"
    assert bo.get("/memory").json() == []


def test_link_signs_in_once_and_is_good_for_nothing_else(served, sql):
    browser, secret = served.client(role=None), {"x-api-key": served.link("bo").partition("#")[2]}
    page = browser.get("/sign-in", headers={"accept": "text/html"})
    assert page.status_code == 401 and "<form" in page.text
    assert browser.get("/approvals", headers=secret).status_code == 401
    assert "HttpOnly" in browser.post("/session", headers=secret).headers["set-cookie"]
    assert served.client(role=None).post("/session", headers=secret).status_code == 401
    assert browser.get("/session").json()["name"] == "bo"
    cookies = dict(browser.cookies)
    browser.delete("/session")
    browser.cookies.update(cookies)
    assert browser.get("/session").status_code == 401
    late = {"x-api-key": served.link().partition("#")[2]}
    sql("UPDATE threadkeep_tokens SET expires_at = now() WHERE kind = 'link'")
    assert browser.post("/session", headers=late).status_code == 401


@pytest.mark.parametrize(
    ("way", "loss"),
    [("stream", "token"), ("wait", "token"), ("a2a", "token"), ("stream", "session"), ("stream", "role")],
)
def test_caller_who_loses_access_loses_its_open_stream(serve, monkeypatch, way, loss):
    monkeypatch.setattr(guard, "_RECHECK", 0)
    asked, revoked = threading.Event(), threading.Event()

    async def reply(messages):
        asked.set()
        await asyncio.to_thread(revoked.wait, 30)
        return "classified"

    def authenticate(request):
        if not revoked.is_set():
            return Principal("bo", "admin")
        return Principal("bo", "user") if loss == "role" else None

    served, heard = serve(agent(FunctionModel(reply)), authenticate=authenticate), []
    client = served.client("bo", "admin" if loss == "token" else None)
    path, body = f"/runs/{way}", {"assistant_id": "g", "input": said("hi")}
    if way == "a2a":
        params = {"message": {"messageId": "m", "role": "ROLE_USER", "parts": [{"text": "hi"}]}}
        path, body = "/a2a/g", {"jsonrpc": "2.0", "id": 1, "method": "SendStreamingMessage", "params": params}
    with client.stream("POST", path, json=body, headers={"A2A-Version": "1.0"}) as response:
        assert asked.wait(30)
        if loss == "token":
            served.call(tokens.revoke(served.app.engine.db, "bo"))
        revoked.set()
        with pytest.raises(httpx.RemoteProtocolError):
            heard.extend(response.iter_text())
    assert "classified" not in "".join(heard)


def test_cookie_is_refused_on_a_cross_site_write(served):
    browser = served.client(role=None)
    browser.post("/session", headers={"authorization": f"Bearer {served.token()}"})
    for headers, status in (
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1"}, 403),
        ({"origin": served.url}, 200),
        ({"sec-fetch-site": "same-origin"}, 200),
    ):
        assert browser.post("/threads", json={}, headers=headers).status_code == status, headers


def test_limits(serve):
    http = serve(max_body=2000).client()
    assert http.post("/threads", json={"metadata": {"a": "x" * 2000}}).status_code == 413
    assert http.post("/threads", content=iter([b" " * 1500] * 2)).status_code == 413
    for body in (
        b"[" * 1000,
        b'{"a": NaN}',
        b'"\\ud800"',
        b"\xff",
        b'{"metadata": {"a": "\\u0000"}}',
        b'{"metadata": {"a": 1e999}}',
    ):
        assert (
            http.post("/threads", content=body, headers={"content-type": "application/json"}).status_code
            == 422
        )
    assert http.get("/calls?limit=1001").status_code == 422


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_blocking_app_mounted_with_its_owners_authentication(make_app):
    async def authenticate(request):
        if (name := request.headers.get("x-user")) == "banned":
            raise HTTPException(403, "Not you.")
        return Principal(name) if name else None

    site, app = FastAPI(), make_app(shop([]))
    site.mount("/agents", create_app(app, authenticate=authenticate))
    with TestClient(site) as http:
        body = {"assistant_id": "g", "input": "hi"}
        assert http.post("/agents/runs/wait", json=body).status_code == 401
        assert http.post("/agents/runs/wait", json=body, headers={"x-user": "banned"}).status_code == 403
        assert "You said hi" in http.post("/agents/runs/wait", json=body, headers={"x-user": "bo"}).text
        assert [thread.user for thread in app.threads.list()] == ["bo"]
