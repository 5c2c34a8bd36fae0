"""Test agents without a provider, a key or a network."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from threadkeep.models.errors import RealModelForbidden
    from threadkeep.models.guard import forbid_real_models
    from threadkeep.testing.crashes import crash_test, effect, happened
    from threadkeep.testing.models import FunctionModel, ScriptedModel, ScriptError, calls, together
    from threadkeep.testing.replays import replay

__all__ = [
    "FunctionModel",
    "RealModelForbidden",
    "ScriptError",
    "ScriptedModel",
    "calls",
    "crash_test",
    "effect",
    "forbid_real_models",
    "happened",
    "replay",
    "together",
]

# Names load on first use, because pytest imports this package in every project that has it installed.
_HOMES = {
    "models.errors": "RealModelForbidden",
    "models.guard": "forbid_real_models",
    "testing.crashes": "crash_test effect happened",
    "testing.models": "FunctionModel ScriptedModel ScriptError calls together",
    "testing.replays": "replay",
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names.split():
            return getattr(import_module(f"threadkeep.{home}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
