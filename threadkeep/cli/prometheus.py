"""Serves this process's metrics for Prometheus. It needs the `prometheus` extra."""

from collections.abc import Iterator
from contextlib import contextmanager

from opentelemetry import metrics
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import start_http_server

from threadkeep import meters
from threadkeep.errors import UsageError


@contextmanager
def serving(host: str, port: int) -> Iterator[int]:
    """Gives the port, which the system chooses if it was 0."""
    if meters.current():
        raise UsageError(
            "Your code has set an OpenTelemetry meter provider, and a process has only one. Leave out the port: "
            "a worker then reports to that provider."
        )
    try:
        server, _ = start_http_server(port, host)
    except OSError as error:
        raise UsageError(f"Metrics cannot be served at {host}:{port}: {error.strerror}.") from None
    metrics.set_meter_provider(MeterProvider([PrometheusMetricReader()]))
    try:
        yield server.server_port
    finally:
        server.shutdown()
        server.server_close()
