import pytest

from tests.server.serving import Served
from tests.server.shop import shop


@pytest.fixture
def serve(database):
    """`serve(graph)` starts a server on the test's database. It takes `prefix=` and `create_app`'s options."""
    started = []

    def start(graphs=None, **options):
        started.append(Served(graphs, database, **options))
        return started[-1]

    yield start
    for served in started:
        served.stop()


@pytest.fixture
def paid():
    return []


@pytest.fixture
def served(serve, paid):
    return serve(shop(paid))


@pytest.fixture
def sdk(served):
    """The real client, as the admin ana."""
    with served.sdk() as client:
        yield client
