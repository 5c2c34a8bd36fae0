import pytest
from langgraph.checkpoint.postgres import PostgresSaver


@pytest.fixture
def stock(database):
    """The stock saver, on the test's database."""
    with PostgresSaver.from_conn_string(database) as saver:
        saver.setup()
        yield saver
