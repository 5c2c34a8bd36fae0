"""Puts a Postgres further away: a relay, in a process of its own, that holds up what clients send."""

import multiprocessing
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import Any

import psycopg
from psycopg.conninfo import make_conninfo


@dataclass(frozen=True)
class Relay:
    url: str
    _trips: Any

    @property
    def trips(self) -> int:
        """How often a client has sent something after an answer."""
        return int(self._trips.value)


@contextmanager
def away(url: str, milliseconds: float) -> Iterator[Relay]:
    """A relay through which each round trip to the server takes at least this much longer."""
    with psycopg.connect(url) as conn:
        server = conn.info.host, conn.info.port
    processes = multiprocessing.get_context("spawn")
    trips = processes.Value("q")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        relay = processes.Process(
            target=_relay, args=(listener, *server, milliseconds / 1000, trips), daemon=True
        )
        relay.start()
        try:
            yield Relay(make_conninfo(url, host="127.0.0.1", port=listener.getsockname()[1]), trips)
        finally:
            relay.kill()
            relay.join()


def _relay(listener: socket.socket, host: str, port: int, delay: float, trips: Any) -> None:
    while True:
        client = listener.accept()[0]
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if host.startswith("/"):
            (server := socket.socket(socket.AF_UNIX)).connect(f"{host}/.s.PGSQL.{port}")
        else:
            server = socket.create_connection((host, port))
            server.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        line = _Line(client, server, delay, trips)
        for work in (line.hear, line.deliver, line.answer):
            threading.Thread(target=work, daemon=True).start()


class _Line:
    """One connection. As on a long wire, packets that leave together arrive together."""

    def __init__(self, client: socket.socket, server: socket.socket, delay: float, trips: Any) -> None:
        self._client, self._server, self._delay, self._trips = client, server, delay, trips
        self._on_the_way: SimpleQueue[tuple[float, bytes]] = SimpleQueue()
        self._is_answered = True

    def hear(self) -> None:
        with suppress(OSError):
            while data := self._client.recv(1 << 20):
                self._on_the_way.put((time.monotonic() + self._delay, data))
                with self._trips.get_lock():
                    self._trips.value += self._is_answered
                    self._is_answered = False
        self._on_the_way.put((0, b""))

    def deliver(self) -> None:
        with suppress(OSError):
            for due, data in iter(self._on_the_way.get, (0, b"")):
                time.sleep(max(0, due - time.monotonic()))
                self._server.sendall(data)
            self._server.shutdown(socket.SHUT_RDWR)

    def answer(self) -> None:
        with suppress(OSError), self._client, self._server:
            while data := self._server.recv(1 << 20):
                self._is_answered = True
                self._client.sendall(data)
