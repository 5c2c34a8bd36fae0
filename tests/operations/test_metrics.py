"""Metrics, as Prometheus's own exporter writes them and, where it is installed, as Prometheus reads them."""

import json
import re
import shutil
import signal
import socket
import subprocess
import sys
import urllib.parse
import urllib.request
from contextlib import ExitStack, contextmanager, suppress

import pytest
from opentelemetry import metrics
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider
from prometheus_client import generate_latest
from prometheus_client.parser import text_string_to_metric_families

from tests.faults.proxy import Proxy
from tests.operations.test_usage import Crew
from tests.support import replies, until
from tests.test_docs import ROOT
from threadkeep import App, RunFailed, ToolError, meters, tool
from threadkeep.graphs import agent
from threadkeep.testing import calls

PAGE = (ROOT / "docs/how-to/observability.md").read_text().split("## Metrics")[1].split("## Traces")[0]


@tool
def charge(how: str) -> str:
    """Charge."""
    raise ToolError("Declined.") if how == "declined" else ConnectionError("reset")


def graphs():
    script = calls("charge", how="declined"), calls("charge", how="secret")
    return Crew().graphs | {"card": agent(replies(*script), tools=[charge])}


GRAPHS = graphs()


def samples(text):
    return [sample for family in text_string_to_metric_families(text) for sample in family.samples]


def total(found, name, **labels):
    """The sum of the samples that have these labels, or `None` if there is none."""
    values = [s.value for s in found if s.name == name and s.labels.items() >= labels.items()]
    return sum(values) if values else None


@pytest.fixture
def scrape(monkeypatch):
    provider = MeterProvider([PrometheusMetricReader()])
    monkeypatch.setattr(metrics, "get_meter_provider", lambda: provider)  # the real one can be set only once
    yield lambda: samples(generate_latest().decode())
    provider.shutdown()


def test_without_a_provider_nothing_is_measured():
    assert meters.current() is None


@pytest.mark.slow
def test_the_manuals_metrics_tell_what_happened(make_app, scrape):
    app = make_app(graphs())
    app.run("top", "hi", user="secret")
    app.run("low", "pay")
    app.run("card", "go")
    with pytest.raises(RunFailed) as failed:
        app.run("low", "pay", max_tokens=1)
    app.compensate(failed.value.run.id)
    app.submit("low", "hi"), app.submit("low", "hi"), app.submit("low", "hi", start=3600)
    with app.metrics():
        found = scrape()

    def value(name, **labels):
        return total(found, f"threadkeep_{name}", **labels)

    assert value("runs_ended_total", threadkeep_run_status="failed") == 1
    assert value("runs_ended_total", gen_ai_agent_name="mid", threadkeep_run_status="succeeded") == 1
    assert value("tokens_total", gen_ai_agent_name="top", gen_ai_token_type="input") == 500
    assert value("tokens_total") == total(found, "gen_ai_client_token_usage_sum") == 770
    assert value("cost_total") == pytest.approx(7)
    attempts = {
        e: value("call_duration_seconds_count", error_type=e) for e in ("ToolError", "ConnectionError")
    }
    assert attempts == {"ToolError": 1, "ConnectionError": 1}
    assert [value("queue_length", gen_ai_agent_name=name) for name in ("low", "top")] == [2, 0]
    assert (value("calls_in_doubt"), value("calls_failed", gen_ai_tool_name="charge")) == (1, 1)
    assert value("requests_waiting") == len(app.approvals.pending()) >= 2
    assert (value("runs_delayed"), value("runs_failed"), value("database_up"), value("workers")) == (
        1,
        1,
        1,
        0,
    )
    assert 0 < value("requests_age_seconds") < 60

    names = {
        re.sub("_(count|sum|bucket)$", "", s.name) for s in found if re.match("threadkeep|gen_ai", s.name)
    }
    rows = re.findall(r"^\| (`.*?`) \|", PAGE, re.MULTILINE)
    assert names == set(re.findall(r"\w+", " ".join(rows)))
    assert "secret" not in str(found)
    assert total(scrape(), "threadkeep_database_up") is None


def test_gauges_follow_the_database_and_admit_when_it_is_gone(database, scrape):
    with ExitStack() as outage:
        url = outage.enter_context(Proxy(database)).url
        with App(graphs(), url, reconnect=0) as app, app.metrics(every=0.05):
            app.run("low", "pay")
            until(lambda: total(scrape(), "threadkeep_requests_waiting") == 1)
            outage.close()
            until(lambda: total(scrape(), "threadkeep_database_up") == 0)
            assert total(scrape(), "threadkeep_requests_waiting") is None


@pytest.mark.slow
def test_two_databases_are_told_apart(new_database, scrape):
    with App(graphs(), new_database()) as one, App({}, new_database()) as other:
        one.run("low", "pay")
        with one.metrics(), other.metrics():
            assert sorted(s.value for s in scrape() if s.name == "threadkeep_requests_waiting") == [0, 1]


def test_commands_refuse_what_cannot_be_served(cli, make_app, request):
    make_app().status()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot be served at" in cli("metrics", "--port", taken.getsockname()[1], code=1).err
    request.getfixturevalue("scrape")
    assert "has set an OpenTelemetry meter provider" in cli("metrics", "--port", 0, code=1).err


def get(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=10) as response:
        return response.read().decode()


@contextmanager
def serving(database, *words):
    """Runs a command, and gives the address of its metrics."""
    command = [sys.executable, "-m", "threadkeep", *words, "--database", database]
    with subprocess.Popen(command, cwd=ROOT, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield next(line for line in process.stderr if "/metrics" in line).split()[-1]
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate(timeout=30)
    assert process.returncode in (0, 143)


WORKER = "worker", "--app", "tests.operations.test_metrics:GRAPHS", "--metrics-port", "0"


@pytest.mark.slow
def test_worker_and_metrics_commands_serve_them(make_app, database):
    app = make_app(graphs())
    run = app.submit("card", "go")
    with serving(database, *WORKER) as url:
        app.wait(run.id, timeout=20)
        until(lambda: total(samples(get(url)), "threadkeep_call_duration_seconds_count") == 2)
        assert total(samples(get(url)), "threadkeep_database_up") == 1
    with serving(database, "metrics", "--port", "0") as url:
        assert total(samples(get(url)), "threadkeep_calls_in_doubt") == 1


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not installed")
def test_prometheus_scrapes_a_worker_and_takes_the_manuals_alerts(make_app, database, tmp_path):
    app = make_app(graphs())
    app.run("card", "go")
    app.submit("top", "hi")
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"

    def query(promql):
        with suppress(OSError):
            answer = json.loads(get(f"http://{address}/api/v1/query?query={urllib.parse.quote(promql)}"))
            return [float(series["value"][1]) for series in answer["data"]["result"]]

    with serving(database, *WORKER) as url:
        job = {
            "job_name": "t",
            "scrape_interval": "200ms",
            "static_configs": [{"targets": [url.split("/")[2]]}],
        }
        (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
        command = ["prometheus", "--config.file=prometheus.yml", f"--web.listen-address={address}"]
        with subprocess.Popen([*command, "--storage.tsdb.path=data"], cwd=tmp_path) as prometheus:
            try:
                until(lambda: query('sum(threadkeep_tokens_total{gen_ai_agent_name="top"})') == [550], 40)
                alerts = re.search(r"```promql\n(.*?)\n```", PAGE, re.DOTALL)[1].splitlines()
                assert list(map(query, alerts)) == [[1], [], [], [], [], []]
            finally:
                prometheus.kill()
