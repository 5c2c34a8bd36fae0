"""Makes an App of the graphs that a `langgraph.json` names."""

import inspect
import json
import logging
import os
import sys
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from threadkeep.app.app import App
from threadkeep.engine.factories import Factory
from threadkeep.errors import UsageError

log = logging.getLogger("threadkeep")

MAX_BYTES = 1024 * 1024
# These change how LangGraph's own server behaves. The remaining keys say how to build its image.
_UNUSED = ("checkpointer", "ui", "webhooks", "encryption")


def load(path: Path, imported: Callable[[str], ModuleType]) -> App:
    """Paths in the file count from its folder. A variable that is set already wins over its `env`."""
    config, folder = _read(path), path.absolute().parent
    graphs, dependencies = config.get("graphs"), config.get("dependencies") or []
    if not graphs or not isinstance(graphs, dict):
        raise UsageError(f'{path} needs "graphs", such as {{"graphs": {{"agent": "./agent.py:graph"}}}}.')
    if not isinstance(dependencies, list) or not all(isinstance(item, str) for item in dependencies):
        raise UsageError(f'In {path}, "dependencies" is a list of texts, such as ["."].')
    if unused := [key for key in _UNUSED if config.get(key)]:
        log.warning("Threadkeep does not use these keys of %s: %s.", path, ", ".join(unused))
    _set_environment(path, config.get("env") or {})
    for item in (".", *(item for item in dependencies if item.strip().startswith("."))):
        for place in (found := _under(folder, item), found / "src"):
            if place.is_dir() and str(place) not in sys.path:
                sys.path.insert(0, str(place))
    made = {name: _graph(path, name, entry, imported) for name, entry in graphs.items()}
    return App(made, embedder=_store_index(path, config.get("store") or {}, imported))


def origins(path: Path) -> list[str]:
    """Those in `http.cors.allow_origins`. The rest of `http` is not applied, and nor is a wildcard."""
    http = _read(path).get("http") or {}
    cors = (http.get("cors") or {}) if isinstance(http, dict) else None
    named = (cors.get("allow_origins") or []) if isinstance(cors, dict) else None
    if not isinstance(cors, dict) or not isinstance(named, list):
        raise UsageError(
            f'In {path}, write "http" as {{"cors": {{"allow_origins": ["http://localhost:3000"]}}}}.'
        )
    unused = [f"http.{key}" for key in http if key != "cors"]
    unused += [f"http.cors.{key}" for key in cors if key != "allow_origins"]
    if unused:
        log.warning("Threadkeep does not use these keys of %s: %s.", path, ", ".join(unused))
    if "*" in named:
        log.warning('The origin "*" in %s allows nothing. Name each origin in full.', path)
    return [origin for origin in named if origin != "*"]


def auth(path: Path, imported: Callable[[str], ModuleType]) -> Any:
    """The `Auth` that `auth.path` names, or `None`. Call it after `load`, which sets the environment."""
    from langgraph_sdk import Auth

    if not (given := _read(path).get("auth")):
        return None
    # Leaving out the others lets nobody in: they are for LangGraph's API page, its Studio and its cache.
    if not isinstance(given, dict) or given.keys() - {"path", "openapi", "disable_studio_auth", "cache"}:
        raise UsageError(f'In {path}, write "auth" as {{"path": "./auth.py:auth"}}.')
    if not isinstance(found := _named(path, "auth.path", given.get("path"), imported), Auth):
        raise UsageError(f"In {path}, {given['path']} is not a langgraph_sdk.Auth.")
    return found


def _read(path: Path) -> dict[str, Any]:
    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value and found[key] != value:
                raise ValueError(f"the key {key!r} is given twice")
        return found

    try:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it has over {MAX_BYTES:,} bytes")
        config = json.loads(path.read_bytes(), object_pairs_hook=unique)
    except (OSError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} cannot be read as JSON: {error}.") from None
    if not isinstance(config, dict):
        raise UsageError(f'{path} must hold one JSON object, with the key "graphs".')
    return config


def _under(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / written.strip().replace("\\", "/")))


def _set_environment(path: Path, env: Any) -> None:
    if isinstance(env, str):
        from dotenv import dotenv_values

        # The file is seldom checked in: a deployment sets the variables itself.
        if not (file := _under(path.absolute().parent, env)).is_file():
            return log.warning("%s names the file %s, which does not exist.", path, env)
        try:
            env = dotenv_values(file, encoding="utf-8-sig")
        except UnicodeError:
            raise UsageError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    if not isinstance(env, dict):
        raise UsageError(f'In {path}, "env" is the name of a file, or an object of variables.')
    for name, value in env.items():
        try:
            if value is not None:
                os.environ.setdefault(name, value if isinstance(value, str) else json.dumps(value))
        except (ValueError, OSError) as error:
            raise UsageError(
                f"The variable {name!a} of {path} cannot be set ({type(error).__name__}). Check its name, and that "
                "the locale is UTF-8."
            ) from None


def _store_index(path: Path, store: Any, imported: Callable[[str], ModuleType]) -> dict[str, Any] | None:
    index = store.get("index") or {} if isinstance(store, dict) else None
    if not isinstance(index, dict) or (index and not isinstance(index.get("embed"), str)):
        raise UsageError(
            f'In {path}, write "store" as {{"index": {{"embed": "openai:text-embedding-3-small"}}}}, or give '
            '"./file.py:function" as its "embed".'
        )
    if unused := [f"store.{key}" for key in store if key != "index"]:
        log.warning("Threadkeep does not use these keys of %s: %s.", path, ", ".join(unused))
    if index and index["embed"].rpartition(":")[0].endswith(".py"):
        return index | {"embed": _named(path, "store.index.embed", index["embed"], imported)}
    return index or None


def _named(path: Path, what: str, target: Any, imported: Callable[[str], ModuleType]) -> Any:
    """The value that "./file.py:variable" or "module:variable" names, or `None`."""
    where, _, variable = (part.strip() for part in str(target).rpartition(":"))
    if not isinstance(target, str) or not where or not variable.isidentifier():
        raise UsageError(f'In {path}, write {what} as "./file.py:variable"; it is {target!r:.80}.')
    is_file = where.endswith(".py") or "/" in where
    return getattr(imported(str(_under(path.absolute().parent, where)) if is_file else where), variable, None)


def _graph(path: Path, name: str, entry: Any, imported: Callable[[str], ModuleType]) -> Any:
    from threadkeep.state.rules import lenient_by_default

    target = entry.get("path") if isinstance(entry, dict) else entry
    found = _named(path, f"the graph {name!r}", target, imported)
    if inspect.isfunction(found):
        return Factory(name, found, lenient_by_default)
    if not hasattr(found, "channels"):
        raise UsageError(f"In {path}, {target} is not a graph, or a function that returns one.")
    return lenient_by_default(found)
