"""The App: it owns threads, carries their runs on, and keeps their status."""
