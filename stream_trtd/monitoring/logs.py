"""Structured logs, one line per record: `log.info("partitions assigned", extra={"partitions": [0, 1]})`."""

import json
import logging
import sys
import traceback
from collections import Counter
from typing import Any

from stream_trtd.decoding.timestamps import format_time
from stream_trtd.settings.monitoring import MonitoringSettings

_RATE_LIMIT_SECONDS = 30
_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime"}


def configure_logs(settings: MonitoringSettings) -> None:
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter() if settings.log_format == "json" else _TextFormatter())
    handler.addFilter(_RateLimitFilter())
    # Below WARNING, the Kafka clients log entire requests, including records and credentials.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    logging.getLogger("stream_trtd").setLevel(level)
    logging.captureWarnings(True)


def _is_application_record(record: logging.LogRecord) -> bool:
    return record.name.startswith("stream_trtd")


class _RateLimitFilter(logging.Filter):
    """Rate-limits library logs per call site: with the broker down, a client logs dozens per second."""

    def __init__(self) -> None:
        super().__init__()
        self._last_emit_times: dict[tuple[str, int], float] = {}
        self._dropped_counts: Counter[tuple[str, int]] = Counter()

    def filter(self, record: logging.LogRecord) -> bool:
        if _is_application_record(record):
            return True
        call_site = record.pathname, record.lineno
        if 0 <= record.created - self._last_emit_times.get(call_site, 0) < _RATE_LIMIT_SECONDS:
            self._dropped_counts[call_site] += 1
            return False
        self._last_emit_times[call_site] = record.created
        if dropped_count := self._dropped_counts.pop(call_site, 0):
            record.repeats_dropped = dropped_count
        return True


def _build_log_entry(record: logging.LogRecord) -> dict[str, Any]:
    entry = {
        "time": format_time(int(record.created * 1000)),
        "level": record.levelname.lower(),
        "message": record.getMessage(),
        "logger": record.name,
        **{name: value for name, value in vars(record).items() if name not in _STANDARD_FIELDS},
    }
    if record.exc_info and record.exc_info[0]:
        # An exception's message may contain input text, so log only its type and stack trace.
        entry["exception"] = record.exc_info[0].__name__
        frames = traceback.extract_tb(record.exc_info[2])
        entry["stack"] = [f"{frame.filename}:{frame.lineno} {frame.name}" for frame in frames]
    return entry


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return json.dumps(_build_log_entry(record), default=str)


class _TextFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = _build_log_entry(record)
        if _is_application_record(record):
            del entry["logger"]
        time, level, message = (entry.pop(name) for name in ("time", "level", "message"))
        escaped_message = "".join(char if char.isprintable() else ascii(char)[1:-1] for char in message)
        fields = (f"{name}={json.dumps(value, default=str)}" for name, value in entry.items())
        return " ".join([time, f"{level.upper():7}", escaped_message, *fields])
