import json
import logging

import pytest

from stream_trtd.monitoring.logs import configure_logs
from stream_trtd.settings.monitoring import MonitoringSettings

log = logging.getLogger("stream_trtd.example")


@pytest.fixture(autouse=True)
def isolated_logging(monkeypatch):
    monkeypatch.setattr(logging.root, "handlers", [])
    logging.getLogger("kafka").setLevel(logging.NOTSET)  # An earlier `check` test may have disabled it.
    yield
    logging.captureWarnings(False)
    logging.root.setLevel(logging.WARNING)
    logging.getLogger("stream_trtd").setLevel(logging.NOTSET)


def test_json_log_includes_extra_fields(capsys):
    configure_logs(MonitoringSettings(log_format="json"))
    log.debug("too fine")
    log.info("assigned", extra={"partitions": [0, 1]})
    entry = json.loads(capsys.readouterr().err)
    assert entry.pop("time").endswith("Z")
    assert entry == {"level": "info", "message": "assigned", "logger": log.name, "partitions": [0, 1]}


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_log_entry_escapes_newlines_and_control_characters(capsys, log_format):
    configure_logs(MonitoringSettings(log_format=log_format))
    log.warning("a\nb\x1b[2J", extra={"topic": "c\r\nd\x1b[2J"})
    assert capsys.readouterr().err.removesuffix("\n").isprintable()


def test_logs_exception_type_and_stack_without_message(capsys):
    configure_logs(MonitoringSettings())
    try:
        float("a private message")
    except ValueError:
        log.exception("failed")
    line = capsys.readouterr().err
    assert "ValueError" in line
    assert "test_logs.py" in line
    assert "private" not in line


def test_debug_level_does_not_enable_kafka_client_request_logs(capsys):
    configure_logs(MonitoringSettings(log_level="debug"))
    log.debug("ours")
    logging.getLogger("kafka.net").info("a request with a password")
    logging.getLogger("kafka.net").warning("broker away")
    assert [line.split()[2] for line in capsys.readouterr().err.splitlines()] == ["ours", "broker"]


def test_rate_limits_library_logs_but_not_application_logs(capsys):
    configure_logs(MonitoringSettings(log_format="json"))
    for second in range(1000, 1040):
        for name in ("kafka.net", log.name):
            logging.root.handle(logging.makeLogRecord({"name": name, "levelno": 40, "created": second}))
    entries = [json.loads(line) for line in capsys.readouterr().err.splitlines()]
    assert [entry.get("repeats_dropped") for entry in entries if entry["logger"] == "kafka.net"] == [None, 29]
    assert len(entries) == 42
