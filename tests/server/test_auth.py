"""LangGraph's `Auth`, as the `auth` of a langgraph.json gives it."""

import pytest
from langgraph_sdk import Auth
from langgraph_sdk.client import SyncLangGraphClient

from tests.server.shop import APPROVE, said, shop
from tests.server.test_access import routes, send
from tests.server.test_answers import asks_thrice
from tests.server.test_decisions import pause, resume
from tests.server.test_protocol import refusal
from tests.server.test_settings import reporter, seen
from threadkeep import AsyncApp
from threadkeep.errors import UsageError
from threadkeep.server import create_app

TEAMS = {"bo": "red", "cy": "red", "eve": "blue", "boss": "red"}


@pytest.fixture
def auth():
    auth = Auth()

    @auth.authenticate
    async def authenticate(authorization):
        if (name := (authorization or "").removeprefix("Bearer ")) not in TEAMS:
            raise Auth.exceptions.HTTPException(401, "Who are you?")
        return {
            "identity": name,
            "team": TEAMS[name],
            "permissions": ["threadkeep:approver"] * (name == "boss"),
        }

    return auth


def http(served, name):
    client = served.client(role=None)
    client.headers["authorization"] = f"Bearer {name}"
    return client


def clients(served, *names):
    return [SyncLangGraphClient(http(served, name)) for name in names]


@pytest.mark.slow
def test_without_handlers_each_has_their_own_threads_and_answers_their_questions(serve, auth):
    served = serve(asks_thrice(), authenticate=auth)
    bo, cy = clients(served, "bo", "cy")
    assert http(served, "nobody").get("/info").json()["detail"] == "Who are you?"
    bo.runs.wait("t", "g", input={}, if_not_exists="create")
    assert (refusal(resume, cy, "no"), cy.threads.search(), served.sdk().threads.count()) == (404, [], 1)
    assert resume(bo, "yes")["__interrupt__"][0]["value"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "test", [lambda team: team, lambda team: {"$eq": team}, lambda team: {"$contains": team}]
)
def test_filter_decides_who_shares_a_thread_and_only_an_approver_approves(serve, auth, paid, test):
    @auth.on.threads
    async def by_team(ctx, value):
        team = ctx.user["team"]
        value.setdefault("metadata", {})["team"] = [team] if "$contains" in test(team) else team
        return {"team": test(team)}

    bo, cy, eve, boss = clients(serve(shop(paid), authenticate=auth), *TEAMS)
    pause(bo, "5")
    cy.runs.wait(None, "g", input=said("hi"))
    eve.threads.create(metadata={"team": "red"})
    assert [who.threads.count() for who in (bo, cy, eve)] == [2, 2, 1]
    assert (
        refusal(eve.threads.get, "t")
        == refusal(resume, eve, APPROVE)
        == refusal(eve.threads.copy, "t")
        == 404
    )
    answer = {pause(cy, "7")["id"]: APPROVE}
    assert (refusal(resume, bo, answer), paid) == (403, [])
    resume(boss, answer)
    assert paid == [7]


@pytest.mark.slow
def test_permissions_name_a_tenant_and_whether_the_workings_are_shown(serve):
    auth = Auth()

    @auth.authenticate
    async def authenticate(authorization):
        name, *given = authorization.split()[1:]
        return {"identity": name, "permissions": [f"threadkeep:{one}" for one in given]}

    @auth.on
    async def allow_all(ctx, value):
        return True

    served = serve(shop([]), authenticate=auth)
    bo, viewer, stranger = clients(served, "bo tenant:acme", "cy tenant:acme viewer", "bo tenant:zeta admin")
    assert "action_requests" not in pause(bo, "5")["value"]
    assert "action_requests" in viewer.threads.get_state("t")["interrupts"][0]["value"]
    assert (refusal(stranger.threads.get, "t"), stranger.threads.search()) == (404, [])


@pytest.mark.slow
def test_handler_that_refuses_all_leaves_no_route_open(serve, auth):
    @auth.on
    async def refuse(ctx, value):
        return False

    served = serve(shop([]), authenticate=auth)
    pause(admin := served.sdk(), "5")
    admin.threads.create(thread_id="own", metadata={"user_id": "boss"})
    place = {"thread_id": "own", "assistant_id": "g"}
    bodies = (
        {},
        {"assistant_id": "g"},
        {"as_node": "__end__"},
        {"namespace": ["boss"], "key": "k", "value": {}},
    )
    boss = http(served, "boss")
    for method, path in routes(served.api):
        url = path + "?namespace=boss&key=k" * (path == "/store/items")
        statuses = {
            send(boss, method, url, place, body)[0] for body in (*bodies, {"namespace": ["a"], "key": "k"})
        }
        assert statuses - {422} == {200 if path in ("/ok", "/info", "/decide") else 403}, (method, path)


def test_most_specific_handler_is_asked_and_may_change_the_request(serve, auth):
    asked = []

    @auth.on
    async def note(ctx, value):
        asked.append(f"{ctx.resource}.{ctx.action}")

    @auth.on.threads.create_run
    async def label(ctx, value):
        value["metadata"]["by"] = ctx.user.identity
        value["kwargs"]["context"]["tone"] = ctx.user.team

    @auth.on.threads.update
    async def never(ctx, value):
        raise AssertionError("No changes.")

    @auth.on.store
    async def under_team(ctx, value):
        value["namespace"] = (ctx.user.team, *value["namespace"])

    bo, cy, eve = clients(serve(reporter(), authenticate=auth), "bo", "cy", "eve")
    assert seen(bo, "t") == {"tone": "red", "langgraph_auth_user_id": "bo", "context": ["red", "bo"]}
    [run] = bo.runs.list("t")
    assert (run["metadata"], asked) == ({"by": "bo"}, ["threads.create", "threads.read"])
    assert refusal(bo.threads.update, "t", metadata={}) == refusal(bo.runs.cancel, "t", run["run_id"]) == 403
    bo.store.put_item(["notes"], "k", {"a": 1})
    assert cy.store.get_item(["notes"], "k")["namespace"] == ["red", "notes"]
    assert eve.store.search_items([])["items"] == []


@pytest.mark.parametrize(
    "verdict", [{"$or": [{"a": 1}]}, {"a": {"$in": [1]}}, {"a": {"$contains": []}}, "yes"]
)
def test_filter_that_cannot_be_applied_lets_nobody_in(serve, auth, verdict):
    @auth.on
    async def odd(ctx, value):
        return verdict

    assert http(serve(authenticate=auth), "bo").post("/threads/search", json={}).status_code == 500


def test_authenticate_gets_the_arguments_that_it_names(serve):
    auth, got = Auth(), []

    @auth.authenticate
    def authenticate(request, path, method, path_params, query_params, headers):
        got.append((request.method, path, method, path_params, query_params, headers[b"authorization"]))
        return "bo"

    assert http(serve(authenticate=auth, prefix="/in"), "x").get("/threads/t/runs?limit=2").status_code == 404
    assert got == [("GET", "/threads/t/runs", "GET", {"thread_id": "t"}, {"limit": "2"}, b"Bearer x")]


def test_auth_that_could_not_be_applied_is_refused_at_the_start(auth):
    async def handler(ctx, value):
        return False

    auth.on(resources="thread")(handler)
    wants_more = Auth()
    wants_more.authenticate(lambda body: "bo")
    for odd, why in (
        (auth, "thread.*never be asked"),
        (Auth(), "who is calling"),
        (wants_more, "takes body"),
    ):
        with pytest.raises(UsageError, match=why):
            create_app(AsyncApp({}, "unused"), authenticate=odd)
