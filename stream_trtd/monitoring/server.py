"""The HTTP server for /metrics, /healthz, /livez and /readyz. It serves no message text."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4

from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.http_server import HttpRequest, HttpResponse, serve_http
from stream_trtd.monitoring.metrics import Metrics
from stream_trtd.settings.monitoring import DEFAULT_METRICS_PORT, MonitoringSettings


@dataclass(frozen=True)
class Monitor:
    metrics: Metrics
    health: Health
    url: str


@contextmanager
def serve_metrics(settings: MonitoringSettings) -> Iterator[Monitor]:
    registry = CollectorRegistry()
    ProcessCollector(registry=registry)
    health = Health(settings.stall_seconds)
    metrics = Metrics(registry, health, settings.top_clusters)

    def handle_request(request: HttpRequest) -> HttpResponse:
        path = request.path
        if request.method == "POST":
            return HttpResponse(b"use GET or HEAD\n", 405, headers={"Allow": "GET, HEAD"})
        if path == "/metrics":
            return HttpResponse(generate_latest(registry), content_type=CONTENT_TYPE_PLAIN_0_0_4)
        if path in ("/healthz", "/livez"):
            loops = health.get_stalled_loops() if path == "/healthz" else health.get_hung_loops()
            return _build_probe_response(
                [f"{loop}: no progress for {age_seconds:.0f} s" for loop, age_seconds in loops.items()]
            )
        if path == "/readyz":
            return _build_probe_response([] if health.ready else ["not ready: restoring state, or stopping"])
        return HttpResponse(b"not found: try /metrics, /healthz, /livez or /readyz\n", 404)

    with serve_http(
        "metrics", settings.metrics_host, settings.metrics_port, DEFAULT_METRICS_PORT, handle_request
    ) as url:
        yield Monitor(metrics, health, url)


def _build_probe_response(problems: list[str]) -> HttpResponse:
    return HttpResponse(("\n".join(problems or ["ok"]) + "\n").encode(), 503 if problems else 200)
