"""Runs the Compose feeder, the daemon and Prometheus, and evaluates the dashboard and alert queries."""

import json
import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
import yaml

from tests.support.broker.node import find_free_port
from tests.support.deployment.deployment import Deployment
from tests.support.deployment.instance import wait_until
from tests.support.programs import require_program, run_and_capture
from tests.support.web import fetch_url

DEPLOY = Path(__file__).parents[2] / "deploy"
DASHBOARD = json.loads((DEPLOY / "grafana" / "dashboards" / "stream-trtd.json").read_text())


@contextmanager
def run_process(*command, **options):
    with subprocess.Popen(command, start_new_session=True, **options) as process:
        try:
            yield
        finally:
            os.killpg(process.pid, signal.SIGKILL)


def run_feeder(address, topic):
    [command] = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]["feeder"]["command"]
    command = command.replace("-b kafka:19092 -t messages", f"-b {address} -t {topic}")
    assert address in command
    return run_process(
        "sh", "-c", command, env=os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.defpath}"}
    )


@contextmanager
def run_prometheus(target, directory):
    config = yaml.safe_load((DEPLOY / "prometheus" / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "1s"}
    config["rule_files"] = [str(DEPLOY / "prometheus" / name) for name in config["rule_files"]]
    config["scrape_configs"][0]["static_configs"] = [{"targets": [target]}]
    (directory / "prometheus.yml").write_text(yaml.safe_dump(config))
    address = f"127.0.0.1:{find_free_port()}"

    def call_api(path, **parameters):
        with suppress(ConnectionError):
            response = fetch_url(f"http://{address}/api/v1/{path}?{urlencode(parameters)}")
            assert response.status in (200, 503), response.text
            return response.json()["data"] if response.status == 200 else None

    # Debian's build defaults to the system-wide configuration and storage paths.
    paths = f"--config.file={directory / 'prometheus.yml'}", f"--storage.tsdb.path={directory / 'storage'}"
    with run_process(
        require_program("prometheus"), *paths, f"--web.listen-address={address}", "--log.level=warn"
    ):
        wait_until(lambda: call_api("rules"), "Prometheus")
        yield call_api


@pytest.fixture(scope="module")
def stack(broker, tmp_path_factory):
    directory = tmp_path_factory.mktemp("stack")
    with Deployment(broker, "monitored", directory) as deployment:
        daemon = deployment.create_input().start_instance()
        with (
            run_prometheus(
                urlsplit(daemon.wait_for_log_entry("starting")["metrics"]).netloc, directory
            ) as call_api,
            run_feeder(broker.address, deployment.input),
        ):
            deployment.kafka.write_records(
                deployment.input, [(None, b'{"text": "Quillhaven zeppelin"}'), (None, b"{")]
            )
            deployment.stream = (message | {"time": None} for message in deployment.stream)
            deployment.produce_messages(2000)
            wait_until(lambda: daemon.get_metric("messages_total") > 2050, "the feeder's messages")
            yield daemon, call_api


def query_values(call_api, expression):
    return [
        sample["value"][1]
        for sample in call_api("query", query=expression)["result"]
        if sample["value"][1] != "NaN"
    ]


def test_every_dashboard_query_returns_data(stack):
    _, call_api = stack
    queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
    assert len(queries) > 30
    for query in queries:
        # Remove the `or vector(0)` fallback, which returns data even for a misspelled metric name.
        query = (
            query.replace("$job", "stream-trtd")
            .replace("$__rate_interval", "1m")
            .replace(" or vector(0)", "")
        )
        wait_until(lambda query=query: query_values(call_api, query), query, timeout_seconds=30)
    metric, label = re.fullmatch(
        r"label_values\((\w+), (\w+)\)", DASHBOARD["templating"]["list"][1]["query"]
    ).groups()
    assert call_api(f"label/{label}/values", **{"match[]": metric}) == ["stream-trtd"]


def test_alert_series_exist_and_all_rules_evaluate(stack):
    _, call_api = stack
    selectors = set(
        re.findall(r"stream_trtd_\w+(?:\{.*?\})?", (DEPLOY / "prometheus" / "alerts.yml").read_text())
    )
    assert len(selectors) > 10
    for selector in selectors:
        wait_until(lambda selector=selector: query_values(call_api, selector), selector, timeout_seconds=30)
    wait_until(
        lambda: {rule["health"] for rule in call_api("rules")["groups"][0]["rules"]} == {"ok"}, "the rules"
    )


def test_message_text_appears_on_page_but_not_in_metrics_or_logs(stack):
    daemon, _ = stack

    def fetch_examples():
        stories = json.loads(daemon.http_get("page", "/api/overview")[1]).get("stories")
        return stories and json.loads(daemon.http_get("page", f"/api/clusters/{stories[0]['id']}")[1]).get(
            "examples"
        )

    texts = [*wait_until(fetch_examples, "the page"), "Quillhaven"]
    metrics = daemon.http_get("metrics", "/metrics")[1]
    assert not any(text in metrics or text in daemon.output for text in texts)
    assert daemon.get_metric("messages_total", outcome="dead_letter") == 1
    assert run_and_capture(require_program("promtool", "prometheus"), "check", "metrics", input=metrics) == ""
