"""The inbox: what waits for a person, across threads, and the decisions on it."""

import asyncio
import builtins
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Unpack

from pydantic_core import to_json

from threadkeep.approvals.approvers import as_filter
from threadkeep.approvals.checks import Decider, check_decider, checked_data, checked_reason, may_decide
from threadkeep.approvals.earlier import with_earlier_calls
from threadkeep.approvals.errors import AlreadyDecided, NotAllowed
from threadkeep.calls import lifecycle
from threadkeep.database.filters import Filters
from threadkeep.database.ids import check_options, checked_by, derived_id, new_id
from threadkeep.database.pool import Database, Transaction
from threadkeep.database.transaction import Queued
from threadkeep.engine import edits, holds, transitions
from threadkeep.engine.programs import Programs
from threadkeep.errors import NotFound, UsageError
from threadkeep.exports import lists_options
from threadkeep.tables import call_rows, request_rows, thread_rows
from threadkeep.tables.call_rows import CallRecord
from threadkeep.tables.request_rows import Request, Vote


@dataclass(frozen=True)
class _Pending:
    """A pending request and its call, as read under the thread's lock."""

    tx: Transaction
    request: Request
    call: CallRecord | None
    thread: thread_rows.Locked


class AsyncApprovals:
    """`app.approvals`. A decision is recorded here; `resume`, or a worker, then carries the run on."""

    def __init__(self, db: Database, programs: Programs) -> None:
        self._db, self._programs = db, programs

    @lists_options
    async def pending(
        self,
        thread_id: str | None = None,
        *,
        approver: str | None = None,
        groups: Collection[str] = (),
        as_user: bool | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[Request]:
        """What waits for a person, oldest first, a thread's children included.

        With `approver`, only what that person may decide, as `approve` would judge by `groups` and `as_user`.
        """
        if approver is None and groups:
            raise UsageError("groups are those of an approver. Give approver= too.")
        who = None if approver is None else as_filter(checked_by(approver), groups, as_user)
        return await request_rows.search(
            self._db, thread_id=thread_id, status="pending", children=True, approver=who, **filters
        )

    @lists_options
    async def list(
        self,
        thread_id: str | None = None,
        status: str | None = None,
        **filters: Unpack[Filters],
    ) -> builtins.list[Request]:
        """Requests, open and closed, oldest first, a thread's children included."""
        return await request_rows.search(
            self._db, thread_id=thread_id, status=status, children=True, **filters
        )

    async def get(self, id: str) -> Request:
        """A request, by its id or the first 8 characters of it."""
        return await request_rows.get(self._db, id)

    @lists_options
    async def approve(
        self,
        id: str,
        *,
        by: str,
        args: dict[str, Any] | None = None,
        reason: str | None = None,
        **who: Unpack[Decider],
    ) -> Request:
        """Approve a call or a pause. `args` replaces some or all of the call's arguments.

        Short of the quorum, the request comes back still pending. If `args` changed it, that is a new
        request with this vote alone, so that nobody approves arguments which they have not seen.
        """
        check_options("A decision", who, Decider)
        seen, tool = await asyncio.gather(self.get(id), self._programs.tool_for(self._db, id))
        by, reason = checked_by(by), checked_reason(reason)
        check_decider(seen, by, "approval", "pause", **who)
        wanted = await edits.applied(self._db, self._programs, seen, tool, args, as_user=who.get("as_user"))
        changed = wanted.args != seen.args

        async def vote(found: _Pending) -> Queued[Request]:
            tx, request = found.tx, found.request
            votes = () if changed else request.votes
            if any(vote.by.casefold() == by.casefold() for vote in votes):
                raise NotAllowed(
                    f"{by} has already approved request {request.id[:8]}. It needs someone else."
                )
            after = replace(wanted, token=request.token) if changed else request
            if may_decide(after, by, **who):  # an edit can make it a matter for others
                votes = (*votes, Vote(by, found.thread.now, reason))
            closed = replace(request, decided_by=by, reason=reason, final_args=wanted.args)
            if len(votes) >= after.quorum:
                if found.call:
                    await call_rows.amend(tx, _let_through(found.call, wanted.args))
                return await _close(tx, replace(closed, status="approved", votes=votes))
            if not changed:
                return tx.queue(request_rows.store(tx, replace(request, votes=votes)))
            await request_rows.store(tx, replace(closed, status="edited"))
            edited = await with_earlier_calls(tx, replace(after, votes=votes, replaces=request.id))
            return tx.queue(request_rows.reopen(tx, replace(edited, id=derived_id(request.id, "edited"))))

        return await self._decide(seen, vote)

    @lists_options
    async def reject(self, id: str, *, by: str, reason: str | None = None, **who: Unpack[Decider]) -> Request:
        """Reject a call; the model is given the reason. Rejecting a question or a pause cancels its run."""
        check_options("A decision", who, Decider)
        request, by, reason = await self.get(id), checked_by(by), checked_reason(reason)
        check_decider(request, by, "approval", "pause", "question", **who)

        async def refuse(found: _Pending) -> Queued[Request]:
            if found.call:
                # The model reads this, and could tell a customer who the staff are.
                who = by if found.thread.user in (None, by) else "a reviewer"
                why = f"Rejected by {who}" + (f": {reason}" if reason else ".")
                await call_rows.amend(found.tx, lifecycle.rejected(found.call, why))
            closed = await _close(
                found.tx, replace(found.request, status="rejected", decided_by=by, reason=reason)
            )
            if not found.call:
                await transitions.stop(found.tx, request.thread_id, request.run_id, "rejected")
            return closed

        return await self._decide(request, refuse)

    @lists_options
    async def answer(self, id: str, value: object, *, by: str, **who: Unpack[Decider]) -> Request:
        """Answer a question, such as a plain `interrupt()`, with JSON data."""
        check_options("A decision", who, Decider)
        request, by = await self.get(id), checked_by(by)
        check_decider(request, by, "question", **who)
        data = checked_data("The answer", value, request.schema)
        return await self._decide(
            request,
            lambda found: _close(
                found.tx, replace(found.request, status="answered", decided_by=by, answer=data)
            ),
        )

    async def _decide(self, seen: Request, act: Callable[[_Pending], Awaitable[Queued[Request]]]) -> Request:
        """The usual decision is two round trips: read under the thread's lock, then write and commit."""
        token = new_id()

        async def once(tx: Transaction) -> Request:
            thread = tx.queue(thread_rows.lock(tx, seen.thread_id))
            call = tx.queue(call_rows.get(tx, seen.call_id)) if seen.call_id else None
            request = await request_rows.get(tx, seen.id)
            if request.token == token:  # this landed, and the answer to its commit was lost
                edited = request.status == "edited"
                return await request_rows.get(tx, derived_id(request.id, "edited")) if edited else request
            if request.status != "pending":
                raise AlreadyDecided(request)
            decided = await act(
                _Pending(tx, replace(request, token=token), await call if call else None, await thread)
            )
            await tx.commit()
            return await decided

        return await self._db.transaction(once)


async def _close(tx: Transaction, request: Request) -> Queued[Request]:
    stored = tx.queue(request_rows.store(tx, request))
    await transitions.after_closing(tx, request)
    return stored


def _let_through(call: CallRecord, args: Any) -> CallRecord:
    edit = f"A reviewer changed the arguments to {to_json(args).decode()}." if args != call.args else None
    return lifecycle.approved(call, args, edit)


async def confirm_restore(db: Database, inbox: AsyncApprovals, by: str) -> None:
    """End the hold on the runs from before a restore, and approve the pauses that it has opened."""
    await holds.end_restore(db)
    for request in await request_rows.search(db, pending=True):
        if request.kind == "pause" and (request.task or "").startswith(holds.RESTORED):
            with suppress(AlreadyDecided, NotFound):
                await inbox.approve(request.id, by=by, reason="The restore was confirmed.")
