"""A database with real `threadkeep worker` processes on it."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil
import psycopg
from psycopg.conninfo import make_conninfo

from threadkeep import App
from threadkeep.database.embedded import EmbeddedServer


class Site:
    """An empty schema, with an App that submits and decides. `target` is the workers' `--app`."""

    def __init__(self, app: App, url: str, conn: psycopg.Connection[Any], target: str) -> None:
        self.app, self.url, self.conn, self.target = app, url, conn, target

    def value(self, query: str) -> Any:
        return self.conn.execute(query).fetchall()[0][0]

    @contextmanager
    def worker(self, *options: str, **variables: str) -> Iterator[subprocess.Popen[bytes]]:
        command = [sys.executable, "-m", "threadkeep", "worker", "--app", self.target, *options]
        environment = os.environ | {"THREADKEEP_DATABASE_URL": self.url, **variables}
        root = Path(__file__).parent.parent
        pipes: Any = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, env=environment, cwd=root, **pipes) as process:
            try:
                until(lambda: process.pid in [worker.pid for worker in self.app.status().workers])
                yield process
            finally:
                process.kill()

    def called_at(self, run_id: str) -> float:
        run = self.app.wait(run_id, timeout=60)
        return float(self.app.calls.list(run.thread_id)[0].output)

    def copy(self, thread_id: str, times: int) -> None:
        """Copy a thread's row, run, calls and requests. Making them one by one would take most of the time."""
        tag = f"'{time.monotonic_ns()}-' || n"
        with self.conn.transaction():
            for table in ("threads", "runs", "calls", "requests"):
                columns = self.conn.execute(
                    """
                    SELECT attname, atttypid = 'uuid'::regtype FROM pg_attribute WHERE attrelid = %s::regclass
                    AND attnum > 0 AND NOT attisdropped AND attidentity = '' AND attgenerated = ''
                    """,
                    [f"threadkeep_{table}"],
                ).fetchall()
                key = "id" if table == "threads" else "thread_id"
                values = (
                    tag if c == key else f"md5({c}::text || {tag})::uuid" if uuid else c
                    for c, uuid in columns
                )
                self.conn.execute(
                    f"INSERT INTO threadkeep_{table} ({', '.join(name for name, _ in columns)}) "
                    f"SELECT {', '.join(values)} FROM threadkeep_{table}, generate_series(1, %s) n WHERE {key} = %s",
                    [times, thread_id],
                )
        self.conn.execute(
            "ANALYZE threadkeep_threads, threadkeep_runs, threadkeep_calls, threadkeep_requests"
        )


@contextmanager
def new_site(url: str, graphs: dict[str, Any], target: str) -> Iterator[Site]:
    schema = f"workers_{time.monotonic_ns()}"
    url = make_conninfo(url, options=f"-csearch_path={schema}")
    with psycopg.connect(url, autocommit=True) as conn, App(graphs, url) as app:
        conn.execute(f"CREATE SCHEMA {schema}")
        try:
            yield Site(app, url, conn, target)
        finally:
            conn.execute(f"DROP SCHEMA {schema} CASCADE")


def until(condition: Callable[[], object], pause: float = 0.05) -> None:
    deadline = time.monotonic() + 900
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("A worker did not do what was expected of it.")
        time.sleep(pause)


def postgres_cpu(conn: psycopg.Connection[Any]) -> float:
    """Seconds used by all of the server's processes, with those that have ended."""
    postmaster = psutil.Process(conn.info.backend_pid).parent()
    assert postmaster
    total = sum(postmaster.cpu_times()[:4])
    for child in postmaster.children():
        with suppress(psutil.NoSuchProcess):
            total += sum(child.cpu_times()[:2])
    return total


@contextmanager
def new_server() -> Iterator[str]:
    """Not in the system's temporary folder, which may be in memory, where fsync is free."""
    (results := Path(__file__).with_name("results")).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=results) as folder:
        server = EmbeddedServer(Path(folder))
        try:
            yield server.start()
        finally:
            server.stop()


def machine() -> str:
    return f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"
