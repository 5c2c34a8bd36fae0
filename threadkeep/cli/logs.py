"""The log of a command that keeps running, as lines on stderr."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime

from threadkeep.cli import output


class _Lines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        ids = "".join(
            f" {name}={output.data(value)}"
            for name in ("thread_id", "run_id", "call_id")
            if (value := getattr(record, name, None))
        )
        text = self.format(record).replace("\n", "\n  | ")
        output.note(f"{datetime.now().astimezone():%Y-%m-%dT%H:%M:%S%z} {record.levelname} {text}{ids}")


@contextmanager
def logging_to_stderr(verbose: bool) -> Iterator[None]:
    """Log to stderr, unless the user's code has set logging up."""
    log = logging.getLogger("threadkeep")
    with ExitStack() as restore:
        if verbose:
            restore.callback(log.setLevel, log.level)
            log.setLevel(logging.INFO)
        if not log.hasHandlers():
            log.addHandler(lines := _Lines())
            restore.callback(log.removeHandler, lines)
        yield
