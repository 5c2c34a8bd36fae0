"""Tools that are called inside a run, but where no call can be recorded or wait: in a hook, an undo or a late retry."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from threadkeep.errors import UsageError
from threadkeep.invoke import invoke
from threadkeep.tools.tool import Tool


@dataclass(frozen=True)
class Unrecorded:
    """Runs a tool as a plain function, unless that would get round its approval or its key.

    A late retry takes no `effects`, since its first attempt may have made them already.
    """

    effects: bool

    def call(self, tool: Tool[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        if tool.approval or tool.key or not (self.effects or tool.is_harmless):
            raise UsageError(
                f"{tool.name} was not run: it was called in a hook, an undo or a retry outside its step, where no "
                f"call can be recorded. Call it in a node, or call {tool.name}.fn."
            )
        return tool.plainly(args, kwargs)

    async def acall(self, tool: Tool[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        return await invoke(partial(self.call, tool, args, kwargs))
