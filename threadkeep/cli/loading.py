"""Imports the App that `--app` names."""

import os
import sys
import traceback
from collections.abc import Mapping
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from threadkeep.app.app import App, AsyncApp
from threadkeep.cli import langgraph_json
from threadkeep.errors import UsageError


def load_app(target: str) -> App | AsyncApp:
    """`target` is "module:name" or "path/file.py:name", or a langgraph.json. The name is "app" if left out.

    A lone graph is given its variable's name.
    """
    if file := _json_file(target):
        return langgraph_json.load(file, _imported)
    where, _, name = (part.strip() for part in target.partition(":"))
    module, name = _imported(where), name or "app"
    found: object = getattr(module, name, None)
    if isinstance(found, App | AsyncApp):
        return found
    if _is_graph(found):
        return App({name: found})
    if isinstance(found, Mapping) and found and all(map(_is_graph, found.values())):
        return App(found)
    fitting = [key for key, value in vars(module).items() if isinstance(value, App | AsyncApp)]
    fitting = fitting or [key for key, value in vars(module).items() if _is_graph(value)]
    problem = f"is a {type(found).__name__}" if hasattr(module, name) else "does not exist"
    hint = f" Try --app {where}:{fitting[0]}." if fitting else ""
    raise UsageError(f"{where}:{name} {problem}. --app names an App, a graph or a dict of graphs.{hint}")


def load_origins(target: str) -> list[str]:
    """The origins that `target` allows, if it is a langgraph.json."""
    return langgraph_json.origins(file) if (file := _json_file(target)) else []


def load_auth(target: str) -> Any:
    """The `Auth` that `target` names, if it is a langgraph.json that has one."""
    return langgraph_json.auth(file, _imported) if (file := _json_file(target)) else None


def _json_file(target: str) -> Path | None:
    return Path(target.strip()).expanduser() if target.strip().endswith(".json") else None


def _is_graph(value: object) -> bool:
    return not isinstance(value, type | ModuleType) and hasattr(value, "channels") and hasattr(value, "nodes")


def _imported(where: str) -> ModuleType:
    folder, name = Path.cwd(), where
    if where.endswith(".py") or os.sep in where:
        path = Path(where if where.endswith(".py") else f"{where}.py").expanduser().absolute()
        if not path.is_file():
            raise UsageError(f"--app names the file {path}, which does not exist.")
        # A module has one name however it is given, because stored state refers to its classes by that name.
        folder, name = path.parent, path.stem
        while (folder / "__init__.py").exists():
            folder, name = folder.parent, f"{folder.name}.{name}"
    if not all(name.split(".")):
        raise UsageError(f"--app is MODULE:NAME, such as agent:app; got {where!r}.")
    if str(folder) not in sys.path:
        sys.path.insert(0, str(folder))
    try:
        with redirect_stdout(sys.stderr):
            return import_module(name)
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise UsageError(
                f"--app names the module {name!r}, which is not in {folder} or installed."
            ) from None
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.name == "<module>" and Path(f.filename).is_relative_to(folder)]
        place = f" at {own[-1].filename}, line {own[-1].lineno}" if own else ""
        raise UsageError(f"Importing {name} failed{place}. {type(error).__name__}: {error}") from error
