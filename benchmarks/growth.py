"""Times every public method, command and route in a small world and in one ten times as large."""

import argparse
import gc
import io
import os
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from functools import partial
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from pkgutil import iter_modules
from statistics import median
from typing import Any
from unittest.mock import patch

from fastapi.routing import iter_route_contexts

from benchmarks.growth_entries import ENTRIES, LEFT_OUT, Entry
from benchmarks.growth_world import World
from benchmarks.measure import Bench, Samples, require
from threadkeep import App, cli
from threadkeep.app.blocking import Facade
from threadkeep.database.embedded import EmbeddedServer
from threadkeep.server import create_app

TIMES = 10
# How many times slower each job may be in the large world. Less than `NOISE_MS` more is never flagged.
ALLOWED = {"constant": 2, "linear": 1.5 * TIMES}
NOISE_MS = 1
# An entry is repeated until it has taken this long, with what is made for it.
REPEATS, SECONDS = 7, 0.3
HEADER = "| Entry | Job | Small, ms | Large, ms | Ratio | Grows too fast |\n|---|---|--:|--:|--:|---|"
_PLACE = re.compile(r"{(\w+)}")


def surface() -> set[str]:
    """Every public method, command and route, as the code has them."""
    app = App({})
    parts = {"app": app} | {f"app.{n}": part for n, part in vars(app).items() if isinstance(part, Facade)}
    for module in iter_modules(cli.commands.__path__):
        import_module(f"{cli.commands.__name__}.{module.name}")
    return {
        *(f"{owner}.{name}" for owner, part in parts.items() for name in dir(type(part)) if name[0] != "_"),
        *(f"threadkeep {name}" for name in cli.frame._commands),
        *(
            f"{verb} {_PLACE.sub('{}', route.path)}"
            for route in iter_route_contexts(create_app(app).routes)
            for verb in route.methods - {"HEAD"}
        ),
    }


def missing() -> list[str]:
    return sorted(surface() - {_PLACE.sub("{}", entry.subject) for entry in ENTRIES} - LEFT_OUT.keys())


def _filled(world: World, value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _filled(world, item) for key, item in value.items()}
    if not isinstance(value, str):
        return value
    if whole := _PLACE.fullmatch(value):
        return getattr(world, whole[1])
    return _PLACE.sub(lambda found: str(getattr(world, found[1])), value)


def _method(call: Callable[[], object]) -> None:
    if isinstance(result := call(), Iterator):
        list(result)
    elif isinstance(result, list):
        require(not any(getattr(one, "problem", None) for one in result), f"{call} gave {result!r:.300}.")


def _command(world: World, words: list[str]) -> None:
    variables = {"THREADKEEP_APP": f"{World.__module__}:GRAPHS", "THREADKEEP_DATABASE_URL": world.url}
    with patch.dict(os.environ, variables), redirect_stdout(out := io.StringIO()), redirect_stderr(out):
        try:
            cli.main(words)
        except SystemExit as ended:
            require(not ended.code, f"threadkeep {words[0]} said: {out.getvalue()[-500:]}")


def _route(world: World, user: str, verb: str, url: str, body: Any) -> None:
    response = world.clients[user].request(verb, url, json=body, headers={"A2A-Version": "1.0"})
    failed = re.search(rb'^event: error|^{"(__error__|error)"', response.content[:100_000], re.MULTILINE)
    require(response.is_success and not failed, f"{verb} {url} said: {response.text:.500}")


def prepared(world: World, entry: Entry) -> Callable[[], None]:
    """Make what the entry needs, and return the work to time."""
    if entry.kind == "route":
        require(world.clients, "The server did not start.")
    name, args = _filled(world, entry.name), [_filled(world, arg) for arg in entry.args]
    options = _filled(world, entry.options)
    if entry.kind == "command":
        return partial(_command, world, [*name.split(), *map(str, args)])
    if entry.kind == "route":
        verb, path = name.split()
        body = None if verb == "GET" else options
        return partial(_route, world, entry.user, verb, "?".join([path, *args]), body)
    work = partial(entry.work, world) if entry.work else attrgetter(name)(world.app)
    return partial(_method, partial(work, *args, **options))


def measure(worlds: Sequence[World], entry: Entry, repeats: int) -> list[float]:
    """The median in each world. The first round only warms up, unless it was a long one of a linear job."""
    samples, end = [Samples() for _ in worlds], time.monotonic() + SECONDS
    for repeat in range(repeats):
        for world, taken in zip(worlds, samples, strict=True):
            work = prepared(world, entry)
            with taken.timing():
                work()
            world.settle()
        if time.monotonic() > end and (repeat or (entry.job == "linear" and time.monotonic() > end + 1)):
            break
    return [median(taken.values[1:] or taken.values) for taken in samples]


def too_fast(entry: Entry, small: float, large: float) -> bool:
    return large > ALLOWED[entry.job] * small + NOISE_MS


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.growth", description=__doc__)
    add = parser.add_argument
    add("only", nargs="*", help="time only the entries that hold one of these texts")
    add("--turns", type=int, default=2000, help="the length of the large world's long thread, at least 200")
    add("--smoke", action="store_true", help="only show that each entry works, in one tiny world")
    add("--database", help="a Postgres URL, where schemas are made and dropped; by default an embedded one")
    add("--out", type=Path, default=Path(__file__).with_name("results"), help="the folder for growth.md")
    args = parser.parse_args(argv)
    if untimed := missing():
        parser.error(f"Give each of these an entry, or a reason in LEFT_OUT: {', '.join(untimed)}.")
    entries = [entry for entry in ENTRIES if any(text in str(entry) for text in args.only or [""])]
    if not entries or args.turns < 200:
        parser.error("--turns is at least 200." if entries else "No entry holds that text.")
    args.out.mkdir(parents=True, exist_ok=True)
    started, lines = time.monotonic(), [HEADER]
    with ExitStack() as closing:
        folder = Path(closing.enter_context(tempfile.TemporaryDirectory(dir=args.out)))
        if not (url := args.database):
            closing.callback((postgres := EmbeddedServer(folder / "postgres")).stop)
            url = postgres.start()
        closing.enter_context((bench := Bench(url, "full")).admin)
        closing.callback(bench.drop_schemas)
        sizes = [12] if args.smoke else [args.turns // TIMES, args.turns]
        worlds = [World(bench, turns, folder, closing) for turns in sizes]
        closing.callback(gc.unfreeze)
        print(f"Built after {time.monotonic() - started:.0f} s.", file=sys.stderr)
        print(HEADER)
        for entry in entries:
            gc.freeze()  # or the sweep before each sample would take longer than most samples
            times = measure(worlds, entry, 1 if args.smoke else REPEATS)
            small, large = times[0], times[-1]
            cells = f"`{entry}`", entry.job, f"{small:,.1f}", f"{large:,.1f}", f"{large / small:.1f}"
            lines.append(f"| {' | '.join(cells)} | {'**yes**' * too_fast(entry, small, large)} |")
            print(lines[-1], flush=True)
    lines += ["", "Left out:", "", *(f"- `{name}`. {why}" for name, why in LEFT_OUT.items())]
    (args.out / "growth.md").write_text("\n".join(lines) + "\n", "utf-8")
    print(f"\nWritten to {args.out}, after {time.monotonic() - started:.0f} s.", file=sys.stderr)


if __name__ == "__main__":
    main()
