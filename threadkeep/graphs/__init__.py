"""Ready-made graphs, built from the public nodes alone."""

from threadkeep.graphs.agent import agent
from threadkeep.graphs.peers import Peer, PeerState, peers
from threadkeep.graphs.planner import plan_and_execute
from threadkeep.graphs.remote import remote_agent
from threadkeep.graphs.supervisor import supervisor
from threadkeep.graphs.workflow import workflow

__all__ = [
    "Peer",
    "PeerState",
    "agent",
    "peers",
    "plan_and_execute",
    "remote_agent",
    "supervisor",
    "workflow",
]
