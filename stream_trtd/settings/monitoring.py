"""Settings of the HTTP servers and logging."""

import re
from dataclasses import dataclass
from typing import Literal

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting

DEFAULT_METRICS_PORT = 9464
DEFAULT_PAGE_PORT = 8464


def _check_host(name: str, host: str) -> None:
    # An empty host, such as from an unset shell variable, would bind to every interface.
    if not re.fullmatch(r"[A-Za-z0-9._:%-]+", host):
        raise SettingError(f"{name} must be an IP address or a host name, not {host!r}")


@dataclass(frozen=True)
class PageSettings(Section):
    """Live page"""

    page: bool = define_setting(True, "serve the live page, which shows users' messages")
    page_host: str = define_setting("127.0.0.1", "address that the page listens on")
    page_port: int | None = define_setting(
        None,
        f"port of the page; by default {DEFAULT_PAGE_PORT}, or a free port if that is in use",
        low=0,
        high=65535,
    )
    page_allowed_hosts: tuple[str, ...] = define_setting(
        (), "allowed Host header names, besides localhost and IP addresses"
    )

    def validate_fields(self) -> None:
        _check_host("page_host", self.page_host)


@dataclass(frozen=True)
class MonitoringSettings(PageSettings):
    """Monitoring"""

    metrics_host: str = define_setting("127.0.0.1", "address that /metrics and the health probes listen on")
    metrics_port: int | None = define_setting(
        None,
        f"port of the metrics server; by default {DEFAULT_METRICS_PORT}, or a free port if that is in use",
        low=0,
        high=65535,
    )
    top_clusters: int = define_setting(
        10, "clusters named in the metrics: this many by volume, and as many by trend", low=0, high=50
    )
    stall_seconds: float = define_setting(60.0, "time without progress after which /healthz fails", low=1)
    log_format: Literal["text", "json"] = define_setting("text", "format of the log lines on standard error")
    log_level: Literal["debug", "info", "warning", "error"] = define_setting(
        "info", "minimum severity that is logged"
    )

    def validate_fields(self) -> None:
        super().validate_fields()
        _check_host("metrics_host", self.metrics_host)
        if self.page and self.page_port and self.page_port == self.metrics_port:
            raise SettingError(
                "page_port must differ from metrics_port, since the page shows users' messages"
            )
