"""`threadkeep demo`: `shop` is the agent, and `story` takes it through a crash."""
