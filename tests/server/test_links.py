"""The link with which one person decides one request."""

import pytest

from tests.server.console.conftest import browser  # noqa: F401
from tests.server.shop import shop
from tests.server.test_access import routes, send
from tests.server.test_customers import Case, calling
from tests.server.test_decisions import pause
from tests.support import until
from tests.test_docs import ROOT, run_as_a_user
from threadkeep import USER, Approval, UsageError, tool
from threadkeep.access import tokens
from threadkeep.graphs import workflow
from threadkeep.nodes import AskNode

PATH = "/decide/request"
YES = {"decision": "approve"}


def link(served, request=None, by="ana", **options):
    request = request or served.call(served.app.approvals.pending())[0]
    return served.call(served.app.link(request.id, by=by, **{"url": served.url} | options))


def holder(served, url):
    client = served.client(role=None)
    client.headers["x-api-key"] = url.partition("#")[2]
    return client


def paying(paid, approval, **args):
    @tool(approval=approval)
    def pay(cents: int, to: str = "") -> str:
        """Pay."""
        paid.append(cents)
        return "paid"

    return calling(pay, **args)


@pytest.mark.slow
def test_link_from_a_hook_decides_its_one_request_and_opens_nothing_else(serve, paid):
    links = {}

    async def on_event(event):
        if event.type == "request.opened":
            links[event.request.args["cents"]] = await served.app.link(
                event.request.id, by="ana", url=served.url
            )

    served = serve(shop(paid), app_options={"on_event": on_event})
    pause(served.sdk("bo", "user", tenant="acme"), "5 6")
    until(lambda: len(links) == 2)
    ana, scanner = holder(served, links[6]), served.client(role=None)
    assert "cents" not in scanner.get(links[6]).text
    for method, path in routes(served.api):
        if path not in ("/ok", "/decide", PATH):
            assert send(ana, method, path, {"thread_id": "t"})[0] == 401, path
    facts = ana.get(PATH).json()["facts"]
    assert (facts["Tool"], facts["For"], facts["Tenant"]) == ("refund", "bo", "acme")
    assert len(served.call(served.app.approvals.pending())) == 2
    assert ana.post(PATH, json=YES | {"args": {"cents": 9}}).status_code == 422
    assert ana.post(PATH, json=YES | {"reason": "Fine"}).json() == {"name": "ana", "status": "approved"}
    assert ana.post(PATH, json={"decision": "reject"}).status_code == 409
    five, six = served.call(served.app.approvals.list())
    assert (five.status, six.decided_by, six.reason) == ("pending", "ana", "Fine")


def test_link_ends_at_its_time_or_when_its_name_is_revoked(served, sdk, sql):
    pause(sdk, "5")
    late, revoked = holder(served, link(served, expires=60)), holder(served, link(served, by="cy"))
    sql("UPDATE threadkeep_tokens SET expires_at = expires_at - interval '61 seconds'")
    assert revoked.get(PATH).is_success
    served.call(tokens.revoke(served.app.engine.db, "cy"))
    assert [client.post(PATH, json=YES).status_code for client in (late, revoked)] == [401, 401]


def test_link_is_for_one_who_may_decide_and_never_for_arguments_that_replaced_its_own(serve, paid):
    served = serve(paying(paid, Approval(approvers=["group:finance"], quorum=2), cents=5))
    pause(served.sdk(), "hi")
    for wrong in ({}, {"groups": ["finance"], "url": "example.com"}, {"groups": ["finance"], "expires": -1}):
        with pytest.raises(UsageError):
            link(served, **wrong)
    ana, cy = (holder(served, link(served, by=name, groups=["finance"])) for name in ("ana", "cy"))
    assert ana.post(PATH, json=YES).json()["status"] == "voted"
    assert cy.get(PATH).json()["facts"]["Approved so far by"] == "ana"
    [request] = served.call(served.app.approvals.pending())
    served.call(served.app.approvals.approve(request.id, by="di", groups=["finance"], args={"cents": 900}))
    assert (cy.post(PATH, json=YES).status_code, cy.get(PATH).json()["status"], paid) == (409, "edited", [])


def test_customers_link_shows_nothing_of_staff(serve, paid):
    served = serve(paying(paid, Approval(approvers=[USER, "ana"], quorum=2), cents=5))
    pause(served.sdk("bo", "user"), "hi")
    bo = holder(served, link(served, by="bo"))
    holder(served, link(served)).post(PATH, json=YES)
    assert "ana" not in bo.get(PATH).text
    assert bo.post(PATH, json=YES).json()["status"] == "approved"


@pytest.mark.slow
def test_page_shows_exactly_what_will_run_and_waits_for_a_click(serve, browser, paid):  # noqa: F811
    graphs = {"g": paying(paid, Approval(), cents=2**63 + 1, to="<b>Zoë</b>\u202e")}
    graphs["ask"] = workflow({"ask": AskNode("Passed?", into="ok", answer=bool)}, state=Case)
    served, page, problems = serve(graphs, prefix="/ops"), browser.new_page(), []
    page.on("pageerror", lambda error: problems.append(error))
    page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
    pause(served.sdk(), "hi")
    page.goto(url := link(served))
    shown = page.locator('[data-label="Arguments"]').inner_text()
    assert ('"cents": 9223372036854775809' in shown, '"<b>Zoë</b>\\u202e"' in shown, paid) == (True, True, [])
    page.get_by_role("button", name="Approve").click()
    page.get_by_role("heading", name="This request was approved.").wait_for()
    until(lambda: paid == [2**63 + 1])
    served.sdk().runs.wait(None, "ask", input="hi")
    page.goto(link(served))
    page.get_by_role("button", name="No", exact=True).click()
    page.get_by_role("heading", name="This request was answered.").wait_for()
    assert served.call(served.app.approvals.list())[-1].answer is False
    page.goto(url[:-1])
    page.get_by_text("This link has expired").wait_for()
    assert problems == []


@pytest.mark.slow
def test_support_desk_posts_each_tenants_link_and_pays_only_what_was_approved(tmp_path, new_database):
    done = run_as_a_user(
        ROOT / "examples/support_desk.py", folder=tmp_path, database=new_database(whole=True)
    )
    assert (done.returncode, done.stderr) == (0, "")
    acme, zeta = done.stdout.split("At zeta:")
    assert all(
        text in acme for text in ("#acme: ana", "/decide#", "sees 0", "acme refunds A-17", "on its way")
    )
    assert all(text in zeta for text in ("#zeta: zed", "/decide#", "sees 1", "cannot refund"))
    assert "refunds" not in zeta
