"""The switch that keeps tests from calling a real provider."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadkeep.models.errors import RealModelForbidden

# Not a context variable: a blocking App calls its models on a thread of its own.
_bans: list[None] = []


@contextmanager
def forbid_real_models() -> Iterator[None]:
    """Within the block, in every thread of this process, only test models may reply."""
    _bans.append(None)
    try:
        yield
    finally:
        _bans.pop()


def check_allowed(name: str) -> None:
    if _bans:
        raise RealModelForbidden(
            f"{name} was not called, because real models are forbidden here. "
            "Give the agent a ScriptedModel or a FunctionModel."
        )
