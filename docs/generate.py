"""Writes the two reference pages that come from the source: `make docs`. griffe reads the signatures and docstrings."""

import re
from collections.abc import Iterator
from enum import Enum
from importlib import import_module
from pathlib import Path

import griffe

from threadkeep import App
from threadkeep.server import create_app
from threadkeep.server.reference import inputs

DOCS = Path(__file__).parent
NOTICE = "<!-- Written by `make docs`. Change the source, not this page. -->"
WIDTH = 100

# The public modules. Where no names are given, all that the module exports is public.
MODULES = {
    "threadkeep": "",
    "threadkeep.graphs": "",
    "threadkeep.nodes": "",
    "threadkeep.nodes.middleware": "ThreadkeepMiddleware",
    "threadkeep.state": "",
    "threadkeep.models": "",
    "threadkeep.memory": "",
    "threadkeep.testing": "",
    "threadkeep.server": "",
    "threadkeep.checkpointers": "",
    "threadkeep.tools.mcp": "",
    "threadkeep.tools.langchain": "current_call",
    "threadkeep.telemetry": "log_ids",
    "threadkeep.database.codec": "Cipher",
    "threadkeep.database.embedded": "",
    "threadkeep.types": "",
}

# The methods that are meant for users. The other methods of these classes are Threadkeep's own business.
METHODS = {
    "CrashReport": "check",
    "EmbeddedServer": "start stop",
    "MCPTools": "call close",
    "Model": "reply price_of context_window",
    "Prompt": "append_only",
    "Replay": "check",
    "ScriptedModel": "check",
    "Tool": "acall reconcile compensate updates",
}

# Fields of public classes that only Threadkeep reads. Subclasses inherit an entry.
INTERNAL = {
    "Approval": "seconds asks_code",
    "Call": "read_state",
    "CallRecord": "place keyed on_message unknown reported notice_due process version awaited is_open is_unfinished "
    "is_news is_wait business_key",
    "Delegation": "failure_is_a_result",
    "Principal": "is_customer is_scoped scope user answers settings standing",
    "Prompt": "forms",
    "Request": "task position token varies",
    "Tool": "signature reconciler updater only_runs_a_graph is_harmless",
}


def public_names(module: str) -> list[str]:
    found = import_module(module)
    names = MODULES[module].split() or getattr(found, "__all__", None) or dir(found)
    return sorted((name for name in names if name[0].isalpha()), key=str.lower)


def app_methods() -> Iterator[tuple[str, str]]:
    """Each method of an App and of its namespaces, as it is called, and the path of the async code behind it."""
    app = App({})
    parts = {f"app.{name}": part for name, part in vars(app).items() if not name.startswith("_")}
    for owner, part in {"app": app, **dict(sorted(parts.items()))}.items():
        home = type(part._inner)
        for name in dir(part):
            if not name.startswith("_") and callable(getattr(part, name)):
                yield f"{owner}.{name}", f"{home.__module__}.{home.__name__}.{name}"


def table(heads: list[str], rows: list[list[str]]) -> str:
    """A Markdown table, without the columns that are empty in every row."""
    kept = [at for at in range(len(heads)) if any(row[at] for row in rows)]
    cells = [[" ".join(row[at].replace("|", "\\|").split()) for at in kept] for row in [heads, *rows]]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|" + "---|" * len(kept), *lines[1:]]) if rows else ""


def code(value: object) -> str:
    return f"`{value}`" if value else ""


def about(thing: griffe.Object) -> str:
    """The docstring, with any `Args:` as a table."""
    sections = thing.docstring.parse("google", warnings=False) if thing.docstring else []
    return "\n\n".join(
        section.value
        if isinstance(section.value, str)
        else table(["Argument", "Meaning"], [[code(each.name), each.description] for each in section.value])
        for section in sections
    )


def signature(name: str, parameters: griffe.Parameters, returns: object = None) -> str:
    kinds, parts = griffe.ParameterKind, []
    for each in parameters:
        if each.name == "self" or each.name.startswith("_"):
            continue
        if each.kind is kinds.keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        stars = {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind, "")
        hint = f": {each.annotation}" if each.annotation else ""
        default = f" = {each.default}" if each.default is not None and not stars else ""
        parts.append(f"{stars}{each.name}{hint}{default}")
    end = f" -> {returns}".replace("builtins.", "") if returns else ""
    text = f"{name}({', '.join(parts)}){end}"
    if len(text) > WIDTH:
        text = f"{name}(\n" + "".join(f"    {part},\n" for part in parts) + f"){end}"
    return f"```python\n{text}\n```"


