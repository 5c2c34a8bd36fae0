"""Tools that were defined elsewhere, and describe their arguments with a JSON Schema."""

import copy
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from threadkeep.approvals.checks import misfit
from threadkeep.errors import UsageError
from threadkeep.tools.arguments import Arguments, accepted
from threadkeep.tools.call import Call
from threadkeep.tools.shapes import Shape
from threadkeep.tools.tool import Options, Tool, of_function


class SchemaSignature:
    """The signature of a function that takes the `Call` alone, and finds its arguments in `call.args`."""

    def __init__(self, schema: dict[str, Any]) -> None:
        self.schema: dict[str, Any] = {"type": "object", "properties": {}} | schema
        # A reviewer would take an argument that the tool ignores, such as dry_run, at its word.
        self._strict = {"unevaluatedProperties": "properties" not in schema} | self.schema
        self._shape = Shape(self.schema)

    def parse(self, given: dict[str, Any]) -> Arguments:
        data, _ = accepted(given, self._shape, self._check)
        return Arguments(copy.deepcopy(data), data)

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        self._check(data)
        return {"call": call}

    def _check(self, data: dict[str, Any]) -> None:
        if problem := misfit(data, self._strict):
            raise ValueError(problem)


def foreign(fn: Callable[..., Any], signature: SchemaSignature, options: Options) -> Tool[..., Any]:
    if options.get("effect") == "transaction":
        raise UsageError(
            f"{options['name']!r} was defined elsewhere, so it cannot share the registry's transaction."
        )
    return replace(of_function(fn, options), signature=signature)
