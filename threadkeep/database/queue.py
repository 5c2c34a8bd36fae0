"""Installs procrastinate's schema under names of our own, so that a user's own procrastinate is left alone."""

from importlib.util import find_spec
from pathlib import Path

LEDGER = "threadkeep_queue_migrations"


def renamed(text: str) -> str:
    """One of procrastinate's statements or channels, for our copy of its schema."""
    return text.replace("procrastinate_", "threadkeep_queue_")


def migrations(*, installed: bool) -> tuple[list[str], int]:
    """The scripts that bring the queue up to the installed procrastinate, and the number of the first."""
    spec = find_spec("procrastinate")
    assert spec and spec.origin
    folder = Path(spec.origin).with_name("sql")
    steps = sorted(folder.glob("migrations/*.sql"))
    scripts, first = (steps, 1) if installed else ([folder / "schema.sql"], len(steps))
    return [renamed(script.read_text("utf-8")) for script in scripts], first