class Api:
    """The page of Python names."""

    def __init__(self) -> None:
        self.package = griffe.load("threadkeep", search_paths=[DOCS.parent], allow_inspection=False)
        self.options: dict[str, griffe.Class] = {}

    def find(self, path: str) -> griffe.Object:
        found = self.package[path.removeprefix("threadkeep.")]
        if found.is_module:  # a function that hides the module it is in, as `graphs.agent` does
            found = found[found.name]
        return found.final_target if found.is_alias else found

    def page(self) -> str:
        sections = {"App methods": self.methods()}
        shown = set()
        for module in MODULES:
            things = {name: self.find(f"{module}.{name}") for name in public_names(module)}
            new = {name: thing for name, thing in things.items() if thing.path not in shown}
            shown |= {thing.path for thing in new.values()}
            sections[code(module)] = [part for name, thing in new.items() for part in self.entry(name, thing)]
        sections["Keyword options"] = [
            part
            for name, options in sorted(self.options.items())
            for part in (f"### `{name}`", about(options), self.fields(options, "Option"))
        ]
        contents = "\n".join(f"- [{title}](#{anchor(title)})" for title in sections)
        body = [part for title, parts in sections.items() for part in (f"## {title}", *parts)]
        return document(
            "Python API", "Every public name, by the module that you import it from.", contents, *body
        )

    def methods(self) -> list[str]:
        parts = [
            "[`App`](#app) and [`AsyncApp`](#asyncapp) have the same methods. On an `AsyncApp`, await them, "
            "and use `async for` and `async with`. An `App` returns an `Iterator` where an `AsyncIterator` is shown."
        ]
        for name, path in app_methods():
            parts += self.entry(name, self.find(path))
        return parts

    def entry(self, name: str, thing: griffe.Object, level: str = "###") -> list[str]:
        heading = f"{level} `{name}`"
        if isinstance(thing, griffe.Function):
            called = signature(name, thing.parameters, thing.returns)
            return [heading, called, about(thing), self.link_to_options(thing.parameters)]
        if not isinstance(thing, griffe.Class):
            definition = f"{name} = {thing.value}"
            return [
                heading,
                f"```python\n{definition}\n```" if len(definition) <= WIDTH else "",
                about(thing),
            ]
        parts = [heading, *self.constructor(name, thing)]
        for method in METHODS.get(name, "").split():
            parts += self.entry(f"{name}.{method}", thing[method], "####")
        return parts

    def constructor(self, name: str, thing: griffe.Class) -> list[str]:
        """Errors show their base, records their fields, and other classes the arguments that make them."""
        real = getattr(import_module(thing.module.path), thing.name)
        if issubclass(real, BaseException):
            bases = ", ".join(base.__name__ for base in real.__bases__)
            return [f"```python\nclass {name}({bases})\n```", about(thing)]
        if issubclass(real, Enum):
            return [about(thing), ", ".join(code(member.value) for member in real)]
        if (
            hasattr(real, "__dataclass_fields__")
            or hasattr(real, "model_fields")
            or issubclass(real, dict | tuple)
        ):
            return [about(thing), self.fields(thing, "Field")]
        if "__init__" not in thing.all_members or name in public_names("threadkeep.types"):
            return [about(thing)]
        return [signature(name, thing.parameters), about(thing), self.link_to_options(thing.parameters)]

    def fields(self, thing: griffe.Class, head: str) -> str:
        rows = {
            name: [code(name), code(plain(field.annotation)), code(default_of(field)), about(field)]
            for owner in [*reversed(thing.mro()), thing]
            for name, field in owner.members.items()
            if field.is_attribute and field.annotation and not name.startswith("_")
            if name not in INTERNAL.get(owner.name, "").split()
        }
        return table([head, "Type", "Default", "Meaning"], list(rows.values()))

    def link_to_options(self, parameters: griffe.Parameters) -> str:
        for each in parameters:
            if str(each.annotation).startswith("Unpack["):
                options = self.find(each.annotation.slice.canonical_path)
                self.options[options.name] = options
                return f"Keywords: [`{options.name}`](#{anchor(options.name)})."
        return ""


def plain(hint: griffe.Expr | str) -> str:
    """A type without its metadata and private aliases."""
    if isinstance(hint, griffe.ExprSubscript) and str(hint.left) == "Annotated":
        hint = hint.slice.elements[0]
    return str(hint).replace("_Name", "str")


def default_of(field: griffe.Attribute) -> str:
    value = str(field.value or "")
    if not re.match(r"[fF]ield\(", value):
        return value
    given = {each.name: each.value for each in field.value.arguments if isinstance(each, griffe.ExprKeyword)}
    return f"{given['default_factory']}()" if "default_factory" in given else str(given.get("default", ""))


def http_page() -> str:
    spec = create_app(App({})).openapi()
    sections: dict[str, list[str]] = {}
    first_with: dict[str, str] = {}
    for path, operations in spec["paths"].items():
        for method, operation in operations.items():
            rows = [
                [code(name), place, kind, default if default == "required" else code(default)]
                for name, place, kind, default in inputs(operation, spec["components"]["schemas"])
                if place != "path"
            ]
            route, fields = code(f"{method.upper()} {path}"), table(["Name", "In", "Type", "Default"], rows)
            first = first_with.setdefault(fields, route)
            repeated = first != route and len(rows) > 3
            sections.setdefault(operation.get("tags", ["Console"])[0], []).extend(
                [
                    f"### {route}",
                    operation.get("description", ""),
                    f"It takes the same as [{first}](#{anchor(first)})." if repeated else fields,
                ]
            )
    sections.pop("Console", None)  # those routes serve the console's page alone, and may change
    return document(
        "HTTP API",
        "Each route of [the server](server.md), with its query parameters, headers and JSON body. A running server has "
        "the same at `/docs` and `/openapi.json`. Send a token as `x-api-key` or `Authorization: Bearer`.",
        "Threads, runs, assistants and the store answer in the shapes of `langgraph_sdk.schema`. Approvals, calls and "
        "memory answer staff with the fields of [`Request`](api.md#request), [`CallRecord`](api.md#callrecord) and "
        '[`Memory`](api.md#memory). An error is `{"error": kind, "detail": what to do}`.',
        "\n".join(f"- [{title}](#{anchor(title)})" for title in sections),
        *(part for title, parts in sections.items() for part in (f"## {title}", *parts)),
    )


def anchor(heading: str) -> str:
    return re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")


def document(title: str, *parts: str) -> str:
    return "\n\n".join(filter(None, [NOTICE, f"# {title}", *parts])) + "\n"


def pages() -> dict[Path, str]:
    return {DOCS / "reference" / "api.md": Api().page(), DOCS / "reference" / "http.md": http_page()}


if __name__ == "__main__":
    for file, text in pages().items():
        file.write_text(text, encoding="utf-8")
