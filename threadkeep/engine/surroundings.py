"""What a run is given for the length of one claim: its settings, its context and its graph."""

from contextlib import AsyncExitStack
from typing import Any

from threadkeep.engine.engine import Engine
from threadkeep.engine.factories import FactoryRuntime, User, entered
from threadkeep.engine.program import Program, placeholder
from threadkeep.invoke import hook
from threadkeep.runs.settings import context_in, default_context
from threadkeep.tables.run_record import StoredRun


class Surroundings:
    """`error` is what the user's code raised as it made them. The run is to fail with that."""

    def __init__(self, engine: Engine, run: StoredRun, given: Any = None, store: Any = None) -> None:
        self._engine, self._run, self._stack = engine, run, AsyncExitStack()
        self._store = store
        found = engine.programs.find(run.graph)
        self.has_code, self._program = found is not None, found or placeholder()
        self.context = given
        self.configurable = {**run.settings.get("configurable", {}), "thread_id": run.thread_id}
        if run.user is not None:
            self.configurable["user_id"] = run.user
        self.error: Exception | None = None

    @property
    def program(self) -> Program:
        return self._program.with_store(self._store)

    async def open(self) -> None:
        try:
            if self.has_code:
                if self.context is None:
                    self.context = await self._context()
                await self._make_graph()
        except Exception as error:
            self.error = error

    async def close(self, error: BaseException | None) -> None:
        """Leave the context managers, which are told of the error that ended the work."""
        if error is None:
            await self._stack.aclose()
        else:
            await self._stack.__aexit__(type(error), error, error.__traceback__)

    async def _context(self) -> Any:
        """What the App makes wins over what was submitted, which a client may have chosen."""
        make, schema = self._engine.settings.context, self._program.graph.context_schema
        submitted = context_in(self._run.settings, schema)
        made = await entered(self._stack, await hook(make, self._run.public())) if make else None
        if isinstance(made, dict) and isinstance(submitted, dict):
            return submitted | made
        if made is None and submitted is None:
            return default_context(schema)
        return submitted if made is None else made

    async def _make_graph(self) -> None:
        run, factory = self._run, self._engine.programs.factories.get(self._run.graph)
        if factory and factory.is_per_run:
            schema, context = self._program.graph.context_schema, self.context
            if isinstance(context, dict):
                context = context_in({"context": context, "typed": True}, schema)
            user = User(run.user, run.user) if run.user else None
            runtime = FactoryRuntime("threads.create_run", user, self._store, context)
            graph = await factory.made(self._stack, {"configurable": dict(self.configurable)}, runtime)
            if graph is not self._program.source:
                self._program = self._engine.programs.prepare(graph)
