import pytest

from tests.server.console.agent import ACCOUNT, ask, button, payer
from threadkeep.cli.demo import samples

expect = pytest.importorskip("playwright.sync_api").expect
pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"


def test_edit_outlives_updates_and_is_what_runs_and_late_click_is_told_who_decided(serve, tab):
    served = serve(payer(paid := []))
    request = ask(served, "Bo")
    page, late = tab(served, "ana", "approver"), tab(served, "cy", "approver")
    expect(button(late, "Reject")).to_be_enabled()
    stale = late.request.get(f"{served.url}/console/requests/{request.id}").text()
    late.route("**/console/requests/*", lambda route: route.fulfill(body=stale))  # it hears no more news
    late.route("**/reject", lambda route: (late.unroute("**/console/requests/*"), route.continue_()))
    expect(page.locator(".args")).to_contain_text(str(ACCOUNT))
    button(page, "Edit").click()
    page.get_by_label("cents").fill("1,5")
    button(page, "Approve as edited").click()
    expect(page.locator(".field .field", has_text="cents")).to_contain_text("It takes a whole number.")

    page.get_by_label("cents").fill("125")
    fixed = page.locator(".request").first, button(page, "Next request →")
    places = [each.bounding_box() for each in fixed]
    ask(served, "Di", "other")
    expect(page.locator(".request")).to_have_count(2)
    expect(page.get_by_label("cents")).to_be_focused()
    button(page, "Approve as edited").click()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    expect(page.locator(".request").first).to_contain_text("Approved by ana")
    assert [each.bounding_box() for each in fixed] == places

    button(late, "Reject").click()
    expect(late.locator(".news")).to_contain_text("Your click changed nothing.")
    expect(late.locator(".news")).to_contain_text("Approved by ana")
    assert paid == [("Bo", 125, ACCOUNT)]


def test_markup_stays_text_and_invisible_characters_show_on_every_page(serve, tab):
    served = serve(payer([]))
    text = f"{MARKUP}\u202egpj\u200b{'x' * 3000}end "
    ask(served, text, thread_id=MARKUP + "/..", user=MARKUP)
    served.call(served.app.memory.remember(MARKUP, user=MARKUP))
    page = tab(served, viewport={"width": 375, "height": 700})

    def shows_as_text(selector):
        expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator("main :is(img, b), dialog :is(img, b)").count() == 0
        assert page.evaluate(
            "[...document.querySelectorAll('main, .detail')].every(e => e.scrollWidth <= e.clientWidth)"
        )

    page.locator(".request").click()
    shows_as_text(".args")
    assert page.locator(".args .string").text_content() == f"{MARKUP}U+202EgpjU+200B{'x' * 3000}endU+0020"
    button(page, "Approve").click()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    page.locator(".review > header a").first.click()
    shows_as_text(".scroller .message.human")
    page.locator(".message.tool summary").click()
    shows_as_text(".message.tool .inside")
    page.get_by_role("link", name="Timeline").click()
    page.locator("a.step").first.click()
    shows_as_text(".column:last-child")
    expect(page.locator(".column:last-child")).to_contain_text("Pay what is owed.")
    for key, table in (("t", "threads"), ("m", "memory"), ("c", "calls")):
        page.keyboard.type("g" + key)
        shows_as_text(f"table.{table}")
    page.keyboard.type("j\n")
    shows_as_text(".column section:last-of-type")


def test_sample_threads_can_be_settled_messaged_cancelled_forked_and_forgotten(
    serve, tab, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    served = serve(samples.graphs())
    served.call(samples.seed(served.app))
    page = tab(served)
    page.locator(".request", has_text="store credit").click()
    expect(page.locator(".news")).to_contain_text("1 of 2 approvals.Approved by sam")
    page.locator(".request", has_text="In doubt").click()
    page.get_by_label("Its result").fill('{"booking": 7}')
    page.get_by_label("Send as JSON").check()
    button(page, "It took effect").click()
    expect(page.locator(".news")).to_contain_text("The run finished.")
    assert served.call(served.app.calls.list(tool="book_courier"))[0].output == {"booking": 7}

    page.locator(".review > header a").first.click()
    page.get_by_label("Message").fill("Refund order 43")
    button(page, "Send").click()
    expect(page.locator(".standing")).to_contain_text("refund needs approval")
    expect(page.locator(".node.current text")).to_have_text("tools")
    for name, confirm, outcome in (
        ("Fork", "Fork", "No run has started"),
        ("Resume", None, "needs approval"),
    ):
        button(page, name).click()
        if confirm:
            button(page.locator("dialog"), confirm).click()
        expect(page.locator(".standing")).to_contain_text(outcome)
    button(page, "Cancel run").click()
    button(page, "Cancel the run").click()
    expect(page.locator(".status")).to_have_text("Cancelled")

    page.get_by_role("link", name="Memory").click()
    button(page.locator("tr", has_text="I prefer email"), "Revoke").click()
    expect(page.locator("dialog")).to_contain_text("Its words stay in the record of the thread")
    page.get_by_label("Erase that thread too").check()
    button(page.locator("dialog"), "Revoke").click()
    expect(page.locator("dialog")).to_have_count(0)
    assert "I prefer email" not in served.client().get("/console/calls.csv").text
    [memory] = served.call(served.app.memory.list(forgotten=True))
    assert (memory.user, memory.forgotten_by) == ("jonas", "ana")
