"""A tool: a function that a model may call, and what its effect allows."""

import inspect
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, cast, get_args

from threadkeep.approvals.policy import Approval
from threadkeep.errors import UsageError
from threadkeep.invoke import invoke
from threadkeep.tables.call_rows import Effect
from threadkeep.tools import direct
from threadkeep.tools.call import Call
from threadkeep.tools.rates import gap_of
from threadkeep.tools.signature import Arguments, FunctionSignature, Signature

P = ParamSpec("P")
R = TypeVar("R")
Hook = TypeVar("Hook", bound=Callable[[Call], Any])
Failures = type[Exception] | tuple[type[Exception], ...]

_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(eq=False, kw_only=True)
class Tool(Generic[P, R]):
    """A function that a model or a node may call, made by `@tool`. Outside a run, it is a plain function."""

    fn: Callable[P, R]
    name: str
    description: str
    signature: Signature = field(repr=False)
    effect: Effect = "once"
    approval: Approval | None = None
    timeout: float | None = None
    retries: int | None = None
    backoff: float = 0.2
    settle: float | None = None
    fails_on: Failures = ()
    key: Callable[[dict[str, Any]], Any] | None = None
    rate: str | None = None
    requires: Collection[str] = ()
    moves_to: str | None = None
    reconciler: Callable[[Call], Any] | None = None
    updater: Callable[[Call], Any] | None = None
    undo: "Tool[[Call], Any] | None" = None
    only_runs_a_graph: bool = False
    """Whether it has no effect outside its sub-agent, so that even as "once" it can be carried on from a pause."""

    def __post_init__(self) -> None:
        if self.effect not in get_args(Effect):
            raise UsageError(
                f"effect is one of {', '.join(get_args(Effect))}; {self.name!r} has {self.effect!r}."
            )
        if self.approval is not None and not isinstance(self.approval, Approval):
            raise UsageError(f"approval is True or an Approval(...); {self.name!r} has {self.approval!r}.")
        for setting in ("timeout", "retries", "backoff", "settle"):
            value = getattr(self, setting)
            if value is not None and not (isinstance(value, int | float) and value >= 0):
                raise UsageError(f"{setting} must be a number, zero or more; {self.name!r} has {value!r}.")
        kinds = self.fails_on if isinstance(self.fails_on, tuple) else (self.fails_on,)
        if not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
            raise UsageError(
                f"fails_on is an exception class, or a tuple of them; {self.name!r} has {self.fails_on!r}."
            )
        if inspect.isgeneratorfunction(self.fn) or inspect.isasyncgenfunction(self.fn):
            raise UsageError(f"The tool {self.name!r} is a generator. A tool returns one result.")
        self.requires = (self.requires,) if isinstance(self.requires, str) else tuple(self.requires)
        self._check_limits()

    def _check_limits(self) -> None:
        if self.key is not None and not callable(self.key):
            raise UsageError(
                "key is a function of the call's arguments, such as lambda args: args['invoice']."
            )
        if self.key and self.effect == "read":
            raise UsageError(f"{self.name!r} only reads, so it has no effect that a key could keep to once.")
        known, editable = self.signature.schema.get("properties"), self.approval and self.approval.editable
        if known and editable and (odd := set(editable) - known.keys()):
            raise UsageError(f"editable names {min(odd)!r}, and {self.name!r} takes {', '.join(known)}.")
        if self.rate is not None:
            gap_of(self.rate)

    @property
    def is_harmless(self) -> bool:
        """Whether nothing is lost if it runs without a record."""
        return self.effect == "read" and self.approval is None

    def __call__(self, *args: Any, **kwargs: Any) -> R:
        """In a run, the call is recorded, gated and recovered. It returns the result, or raises `CallFailed`.

        A parameter of type `Call` is left out.
        """
        run = direct.run_for(self)
        result: R = run.call(self, args, kwargs) if run else self.plainly(args, kwargs)
        return result

    async def acall(self, *args: Any, **kwargs: Any) -> Any:
        """Call the tool from async code, whether the tool's function is sync or async."""
        if run := direct.run_for(self):
            return await run.acall(self, args, kwargs)
        return await invoke(partial(self.plainly, args, kwargs))

    def plainly(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call the function itself."""
        hidden = self.signature.hidden if isinstance(self.signature, FunctionSignature) else ()
        if not hidden or any(isinstance(value, Call) for value in (*args, *kwargs.values())):
            return self.fn(*args, **kwargs)
        if len(args) > len(self.signature.schema["properties"]) or kwargs.keys() & hidden:
            return self.fn(*args, **kwargs)  # with a stand-in of the caller's own
        named = self.named(args, kwargs)
        return cast(Any, self.fn)(**named, **dict.fromkeys(hidden, Call(tool=self.name, args=named)))

    def named(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        """A caller's arguments by name, without any `Call`."""
        names = list(self.signature.schema.get("properties", ()))
        given = [value for value in args if not isinstance(value, Call)]
        if len(given) > len(names):
            raise TypeError(f"{self.name}() takes {len(names)} arguments, and was given {len(given)}.")
        if twice := kwargs.keys() & names[: len(given)]:
            raise TypeError(f"{self.name}() was given {min(twice)!r} twice.")
        return dict(zip(names, given, strict=False)) | {
            k: v for k, v in kwargs.items() if not isinstance(v, Call)
        }

    def misfit(self, args: dict[str, Any]) -> str | None:
        """How a stored call's arguments break this tool's signature, if they do."""
        try:
            self.signature.bind(args, Call())
        except Exception as error:  # a user's validator can raise anything
            return str(error)
        return None

    def reconcile(self, fn: Hook) -> Hook:
        """Register how to look a call up in the other system: `fn` returns its result or `NOT_APPLIED`."""
        if self.effect not in ("once", "idempotent"):
            raise UsageError(
                f"Only a 'once' or 'idempotent' tool is reconciled. {self.name!r} is {self.effect!r}, so its "
                "outcome is always known."
            )
        self.reconciler = fn
        return fn

    def compensate(self, fn: Callable[[Call], Any]) -> "Tool[[Call], Any]":
        """Register how to undo a call that succeeded. The undo has this tool's effect, and its own `reconcile`."""
        if self.effect == "read":
            raise UsageError(f"{self.name!r} only reads, so it has nothing to undo.")
        self.undo = Tool(
            fn=fn,
            name=f"{self.name}.undo",
            description="",
            signature=_CallAlone(fn),
            effect=self.effect,
            timeout=self.timeout,
            retries=self.retries,
            backoff=self.backoff,
            settle=self.settle,
            fails_on=self.fails_on,
            rate=self.rate,
        )
        return self.undo

    def updates(self, fn: Hook) -> Hook:
        """Register the state update that a successful call makes: `fn` returns a dict, as a node does.

        It works from `call.args` and `call.output` alone, so it also serves a call that is answered from the
        registry. It may be called more than once.
        """
        self.updater = fn
        return fn


class _CallAlone:
    """The signature of an undo."""

    def __init__(self, fn: Callable[[Call], Any]) -> None:
        self.schema: dict[str, Any] = {}
        self._names = list(inspect.signature(fn).parameters)[:1]

    def parse(self, given: dict[str, Any]) -> Arguments:
        return Arguments(given, given)

    def bind(self, data: dict[str, Any], call: Call) -> dict[str, Any]:
        return dict.fromkeys(self._names, call)


class Options(TypedDict, total=False):
    name: str
    description: str
    effect: Effect
    approval: Approval | bool | None
    timeout: float | None
    retries: int | None
    backoff: float
    settle: float | None
    fails_on: Failures
    key: Callable[[dict[str, Any]], Any] | None
    rate: str | None
    requires: str | Collection[str]
    moves_to: str | None


def of_function(fn: Callable[P, R], options: Options) -> Tool[P, R]:
    name = options.get("name") or getattr(fn, "__name__", "")
    if not _NAME.fullmatch(name):
        raise UsageError(f"A tool's name is 1 to 64 letters, digits, '_' or '-'; got {name!r}. Pass name=...")
    signature = FunctionSignature(fn, name)
    settings: dict[str, Any] = {"description": signature.description, **options, "name": name}
    if isinstance(approval := settings.get("approval"), bool):
        settings["approval"] = Approval() if approval else None
    return Tool(fn=fn, signature=signature, **settings)
