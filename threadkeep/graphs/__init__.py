"""Ready-made graphs, built from the public nodes alone."""

from threadkeep.graphs.agent import agent

__all__ = ["agent"]
