import pytest

from benchmarks.bank import Bank
from benchmarks.crashes import Threadkeep
from tests.faults.proxy import Proxy
from threadkeep.testing import kills

kills.preload("tests.faults.parts", "benchmarks.races", "threadkeep.memory.store", "pytest")


@pytest.fixture
def bank(database, tmp_path):
    bank = Bank(tmp_path, database)
    bank.open()
    return bank


@pytest.fixture
def app(bank):
    """An App in the test's own process, with its tables made."""
    with bank.app() as app:
        app.runs.list()
        yield app


@pytest.fixture
def stack(bank, app):
    return Threadkeep(bank, app)


@pytest.fixture
def proxy(database):
    with Proxy(database) as proxy:
        yield proxy
