"""Typed state, its reducers and lifecycles, and the gate that keeps bad state from being saved."""

from threadkeep.state.agent import AgentState
from threadkeep.state.declared import storable
from threadkeep.state.deploys import renamed, versioned
from threadkeep.state.errors import InvalidInput, StateRefused, UnreadableThread
from threadkeep.state.lifecycle import TASK_LIFECYCLE, Lifecycle, TaskPhase, lifecycles
from threadkeep.state.messages import Messages, merge_messages
from threadkeep.state.reducers import add, append, keep_last, merge
from threadkeep.state.rules import lenient, strict
from threadkeep.state.summary import HistorySummary

__all__ = [
    "TASK_LIFECYCLE",
    "AgentState",
    "HistorySummary",
    "InvalidInput",
    "Lifecycle",
    "Messages",
    "StateRefused",
    "TaskPhase",
    "UnreadableThread",
    "add",
    "append",
    "keep_last",
    "lenient",
    "lifecycles",
    "merge",
    "merge_messages",
    "renamed",
    "storable",
    "strict",
    "versioned",
]
