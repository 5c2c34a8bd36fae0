"""The part of LangGraph's server protocol that `langgraph_sdk` and `RemoteGraph` use every day."""
