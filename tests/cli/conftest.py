"""Runs the command line in the test's own process."""

import json
import sys
import types
from dataclasses import dataclass

import pytest

from threadkeep.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(database, capsys, monkeypatch, tmp_path):
    """`cli("threads", "--json")` runs a command on the test's database, in an empty folder.

    The command must exit with `code`. `app=` takes an App, a graph or a dict of graphs, to pass as `--app`.
    """
    monkeypatch.setenv("THREADKEEP_DATABASE_URL", database)
    monkeypatch.delenv("THREADKEEP_APP", raising=False)
    monkeypatch.delenv("THREADKEEP_DEBUG", raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)

    def run(*args, app=None, code=0):
        if app is not None:
            module = types.ModuleType("users_code")
            module.g = app
            monkeypatch.setitem(sys.modules, "users_code", module)
            args = ("--app", "users_code:g", *args)
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(arg) for arg in args])
        result = Result(ended.value.code or 0, *capsys.readouterr())
        assert result.code == code, result
        return result

    yield run
    for name, module in list(sys.modules.items()):
        if str(vars(module).get("__file__") if isinstance(module, types.ModuleType) else "").startswith(
            str(tmp_path)
        ):
            del sys.modules[name]
