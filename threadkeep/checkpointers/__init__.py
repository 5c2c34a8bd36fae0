"""LangGraph's Postgres savers, on the same tables, with a faster write path."""

from threadkeep.checkpointers.drop_in import AsyncPostgresCheckpointer, PostgresCheckpointer

__all__ = ["AsyncPostgresCheckpointer", "PostgresCheckpointer"]
