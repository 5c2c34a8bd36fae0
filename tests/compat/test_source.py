"""What the source may take from other packages: only declared ones, and their private names only in `_compat`."""

import ast
import re
import sys
import tomllib
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
# Python's own, or in pydantic's API reference.
DOCUMENTED = {"_replace", "_asdict", "_fields", "_exit", "__private_attributes__"} | {
    f"__pydantic_{name}__" for name in ("extra", "fields", "fields_set", "private", "serializer")
}
# These have no underscore, but LangGraph and LangChain do not document them.
UNDOCUMENTED = {"afunc", "flat_writers", "subgraph_counter", "call_counter", "interrupt_counter"}
UNDOCUMENTED_MODULES = re.compile(
    r"langgraph\.(checkpoint\.base\.id\b|\w+\.postgres\.base\b|(pregel|channels)\.[a-z])"
    r"|langchain_core\.\w+\.(base|config|tool)\b|genai_prices\.\w+\."
)
# What a config holds under these keys is private too.
OPAQUE = ("CONFIG_KEY_READ", "CONFIG_KEY_SCRATCHPAD")
KEYS = re.compile(
    r"__(pregel\w*|(interrupt|error|resume|root|overwrite|previous)__|arg1)|(branch|join):\S*|afunc"
)


@cache
def modules():
    return {path: list(ast.walk(ast.parse(path.read_text()))) for path in (ROOT / "threadkeep").rglob("*.py")}


def imports(nodes):
    """Each name that is imported from another package, in full."""
    for node in nodes:
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names = [arg.value for arg in node.args if isinstance(arg, ast.Constant)]
        else:
            continue
        yield from (n for n in names if n.partition(".")[0] not in {*sys.stdlib_module_names, "threadkeep"})


def defined(nodes):
    """The attributes that a module gives its own classes."""
    for node in nodes:
        if (
            isinstance(node, ast.Attribute)
            and isinstance(node.ctx, ast.Store)
            and ast.unparse(node.value) == "self"
        ):
            yield node.attr
        elif isinstance(node, ast.ClassDef):
            for part in node.body:
                if isinstance(part, ast.AnnAssign | ast.Assign):
                    yield from map(ast.unparse, getattr(part, "targets", None) or [part.target])
                elif isinstance(part, ast.FunctionDef | ast.AsyncFunctionDef):
                    yield part.name


def private_uses(nodes, ours):
    for name in imports(nodes):
        if "._" in name or UNDOCUMENTED_MODULES.match(name):
            yield name
    for node in nodes:
        name = None
        if isinstance(node, ast.Attribute):
            name = node.attr
            inside = isinstance(node.value, ast.Subscript) and ast.unparse(node.value.slice) in OPAQUE
            # We have a `_run` too, but on another object it is a LangChain tool's.
            if inside or (name == "_run" and ast.unparse(node.value) != "self"):
                yield ast.unparse(node)
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("getattr", "hasattr", "setattr"):
            name = getattr(node.args[1], "value", None)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str) and KEYS.fullmatch(node.value):
            yield node.value
        if isinstance(name, str) and name not in DOCUMENTED:
            is_private = re.match(r"_[^_]|__pydantic", name) and name not in ours
            if is_private or name in UNDOCUMENTED:
                yield name


@pytest.mark.slow
def test_private_names_are_used_only_in_compat():
    outside = {path: nodes for path, nodes in modules().items() if path.parent.name != "_compat"}
    ours = {name for nodes in outside.values() for name in defined(nodes)}
    found = {
        str(path.relative_to(ROOT)): sorted(private_uses(nodes, ours)) for path, nodes in outside.items()
    }
    assert {path: names for path, names in found.items() if names} == {}


@pytest.mark.parametrize(
    "code",
    [
        "from langgraph.pregel._algo import apply_writes",
        "from langgraph.channels.binop import _get_overwrite",
        "import langgraph.checkpoint.base.id",
        "from langchain_core.tools.base import TOOL_MESSAGE_BLOCK_TYPES",
        "graph._migrate_checkpoint(checkpoint)",
        "self._cursor()",
        "getattr(cls, '__pydantic_decorators__')",
        "node.flat_writers",
        "tool._run()",
        "conf[CONFIG_KEY_READ].args",
        "config['__pregel_read']",
    ],
)
def test_each_kind_of_private_use_is_noticed(code):
    assert list(private_uses(list(ast.walk(ast.parse(code))), {"_run"}))


@cache
def declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    lists = (
        project["tool"]["hatch"]["metadata"]["hooks"]["custom"] | project["project"]["optional-dependencies"]
    )
    return {
        name: list(map(Requirement, lines)) for name, lines in lists.items() if name not in ("dev", "bench")
    }


@cache
def provided(requirement):
    """The modules that a distribution installs, where several can share one top-level package."""
    files = (str(file) for file in distribution(requirement).files if file.suffix == ".py")
    return {file.removesuffix(".py").removesuffix("/__init__").replace("/", ".") for file in files}


def extras_of(path):
    """The extras that a module may count on."""
    needs = {
        "server/": "server",
        "cli/langgraph_json": "server",
        "a2a": "a2a",
        "server/agents": "a2a",
        "mcp/": "mcp",
    }
    needs |= {"nodes/middleware": "langchain", "testing/plugin": "testing"}
    needs |= {"database/sqlalchemy": "sqlalchemy", "cli/prometheus": "prometheus"}
    return [extra for part, extra in needs.items() if part in path.relative_to(ROOT).as_posix()]


def test_every_imported_package_is_declared():
    missing = []
    for path, nodes in modules().items():
        allowed = [one.name for name in ("dependencies", *extras_of(path)) for one in declared()[name]]
        for name in imports(nodes):
            if not any({name, name.rpartition(".")[0]} & provided(one) for one in allowed):
                missing.append(f"{path.relative_to(ROOT)}: {name}")
    assert missing == []


def test_every_declared_package_is_bounded_and_pinned_within_its_bounds():
    lines = (ROOT / "constraints.txt").read_text().splitlines()
    pins = dict(line.partition(" ")[0].split("==") for line in lines)
    for requirement in (one for listed in declared().values() for one in listed):
        assert {bound.operator for bound in requirement.specifier} - {"!="} == {">=", "<"}, requirement
        assert pins[canonicalize_name(requirement.name)] in requirement.specifier, requirement
