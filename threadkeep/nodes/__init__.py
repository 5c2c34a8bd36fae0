"""Nodes for any `StateGraph` that an App runs."""

from threadkeep.nodes.ask import AskNode
from threadkeep.nodes.delegate import DelegateNode
from threadkeep.nodes.memory import ForgetNode, RecallNode, RememberNode
from threadkeep.nodes.model import ModelNode
from threadkeep.nodes.remote import RemoteNode
from threadkeep.nodes.signals import wait_for
from threadkeep.nodes.sleep import SleepNode
from threadkeep.nodes.summarize import SummarizeNode, read_long_result
from threadkeep.nodes.tools import ApprovalNode, ToolsNode, has_calls

__all__ = [
    "ApprovalNode",
    "AskNode",
    "DelegateNode",
    "ForgetNode",
    "ModelNode",
    "RecallNode",
    "RememberNode",
    "RemoteNode",
    "SleepNode",
    "SummarizeNode",
    "ToolsNode",
    "has_calls",
    "read_long_result",
    "wait_for",
]
