"""`app.audit`. What needs LangGraph is imported on use."""

from collections.abc import AsyncIterator
from dataclasses import fields
from typing import Unpack

from threadkeep.app import csv_text
from threadkeep.app.blocking import Facade, iterating
from threadkeep.database.pool import Database
from threadkeep.exports import lists_options
from threadkeep.history.results import AuditEvent
from threadkeep.tables.run_filter import RunFilter

_COLUMNS = [field.name for field in fields(AuditEvent)]


class AsyncAudit:
    """`app.audit`: the record of who did what, across threads."""

    def __init__(self, db: Database) -> None:
        self._db = db

    @lists_options
    async def events(self, **only: Unpack[RunFilter]) -> AsyncIterator[AuditEvent]:
        """Each turn, call, request, vote, decision, result, edit and fork that is from `since` and before `until`.

        They come thread by thread, the oldest thread first, and in order of time within each.
        """
        from threadkeep.history.audit import pages

        async for page in pages(self._db, only):
            for event in page:
                yield event

    @lists_options
    async def csv(self, **only: Unpack[RunFilter]) -> AsyncIterator[str]:
        """`events` as CSV text, in pieces. No cell reads as a formula. A bad filter raises before the first piece."""
        from threadkeep.history.audit import pages

        found = pages(self._db, only)
        yield csv_text.header(_COLUMNS) + csv_text.rows(await anext(found, []), _COLUMNS)
        async for page in found:
            if page:
                yield csv_text.rows(page, _COLUMNS)


class Audit(Facade[AsyncAudit]):
    events = iterating(AsyncAudit.events)
    csv = iterating(AsyncAudit.csv)
