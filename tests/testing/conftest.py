"""What the tests of the testing helpers share."""

import pytest

from threadkeep.testing import kills
from threadkeep.testing.scratch import Scratch

kills.preload("genai_prices.data", "langchain.agents", "pytest", "threadkeep.testing.crashes")


@pytest.fixture(autouse=True)
def _one_server(monkeypatch, new_database):
    """A Postgres for each replay or crash test is slow. The examples in docs/how-to/testing.md do start one."""
    monkeypatch.setattr(Scratch, "database", lambda _: new_database())
