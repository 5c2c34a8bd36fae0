"""Tools, their effects, and the registry of every call."""
