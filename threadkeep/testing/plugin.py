"""The pytest plugin. Until a test asks for one of its fixtures, it imports and starts nothing."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from threadkeep.runs.app import App
    from threadkeep.testing.scratch import Scratch


@pytest.fixture(scope="session")
def threadkeep_server() -> Iterator["Scratch"]:
    """One embedded Postgres for this test process, deleted at the end."""
    from threadkeep.testing.scratch import Scratch

    with Scratch() as scratch:
        yield scratch


@pytest.fixture
def threadkeep_database(threadkeep_server: "Scratch", monkeypatch: pytest.MonkeyPatch) -> str:
    """An empty database for this test. It is also $THREADKEEP_DATABASE_URL while the test runs."""
    url = threadkeep_server.database()
    monkeypatch.setenv("THREADKEEP_DATABASE_URL", url)
    return url


@pytest.fixture
def threadkeep_app(threadkeep_database: str) -> Iterator[Callable[..., "App"]]:
    """Makes Apps on this test's database, from a dict of graphs or from your own App. A second one is a restart.

    Real models are forbidden, unless you pass `real_models=True`. Other options are the App's.
    """
    from threadkeep.errors import UsageError
    from threadkeep.models.guard import forbid_real_models
    from threadkeep.runs.app import App, AsyncApp

    with ExitStack() as closing:

        def make(
            graphs: Mapping[str, Any] | App | AsyncApp, *, real_models: bool = False, **options: Any
        ) -> App:
            if "database" in options:
                raise UsageError("threadkeep_app has a database of its own. Override threadkeep_database.")
            if isinstance(graphs, App | AsyncApp):
                own = graphs._inner if isinstance(graphs, App) else graphs
                # The hook would tell real people about a test's requests.
                kept = {
                    name: value for name, value in own.options.items() if name not in ("on_request", "create")
                }
                graphs, options = own.host.graphs, {"lease": own.host.settings.lease, **kept, **options}
            if not real_models:
                closing.enter_context(forbid_real_models())
            return closing.enter_context(App(graphs, threadkeep_database, **options))

        yield make
