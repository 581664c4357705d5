import socket
from urllib.parse import urlsplit

import pytest

from stream_trtd.errors import SettingError
from stream_trtd.monitoring.http_server import HttpResponse, serve_http
from stream_trtd.monitoring.server import serve_metrics
from stream_trtd.settings.monitoring import MonitoringSettings
from tests.support.web import fetch_url


@pytest.fixture(scope="module")
def monitor():
    with serve_metrics(MonitoringSettings(metrics_port=0, stall_seconds=1)) as running_monitor:
        yield running_monitor


def test_metrics_server_binds_loopback_and_serves_no_page_routes(monitor):
    assert urlsplit(monitor.url).hostname == "127.0.0.1"
    assert "stream_trtd_messages_total" in fetch_url(f"{monitor.url}/metrics").text
    assert [fetch_url(monitor.url + path).status for path in ("/", "/api/overview", "/api/clusters/0")] == [
        404
    ] * 3


def test_readyz_returns_503_until_ready(monitor):
    assert fetch_url(f"{monitor.url}/readyz").status == 503
    monitor.health.ready = True
    assert fetch_url(f"{monitor.url}/readyz").status == 200


def test_healthz_returns_503_with_name_of_stalled_loop(monitor, monkeypatch):
    monkeypatch.setattr(monitor.health, "_clock", lambda: 0)
    monitor.health.record_heartbeat("learner")
    assert fetch_url(f"{monitor.url}/healthz").status == 200
    monkeypatch.setattr(monitor.health, "_clock", lambda: 1.05)
    response = fetch_url(f"{monitor.url}/healthz")
    assert (response.status, response.text.partition(":")[0]) == (503, "learner")
    assert fetch_url(f"{monitor.url}/livez").status == 200
    assert "stream_trtd_healthy 0.0" in fetch_url(f"{monitor.url}/metrics").text
    monitor.health.unregister_loop("learner")
    assert fetch_url(f"{monitor.url}/healthz").status == 200


def test_idle_connection_does_not_block_probe(monitor):
    with socket.create_connection(("127.0.0.1", urlsplit(monitor.url).port)):
        assert fetch_url(f"{monitor.url}/metrics", "HEAD")[::2] == (200, "")


def test_rejects_explicit_port_in_use(monitor):
    settings = MonitoringSettings(metrics_port=urlsplit(monitor.url).port)
    with pytest.raises(SettingError, match=r"already in use.*metrics_port"), serve_metrics(settings):
        pass


def test_falls_back_to_ephemeral_port_when_default_is_in_use(monitor):
    occupied_port = urlsplit(monitor.url).port
    with serve_http("metrics", "127.0.0.1", None, occupied_port, lambda *_: HttpResponse(b"second")) as url:
        assert fetch_url(url).text == "second"


def test_the_page_cannot_share_the_metrics_port():
    with pytest.raises(SettingError, match="page_port"):
        MonitoringSettings(metrics_port=9000, page_port=9000)


@pytest.mark.parametrize("name", ["page_host", "metrics_host"])
def test_rejects_empty_host(name):
    with pytest.raises(SettingError, match=name):
        MonitoringSettings(**{name: ""})
