"""An erased customer can do nothing more through the server."""

from tests.server.shop import said


def test_their_token_stops_working_and_a_new_one_stores_nothing(served):
    kim, namesake = (served.client("kim", "user", tenant=tenant) for tenant in ("acme", "globex"))
    run = {"assistant_id": "g", "input": said("hi")}
    assert kim.post("/runs/wait", json=run).status_code == 200
    served.call(served.app.threads.erase(user="kim", tenant="acme"))
    assert [client.post("/runs/wait", json=run).status_code for client in (kim, namesake)] == [401, 200]

    late = served.client("kim", "user", tenant="acme")
    item = {"namespace": ["kim"], "key": "k", "value": {"a": 1}}
    answers = [
        late.post("/runs/wait", json=run),
        late.post("/threads", json={}),
        late.put("/store/items", json=item),
    ]
    assert [answer.status_code for answer in answers] == [403] * 3
    assert served.call(served.app.threads.list(tenant="acme")) == []
