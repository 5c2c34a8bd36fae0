"""LangGraph agents whose actions matter: no repeated or unapproved effect, on Postgres alone."""

from typing import TYPE_CHECKING

from threadkeep.exports import on_first_use

if TYPE_CHECKING:
    from threadkeep.app.app import App as App
    from threadkeep.app.app import AsyncApp as AsyncApp
    from threadkeep.approvals.approvers import USER as USER
    from threadkeep.approvals.errors import AlreadyDecided as AlreadyDecided
    from threadkeep.approvals.errors import InvalidDecision as InvalidDecision
    from threadkeep.approvals.errors import NotAllowed as NotAllowed
    from threadkeep.approvals.policy import Approval as Approval
    from threadkeep.database.codec import WrongKey as WrongKey
    from threadkeep.database.errors import DatabaseDown as DatabaseDown
    from threadkeep.database.errors import ThreadLost as ThreadLost
    from threadkeep.database.errors import UserErased as UserErased
    from threadkeep.errors import NotFound as NotFound
    from threadkeep.errors import ThreadkeepError as ThreadkeepError
    from threadkeep.errors import UsageError as UsageError
    from threadkeep.history.results import Conflict as Conflict
    from threadkeep.history.results import EditRefused as EditRefused
    from threadkeep.runs.errors import RunFailed as RunFailed
    from threadkeep.runs.errors import ThreadBusy as ThreadBusy
    from threadkeep.tables.request_rows import Request as Request
    from threadkeep.tables.run_record import Run as Run
    from threadkeep.tables.run_record import Status as Status
    from threadkeep.tools.call import Call as Call
    from threadkeep.tools.decorator import tool as tool
    from threadkeep.tools.delegation import delegate as delegate
    from threadkeep.tools.errors import NOT_APPLIED as NOT_APPLIED
    from threadkeep.tools.errors import CallFailed as CallFailed
    from threadkeep.tools.errors import OutcomeUnknown as OutcomeUnknown
    from threadkeep.tools.errors import RetryLater as RetryLater
    from threadkeep.tools.errors import ToolError as ToolError
    from threadkeep.tools.task import Task as Task
    from threadkeep.workers.schedules import Retention as Retention
    from threadkeep.workers.schedules import Schedule as Schedule
else:  # so that the command line starts quickly
    _HOMES = {
        "app.app": "App AsyncApp",
        "approvals.approvers": "USER",
        "approvals.errors": "AlreadyDecided InvalidDecision NotAllowed",
        "approvals.policy": "Approval",
        "database.codec": "WrongKey",
        "database.errors": "DatabaseDown ThreadLost UserErased",
        "errors": "NotFound ThreadkeepError UsageError",
        "history.results": "Conflict EditRefused",
        "runs.errors": "RunFailed ThreadBusy",
        "tables.request_rows": "Request",
        "tables.run_record": "Run Status",
        "tools.call": "Call",
        "tools.decorator": "tool",
        "tools.delegation": "delegate",
        "tools.errors": "NOT_APPLIED CallFailed OutcomeUnknown RetryLater ToolError",
        "tools.task": "Task",
        "workers.schedules": "Retention Schedule",
    }
    __getattr__, __dir__, __all__ = on_first_use(__name__, _HOMES)
