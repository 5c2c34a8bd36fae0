"""Nodes for any `StateGraph` that an App runs."""

from threadkeep.nodes.ask import AskNode
from threadkeep.nodes.memory import ForgetNode, RecallNode, RememberNode
from threadkeep.nodes.model import ModelNode
from threadkeep.nodes.tools import ApprovalNode, ToolsNode, has_calls

__all__ = [
    "ApprovalNode",
    "AskNode",
    "ForgetNode",
    "ModelNode",
    "RecallNode",
    "RememberNode",
    "ToolsNode",
    "has_calls",
]
