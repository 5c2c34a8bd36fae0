"""`app.threads`. What needs LangGraph is imported on use, so that a listing starts quickly."""

import builtins
from collections.abc import Awaitable, Callable, Collection, Mapping
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from threadkeep.app.blocking import Facade, blocking
from threadkeep.database.errors import DatabaseDown
from threadkeep.database.filters import Filters, Paging, Whose, checked_count
from threadkeep.database.ids import checked_by, checked_name, new_id, optional_name
from threadkeep.database.read_only import viewing
from threadkeep.engine.engine import Engine
from threadkeep.errors import NotFound, ThreadkeepError, UsageError
from threadkeep.exports import lists_options
from threadkeep.history.results import At, Outcome, Patch, TimelineEvent, Transition, Turn
from threadkeep.history.trails import Trails
from threadkeep.tables import thread_listing
from threadkeep.tables.thread_listing import Thread

if TYPE_CHECKING:
    from threadkeep.history.trail import Trail
    from threadkeep.models import Prompt
    from threadkeep.state.snapshot import Snapshot

T = TypeVar("T")
Progress = Callable[[int, int], object] | None
"""Called after each thread, with how many are done and how many there are."""


class AsyncThreads:
    """`app.threads`: conversations, with their history and their upkeep."""

    def __init__(self, engine: Engine, trails: Trails) -> None:
        self._engine, self._db, self._programs, self._trails = engine, engine.db, engine.programs, trails

    @lists_options
    async def list(
        self,
        *,
        status: str | None = None,
        graph: str | None = None,
        prefix: str | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[Thread]:
        """Threads, the most recently active first. `prefix` is the start of an id."""
        return await thread_listing.search(self._db, status, graph, prefix, filters)

    async def get(self, id: str) -> Thread:
        """A thread, with the status of its current run."""
        return await thread_listing.get(self._db, id)

    async def state(self, id: str, at: At | None = None, *, json: bool = False) -> dict[str, Any]:
        """The graph's values, now or `at` a step or checkpoint.

        If this App lacks the graph, they are as stored: messages, and the fields of any other object. With `json`,
        they are as stored and as JSON data, which is what patches apply to.
        """
        from threadkeep.history.plain import as_json
        from threadkeep.state.values import clone

        async def read(trail: "Trail", _: Thread) -> Any:
            if json or trail.program is None:
                values = await trail.values(at)
                return as_json(values) if json else clone(values)
            point = None if at is None else await trail.find(at)
            return await trail.program.state(trail.view, trail.thread_id, point)

        return dict(await self._read(id, read))

    async def snapshot(self, id: str) -> "Snapshot":
        """Where the thread stands, as small, plain JSON."""
        from threadkeep.history.position import snapshot

        return await self._read(id, lambda trail, thread: snapshot(trail, thread.graph, thread.run_id))

    @lists_options
    async def history(self, id: str, **page: Unpack[Paging]) -> builtins.list[Transition]:
        """Each change of state, with its trigger and its JSON Patch. `after` may be a `step`."""
        from threadkeep.history.transitions import transitions

        return await self._read(id, lambda trail, thread: transitions(trail, thread.user, page))

    async def diff(self, id: str, start: At, end: At | None = None) -> Patch:
        """The JSON Patch from the state at one point to that at another, or else to the present."""
        from threadkeep.history.transitions import diff

        return await self._read(id, lambda trail, _: diff(trail, start, end))

    @lists_options
    async def turns(self, id: str, **page: Unpack[Paging]) -> builtins.list[Turn]:
        """What was asked and answered, and when."""
        from threadkeep.history.transitions import turns

        return await self._read(id, lambda trail, _: turns(trail, page))

    @lists_options
    async def timeline(
        self, id: str, *, run_id: str | None = None, **page: Unpack[Paging]
    ) -> builtins.list[TimelineEvent]:
        """Turns, status changes, calls, votes, decisions and edits, in order. `after` may be a `cursor`."""
        from threadkeep.history.timeline import timeline

        return await self._read(id, lambda trail, thread: timeline(trail.view, thread.id, run_id, page))

    async def shown(
        self, id: str, reply_id: str | None = None, *, checkpoint_id: str | None = None
    ) -> "Prompt":
        """What the model was shown for a reply, or else for the last one, at a checkpoint or else now."""
        from threadkeep.history.shown import shown

        return await self._read(id, lambda trail, thread: shown(trail, thread, reply_id, checkpoint_id))

    async def edit(self, id: str, values: Mapping[str, Any], *, by: str, expected: str) -> str:
        """Update the state as a node would, and return the new checkpoint's id. No node runs.

        `expected` is the checkpoint that the author saw. If the thread has moved on, this raises `Conflict`.
        """
        from threadkeep.history.editing import edit

        by, expected = checked_by(by), checked_name("expected", expected)
        if not values:
            raise UsageError("An edit is a dict of the fields to change, such as {'status': 'late'}.")
        return await edit(self._db, self._programs, await self.get(id), values, by, expected)

    async def fork(
        self,
        id: str,
        at: At | None = None,
        values: Mapping[str, Any] | None = None,
        *,
        by: str | None = None,
        thread_id: str | None = None,
    ) -> Thread:
        """A new thread with this one's past up to a point, and `values` as an edit. `resume` carries it on.

        In the run that goes on from there, every effect needs approval; in later runs, each that this thread made.
        """
        from threadkeep.history.editing import fork

        new = new_id() if thread_id is None else checked_name("thread_id", thread_id)
        author = None if by is None else checked_by(by)
        await fork(
            self._db, self._programs, await self.get(id), at, {} if values is None else values, author, new
        )
        return await self.get(new)

    @lists_options
    async def check(
        self,
        *,
        graph: str | None = None,
        finished: bool = False,
        progress: Progress = None,
        **whose: Unpack[Whose],
    ) -> builtins.list[Outcome]:
        """Try each unfinished thread against this App's code. With `finished`, try the others too."""
        from threadkeep.maintenance.checking import candidates, check

        if graph is not None:
            self._programs.get(graph)
        graphs = await candidates(self._db, self._programs, graph, finished, whose)
        return await _each(graphs, partial(check, self._db, self._programs, graphs), progress)

    async def adopt(
        self,
        graph: str,
        ids: Collection[str] | None = None,
        *,
        user_key: str | None = None,
        tenant_key: str | None = None,
        metadata_keys: Collection[str] = (),
        dry_run: bool = False,
        progress: Progress = None,
    ) -> builtins.list[Outcome]:
        """List stock LangGraph's threads under `graph`, and put their interrupts in the inbox. No node runs.

        `user_key` is the key, in the config or metadata that they were run with, that names their user. `tenant_key`
        names their tenant, and the values of `metadata_keys` become their metadata.
        """
        from threadkeep.maintenance.adoption import Keys, adopt, unadopted

        self._programs.get(graph)
        if isinstance(ids, str):
            raise UsageError(f"ids is a list of threads' ids: write [{ids!r}].")
        if isinstance(metadata_keys, str):
            raise UsageError(f"metadata_keys is a list: write [{metadata_keys!r}].")
        keys = Keys(user_key, tenant_key, metadata_keys)
        ids = await unadopted(self._db) if ids is None else ids
        return await _each(ids, partial(adopt, self._db, self._programs, graph, keys, dry_run), progress)

    @lists_options
    async def prune(
        self,
        id: str | None = None,
        *,
        keep: int | None = None,
        older_than: timedelta | None = None,
        progress: Progress = None,
        **whose: Unpack[Whose],
    ) -> builtins.list[Outcome]:
        """Delete old steps of one thread, or of all this App's. With both limits, a step must be past both."""
        from threadkeep.maintenance.pruning import candidates, prune

        if older_than is not None and not (isinstance(older_than, timedelta) and older_than >= timedelta()):
            raise UsageError(f"older_than is a timedelta, zero or more; got {older_than!r}.")
        if checked_count("keep", keep) is None and older_than is None:
            raise UsageError("Say what to prune: keep a number of steps, or give an age, or both.")
        if id is not None and any(whose.values()):
            raise UsageError("Prune either one thread, by its id, or all that match the filters.")
        thread = None if id is None else await self.get(id)
        graphs = (
            {thread.id: thread.graph}
            if thread
            else await candidates(self._db, self._programs, keep or 1, whose)
        )
        return await _each(
            graphs, partial(prune, self._db, self._programs, graphs, keep or 1, older_than), progress
        )

    async def export(self, id: str) -> dict[str, Any]:
        """The thread and its children as JSON data, decrypted: checkpoints, runs, calls, requests and memories."""
        from threadkeep.history.plain import as_json
        from threadkeep.maintenance.export import export

        async def read(trail: "Trail", _: Thread) -> dict[str, Any]:
            return await export(trail.view, trail.thread_id, as_json(await trail.values(None)))

        return await self._read(id, read)

    async def import_(self, document: Mapping[str, Any]) -> Thread:
        """Store what `export` gave. The thread keeps its id, which must be free.

        Before a run of it goes on, a person is asked whether the original has done so.
        """
        from threadkeep.maintenance.export import restore

        return await self.get(await restore(self._db, self._engine.memory, document))

    async def erase(
        self,
        id: str | None = None,
        *,
        user: str | None = None,
        tenant: str | None = None,
        force: bool = False,
    ) -> builtins.list[str]:
        """Delete a thread, or all of a user's threads, memories and tokens, for good. Returns the threads' ids.

        A run that is under way can write nothing more, and starts no more calls. While a call is in doubt or
        under way, this raises `ThreadBusy`, unless it is forced. Whatever would store anything for an erased
        user raises `UserErased`, until `readmit`. With `tenant`, another's thread is not found.
        """
        from threadkeep.maintenance.erasure import erase

        if (id is None) == (user is None):
            raise UsageError("Erase either a thread, by its id, or a user, with user=.")
        whose = Whose(user=optional_name("user", user), tenant=optional_name("tenant", tenant))
        erased = await erase(self._db, optional_name("thread_id", id), whose, force=force)
        for thread_id in erased:
            self._engine.warm.pop(thread_id, None)
            self._trails.bookmarks.pop(thread_id, None)
        if id is not None and not erased:
            raise NotFound(f"No thread has the id {id!r}.")
        return erased

    async def readmit(self, user: str, *, tenant: str | None = None) -> bool:
        """Let a user who was erased start afresh. Returns whether they had been erased."""
        from threadkeep.maintenance.erasure import readmit

        return await readmit(self._db, checked_name("user", user), optional_name("tenant", tenant))

    async def _read(self, id: str, read: "Callable[[Trail, Thread], Awaitable[T]]") -> T:
        thread = await self.get(id)
        return await viewing(
            self._db, lambda view: read(self._trails.open(view, thread.id, thread.graph), thread)
        )


async def _each(
    ids: Collection[str], work: Callable[[str], Awaitable[Outcome]], progress: Progress
) -> list[Outcome]:
    """One thread's problem does not stop the others."""
    outcomes: list[Outcome] = []
    for id in ids:
        try:
            outcomes.append(await work(id))
        except DatabaseDown:
            raise
        except Exception as error:  # the user's reducers and migrations run here
            problem = str(error) if isinstance(error, ThreadkeepError) else f"{type(error).__name__}: {error}"
            outcomes.append(Outcome(id, problem))
        if progress:
            progress(len(outcomes), len(ids))
    return outcomes


class Threads(Facade[AsyncThreads]):
    list = blocking(AsyncThreads.list)
    get = blocking(AsyncThreads.get)
    state = blocking(AsyncThreads.state)
    snapshot = blocking(AsyncThreads.snapshot)
    history = blocking(AsyncThreads.history)
    diff = blocking(AsyncThreads.diff)
    turns = blocking(AsyncThreads.turns)
    timeline = blocking(AsyncThreads.timeline)
    shown = blocking(AsyncThreads.shown)
    edit = blocking(AsyncThreads.edit)
    fork = blocking(AsyncThreads.fork)
    check = blocking(AsyncThreads.check)
    adopt = blocking(AsyncThreads.adopt)
    prune = blocking(AsyncThreads.prune)
    export = blocking(AsyncThreads.export)
    import_ = blocking(AsyncThreads.import_)
    erase = blocking(AsyncThreads.erase)
    readmit = blocking(AsyncThreads.readmit)
