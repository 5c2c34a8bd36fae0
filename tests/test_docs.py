"""Runs the Python blocks of the README and of each page in docs/, in order, in one new process for each page.

A block that cannot run here, such as one that needs a key, has `<!-- not run: the reason -->` on the line
before it. It is only compiled. One that has `<!-- file: NAME -->` there is saved under that name, and pytest
runs it if it is a test.
"""

import ast
import asyncio
import json
import os
import re
import subprocess
import sys
import textwrap
import types
from pathlib import Path

import pytest

from threadkeep.database.urls import url_of

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
SIGNATURES = "api.md"  # its blocks are not programs
QUICK = {"README.md", "quickstart.md", "concepts.md"}
FILE = re.compile(r"<!-- file: (\S+) -->\n```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
BLOCK = re.compile(
    r"(<!-- (?:not run|file): .+ -->\s*\n)?^ *```(?:python|py)\b.*\n((?:.*\n)*?) *```$", re.MULTILINE
)


def blocks(page):
    """Each block's code, compiled with the page's own line numbers, and whether to run it."""
    text = page.read_text(encoding="utf-8")
    for found in BLOCK.finditer(text):
        source = "\n" * text.count("\n", 0, found.start(2)) + textwrap.dedent(found[2])
        yield compile(source, str(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT), not found[1]


def run_as_a_user(*args, folder, database, **variables):
    """Run Python with no key, no input and a database of its own."""
    private = ("OPENAI_", "ANTHROPIC_", "THREADKEEP_", "LANGSMITH_", "LANGCHAIN_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(private)}
    env["PYTHONPATH"] = os.pathsep.join([str(ROOT), str(folder)])
    env["THREADKEEP_DATABASE_URL"] = database
    return subprocess.run(
        [sys.executable, *args],
        cwd=folder,
        env=env | variables,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=100,
    )


def save_files(page, folder):
    for name, code in FILE.findall(page.read_text(encoding="utf-8")):
        (folder / name).write_text(code, encoding="utf-8")


def run_page(page, folder, database):
    save_files(page, folder)
    return run_as_a_user("-m", "tests.test_docs", page, folder=folder, database=database)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, id=page.name, marks=[] if page.name in QUICK else [pytest.mark.slow])
        for page in PAGES
        if page.name != SIGNATURES
    ],
)
def test_page_runs(page, tmp_path, new_database):
    if any([runs for _, runs in blocks(page)]):  # noqa: C419 (every block must compile)
        done = run_page(page, tmp_path, url_of(new_database(whole=True)))
        assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "<!-- file: test_" in page.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_a_pages_own_tests_pass(page, tmp_path):
    save_files(page, tmp_path)
    done = run_as_a_user("-m", "pytest", folder=tmp_path, database=str(tmp_path / "unused"))
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.slow
def test_the_quickstarts_crash_pays_once(tmp_path, new_database):
    save_files(ROOT / "docs" / "quickstart.md", tmp_path)
    settings = {
        "folder": tmp_path,
        "database": url_of(new_database(whole=True)),
        "THREADKEEP_APP": "agent:app",
    }

    def threadkeep(*args, **variables):
        return run_as_a_user("-m", "threadkeep", "--json", *args, **settings, **variables)

    threadkeep("run", "Refund order 42", "--thread", "first")
    [request] = json.loads(threadkeep("approvals").stdout)
    threadkeep("approve", request["id"])
    assert threadkeep("resume", "first", CRASH="1").returncode == 1
    [receipt] = (tmp_path / "bank").iterdir()
    assert json.loads(threadkeep("resume", "first").stdout)["status"] == "succeeded"
    assert list((tmp_path / "bank").iterdir()) == [receipt]
    assert receipt.read_text() == "Refunded 24900 cents\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?![a-z]+:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wrong_block_fails_at_its_line(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "```python\nx = 1\n```\n<!-- not run: needs a key -->\n```python\nx = 2\n```\n```python\nassert x == 2\n```\n"
    )
    done = run_page(page, tmp_path, "")
    assert done.returncode == 1
    assert 'page.md", line 9' in done.stderr


def _stay_on_this_machine(event, args):
    if event == "socket.getaddrinfo" and args[0] not in (None, "localhost", "127.0.0.1", "::1", b"localhost"):
        raise RuntimeError(f"A page's code may not use the network; it looked up {args[0]!r}.")


if __name__ == "__main__":
    sys.addaudithook(_stay_on_this_machine)
    this_module, script = sys.modules["__main__"], types.ModuleType("__main__")
    sys.modules["__main__"] = script
    with asyncio.Runner() as runner:
        for code, runs in blocks(Path(sys.argv.pop())):
            if runs and (awaiting := eval(code, vars(script))):
                runner.run(awaiting)
