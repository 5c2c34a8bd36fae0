"""A thread's past and its upkeep: history, edits, forks, adoption, export, pruning and erasure."""
