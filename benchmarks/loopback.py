"""An HTTP server on loopback, for stand-ins that real clients talk to."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Response = tuple[int, Mapping[str, str], str]
"""A status, headers and a body."""


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def serving(respond: Callable[[Any], Response | None]) -> Iterator[str]:
    """Give the JSON of each POST to `respond`, and yield the URL. `None` closes the connection with no answer."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            size = int(self.headers["content-length"])
            with suppress(ConnectionError):  # the client was killed
                if len(body := self.rfile.read(size)) == size and (response := respond(json.loads(body))):
                    status, headers, text = response
                    self.send_response(status)
                    for name, value in {"content-length": str(len(text.encode())), **headers}.items():
                        self.send_header(name, value)
                    self.end_headers()
                    self.wfile.write(text.encode())

        def log_message(self, *_: Any) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
