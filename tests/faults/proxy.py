"""Stands between a client and the test's own Postgres, and breaks the connection at a chosen commit."""

import socket
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

import psycopg
from psycopg.conninfo import make_conninfo

from threadkeep.testing.kills import tables_written


class Proxy:
    """`commits` names each statement that made a write last. `fault(name, deliver)` stands in for a chosen one.

    `deliver()` passes the statement to Postgres and waits for the answer, which the client never gets. The
    client is cut off when `fault` returns, or earlier if that calls `cut`.
    """

    def __init__(self, database):
        self.point_at(database)
        self.commits = []
        self._chosen = self._fault = None
        self._clients = set()
        self._lock = threading.Lock()
        self._folder = tempfile.TemporaryDirectory(dir="/tmp")  # a socket's path must be short
        self.folder = Path(self._folder.name)
        self.socket = self.folder / ".s.PGSQL.5432"
        self.url = make_conninfo(database, host=str(self.folder), port=5432)
        self._listener = socket.create_server(str(self.socket), family=socket.AF_UNIX)
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        _hang_up(self._listener)
        self._listener.close()
        self.cut()
        self._folder.cleanup()

    def point_at(self, database):
        with psycopg.connect(database) as conn:
            self._server = conn.info.host, conn.info.port

    def break_commit(self, chosen, fault):
        """`chosen` is a commit's number, counted from now, or a part of its name."""
        self.commits, self._chosen, self._fault = [], chosen, fault

    def cut(self):
        """Drop every client."""
        for client in list(self._clients):
            _hang_up(client)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=(self._listener.accept()[0],), daemon=True).start()

    def _serve(self, client):
        self._clients.add(client)
        with suppress(OSError, EOFError), client, self._connect() as server:
            muted, answered = threading.Event(), threading.Event()
            status = [b"I"]
            answers = threading.Thread(target=_answer, args=(server, client, status, muted, answered))
            answers.start()
            try:
                self._ask(client, server, status, muted, answered)
            finally:
                _hang_up(client)
                _hang_up(server)
                answers.join()
        self._clients.discard(client)

    def _ask(self, client, server, status, muted, answered):
        prepared, batch, queries, written = {}, b"", [], set()
        stream = client.makefile("rb")
        server.sendall(_message(stream, typed=False))
        while True:
            batch += (message := _message(stream))
            kind, fields = message[:1], message[5:].split(b"\0", 2)
            if kind == b"P":
                prepared[fields[0]] = fields[1]
            elif kind in b"BQ":
                queries.append((prepared[fields[1]] if kind == b"B" else fields[0]).decode())
            if kind in b"PBDE":
                continue
            query, last = "; ".join(queries), "".join(queries[-1:])
            written |= set(tables_written(query))
            if (status[0] == b"I" and not query.startswith("BEGIN")) or last in ("COMMIT", "ROLLBACK"):
                name = f"{'COMMIT of ' * (last == 'COMMIT')}{', '.join(sorted(written))}"
                lasts = written and last != "ROLLBACK" and "epoch = ANY" not in query  # not the heartbeat
                written.clear()
                if lasts and (fault := self._fault_for(name)):
                    break
            server.sendall(batch)
            batch, queries = b"", []

        def deliver():
            server.sendall(batch)
            assert answered.wait(20)

        muted.set()
        fault(name, deliver)

    def _fault_for(self, name):
        with self._lock:
            self.commits.append(name)
            if self._chosen == len(self.commits) - 1 or (
                isinstance(self._chosen, str) and self._chosen in name
            ):
                self._chosen = None
                return self._fault
        return None

    def _connect(self):
        host, port = self._server
        if not host.startswith("/"):
            return socket.create_connection((host, port))
        server = socket.socket(socket.AF_UNIX)
        try:
            server.connect(f"{host}/.s.PGSQL.{port}")
        except OSError:
            server.close()
            raise
        return server


def _answer(server, client, status, muted, answered):
    with suppress(OSError, EOFError), server.makefile("rb") as stream:
        while True:
            message = _message(stream)
            if ready := message[:1] == b"Z":
                status[0] = message[5:]
            if not muted.is_set():
                client.sendall(message)
            elif ready:
                answered.set()
    answered.set()
    _hang_up(client)


def _message(stream, typed=True):
    head = stream.read(4 + typed)
    if len(head) < 4 + typed:
        raise EOFError
    return head + stream.read(int.from_bytes(head[-4:]) - 4)


def _hang_up(connection):
    with suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)
