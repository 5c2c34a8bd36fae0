"""The rules of docs/architecture.md that keep the source easy to take over."""

import ast
import graphlib
import re
from collections import Counter, defaultdict
from pathlib import Path

import grimp

import threadkeep

ROOT = Path(threadkeep.__file__).parent
SOURCES = {str(path.relative_to(ROOT)): path.read_text("utf-8") for path in ROOT.rglob("*.py")}
PAGE = (ROOT.parent / "docs" / "architecture.md").read_text("utf-8")
_CHOICES = (ast.If, ast.IfExp, ast.For, ast.AsyncFor, ast.While, ast.ExceptHandler, ast.match_case)


def definitions(*kinds):
    for name, text in SOURCES.items():
        yield from ((name, node) for node in ast.walk(ast.parse(text)) if isinstance(node, kinds))


def branches(function):
    count = 1
    for node in ast.walk(function):
        if isinstance(node, ast.BoolOp):
            count += len(node.values) - 1
        elif isinstance(node, ast.comprehension):
            count += 1 + len(node.ifs)
        else:
            count += isinstance(node, _CHOICES)
    return count


def test_no_module_is_in_an_import_cycle():
    """Imports inside functions and under TYPE_CHECKING count too."""
    graph = grimp.build_graph("threadkeep", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(imports) > 100


def test_no_package_has_over_4500_lines():
    lines = Counter()
    for name, text in SOURCES.items():
        lines[name.partition("/")[0]] += text.count("\n")
    assert max(lines.values()) <= 4500


def test_no_function_has_over_20_branches():
    functions = definitions(ast.FunctionDef, ast.AsyncFunctionDef)
    assert [f"{name}: {node.name}" for name, node in functions if branches(node) > 20] == []


def test_each_table_is_written_by_the_one_module_that_the_page_names():
    writers = defaultdict(set)
    for name, text in SOURCES.items():
        for table in re.findall(
            r"(?:UPDATE|INSERT INTO|DELETE FROM) (?:threadkeep_|(?=checkpoint))(\w+)", text
        ):
            writers[table].add(name)
    named = {
        table: {module}
        for tables, module in re.findall(r"^\| (`.*`)[^|]* \| `(\S+\.py)` \|$", PAGE, re.MULTILINE)
        for table in re.findall(r"`(\w+)`", tables)
    }
    assert {table: named.get(table) for table in writers} == writers
    from_lists = [
        name for name, text in SOURCES.items() if re.search(r"(UPDATE|INSERT INTO|DELETE FROM) \{", text)
    ]
    assert {name.partition("/")[0] for name in from_lists} == {"maintenance", "tables", "database"}


def test_the_page_names_only_files_that_exist():
    named = set(re.findall(r"`([\w/]+/\w+\.(?:py|sql))`", PAGE))
    assert named
    assert [name for name in named if not (ROOT / name).exists() and not (ROOT.parent / name).exists()] == []


def test_migrations_are_numbered_one_after_another():
    files = sorted((ROOT / "database" / "migrations").glob("*.sql"))
    assert [int(file.name[:3]) for file in files] == list(range(1, len(files) + 1))
