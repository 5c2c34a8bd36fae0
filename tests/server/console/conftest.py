import shutil

import pytest

from tests.server.console.agent import visit
from tests.server.serving import Served

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
# The page polls sooner, so that tests wait less for news.
HURRY = "{ const wait = setTimeout; setTimeout = (work, ms) => wait(work, ms >= 1000 && ms <= 3000 ? ms / 4 : ms); }"


@pytest.fixture
def serve(database):
    """A server under a path prefix, which every page must cope with."""
    started = []

    def start(graphs, **options):
        started.append(Served(graphs, database, prefix="/ops/agents", **options))
        return started[-1]

    yield start
    for served in started:
        served.stop()


@pytest.fixture(scope="module")
def browser():
    """One for each module: while Playwright runs, its event loop keeps async tests from running."""
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        pytest.importorskip("playwright.sync_api").expect.set_options(timeout=20_000)
        yield playwright.chromium.launch(executable_path=path, args=FLAGS)


@pytest.fixture
def tab(browser, serve):
    """`tab(served, name)` signs in. A script error, a breach of the policy or a request elsewhere fails."""
    contexts, problems = [], []

    def open_(served, name="ana", role="admin", at="inbox", tenant=None, groups=(), **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.add_init_script(HURRY)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security" in line.text and problems.append(line.text))
        page.on("request", lambda sent: sent.url.startswith(served.url) or problems.append(sent.url))
        page.goto(served.url + "/")
        page.get_by_label("Your token").fill(served.token(name, role, tenant=tenant, groups=groups))
        page.get_by_role("button", name="Sign in").click()
        page.locator("main h1").wait_for()
        if at != "inbox" or role != "approver":  # an approver starts there
            visit(page, at)
        return page

    yield open_
    for context in contexts:
        context.close()
    assert problems == []
