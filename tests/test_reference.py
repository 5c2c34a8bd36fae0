"""Holds the manual to the code: no public name, command, variable or quoted error is missing or stale."""

import ast
import pkgutil
import re
import shlex
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from docs import generate
from threadkeep.cli import commands, frame
from threadkeep.errors import needs_extra

ROOT = Path(__file__).parent.parent
SOURCE, DOCS = ROOT / "threadkeep", ROOT / "docs"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.rglob("*.md"))]


def read(path):
    return path.read_text(encoding="utf-8")


def prose(page):
    return re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)


def quoted(text):
    return re.findall(r"`([^`]+)`", text)


def section(title):
    return read(DOCS / "reference" / "settings.md").split(f"\n## {title}\n")[1].split("\n## ")[0]


@pytest.fixture(scope="module")
def generated():
    return generate.pages()


def test_the_generated_pages_are_current(generated):
    stale = [page.name for page, text in generated.items() if read(page) != text]
    assert stale == [], "Run `make docs`."


def test_every_package_that_exports_names_is_in_the_reference():
    files = [file for file in SOURCE.rglob("__init__.py") if "__all__" in read(file)]
    assert {".".join(file.parent.relative_to(ROOT).parts) for file in files} <= set(generate.MODULES)


def test_every_public_name_and_route_has_a_docstring(generated):
    for text in generated.values():
        entries = re.findall(r"^###+ (.+)\n((?:(?!#).*\n)*)", text.split("\n## Keyword options")[0], re.M)
        assert len(entries) > 40
        not_prose = r"(?s:```.*?```)|^(\||Keywords:|It takes the same).*"
        assert [name for name, body in entries if not re.sub(not_prose, "", body, flags=re.M).strip()] == []


def messages_in_the_source():
    """Each string of the source, with … for what is filled in, and the classes that are raised or defined with it."""
    for file in SOURCE.rglob("*.py"):
        for owner in ast.walk(ast.parse(read(file))):
            if isinstance(owner, ast.ClassDef) and owner.bases:
                name = owner.name
            elif isinstance(owner, ast.Call):
                name = ast.unparse(owner.func) if isinstance(owner.func, ast.Name | ast.Attribute) else ""
            else:
                continue
            yield from ((name, text) for text in strings_in(owner))


def strings_in(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            yield "".join(part.value if isinstance(part, ast.Constant) else "…" for part in node.values)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield re.sub("%[sdr]", "…", node.value)


@pytest.mark.slow
def test_each_quoted_error_is_raised_with_that_class():
    rows = re.findall(r"^\| (?:`(\w+)`|In the log) \| `(.+?)` \|", read(DOCS / "troubleshooting.md"), re.M)
    assert len(rows) > 40
    known = {*messages_in_the_source(), ("UsageError", needs_extra("It", "server"))}

    def exists(kind, message):
        pattern = ".*".join(re.escape(part.strip()) for part in message.split("…"))
        kinds = [kind] if kind else ["log.warning", "log.error"]
        return any(name in kinds and re.search(pattern, text) for name, text in known)

    assert [row for row in rows if not exists(*row)] == []


def test_the_readme_and_the_guarantees_list_the_same_promises():
    promises = re.findall(r"^(\d\. .+)\.$", read(ROOT / "README.md"), re.M)
    assert promises == re.findall(r"^## (\d\. .+)", read(DOCS / "guarantees.md"), re.M) != []


def test_nothing_says_to_install_threadkeep_from_pypi():
    files = [*PAGES, *SOURCE.rglob("*.py"), *SOURCE.rglob("*.template")]
    assert [file.name for file in files if re.search(r"pip install \W?threadkeep(?!\S* @)", read(file))] == []


def test_a_missing_extra_names_its_own_packages():
    extras = tomllib.loads(read(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    for extra in re.findall(r"^\| `(\w+)`", section("Extras"), re.M):
        named = shlex.split(needs_extra("It", extra).partition("pip install")[2])
        assert set(map(Requirement, named)) == set(map(Requirement, extras.pop(extra)))
    assert set(extras) == {"bench", "dev"}


def test_the_pages_that_the_code_names_exist():
    named = {page for file in SOURCE.rglob("*.py") for page in re.findall(r"docs/[\w/-]+\.md", read(file))}
    assert named and [page for page in named if not (ROOT / page).exists()] == []


def test_the_commands_listed_are_the_programs():
    for module in pkgutil.iter_modules(commands.__path__):
        import_module(f"{commands.__name__}.{module.name}")
    rows = re.findall(
        r"^\| (`[a-z].*?) \| ", read(DOCS / "reference" / "command-line.md").split("\n## Values")[0], re.M
    )
    described = {re.match(r"[a-z][a-z-]*( [a-z]+)?", usage)[0] for cell in rows for usage in quoted(cell)}
    assert described == set(frame._commands)


def test_the_variables_listed_are_those_that_the_code_reads():
    pattern = r"THREADKEEP_(?!DEMO_)[A-Z_]+"  # the demo's own pass only between its processes
    files = [*SOURCE.rglob("*.py"), ROOT / "hatch_build.py"]
    used = {name for file in files for name in re.findall(pattern, read(file))}
    assert set(re.findall(pattern, section("Environment variables"))) == used


def linked_from(page):
    return {(page.parent / target).resolve() for target in re.findall(r"\]\(([^)#]+)", read(page))}


def test_the_index_links_to_every_page():
    assert set(DOCS.rglob("*.md")) - linked_from(DOCS / "index.md") == {DOCS / "index.md"}


def test_the_readme_links_to_every_example():
    assert set((ROOT / "examples").glob("*.py")) <= linked_from(ROOT / "README.md")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_headings_find_them(page):
    for file, anchor in re.findall(r"\]\(([\w./-]*)#([^)]+)\)", prose(page)):
        headings = re.findall(r"^#+ (.+)", prose(page.parent / file if file else page), re.M)
        assert anchor in map(generate.anchor, headings), f"{file}#{anchor}"
