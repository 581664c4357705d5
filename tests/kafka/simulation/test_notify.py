"""`notify`, against the in-memory Kafka and a local HTTP server."""

from email.utils import formatdate
from urllib.parse import urlsplit

import pytest

from stream_trtd.cli.main import main
from stream_trtd.errors import UserError
from stream_trtd.kafka.commands.notify import Notifier
from stream_trtd.notifications.webhook import Webhook
from stream_trtd.settings.notify import NotifySettings
from stream_trtd.trends.records import BreakingRecord, TopRecord, encode_trend
from tests.support.memory.clients import MemoryClients
from tests.support.memory.scheduler import SimulatedProcess
from tests.support.webhook import serve_webhook


@pytest.fixture
def receiver(memory):
    memory.kafka.create_topic("out.trends", 1)
    with serve_webhook(memory.clock.time) as new_receiver:
        yield new_receiver


def start_notifier(memory, receiver, **settings):
    process = SimulatedProcess()
    clients, topic_names = MemoryClients(memory.kafka, process), memory.command_arguments[1]
    memory.clock.spawn_task(
        Notifier(clients, topic_names, NotifySettings(**settings), Webhook(receiver.url)).run, process
    )
    memory.clock.sleep(30)
    return process


def announce_stories(memory, *cluster_ids):
    records = [BreakingRecord(cluster_id, "whale", [], cluster_id, 2.0, 10**12) for cluster_id in cluster_ids]
    values = [b"junk", *map(encode_trend, [*records, TopRecord(10**12, [])])]
    memory.kafka.write_records("out.trends", [(b"trends", value) for value in values])


def get_posted_ids(receiver):
    return [request.body["record"]["cluster_id"] for request in receiver.requests]


def test_starts_at_end_and_resumes_after_restart(memory, receiver):
    announce_stories(memory, 1)
    memory.clock.kill_process(start_notifier(memory, receiver))
    announce_stories(memory, 2, 3)
    memory.clock.kill_process(start_notifier(memory, receiver))
    announce_stories(memory, 4)
    start_notifier(memory, receiver)
    assert get_posted_ids(receiver) == [2, 3, 4]


def test_retries_in_order_with_one_key_and_honours_retry_after(memory, receiver, caplog):
    start_notifier(memory, receiver)
    retry_time = int(memory.clock.time()) + 500
    receiver.responses += [
        (429, {"Retry-After": "120"}),
        (503, {"Retry-After": formatdate(retry_time, usegmt=True)}),
        (0, {}),
        (500, {"Retry-After": "soon"}),
    ]
    announce_stories(memory, 1, 2)
    memory.clock.sleep(600)
    assert get_posted_ids(receiver) == [1, 1, 1, 1, 1, 2]
    first, second, third, *_ = receiver.requests
    assert second.time - first.time >= 120
    assert third.time >= retry_time
    keys = {(request.headers["Idempotency-Key"], request.body["key"]) for request in receiver.requests[:5]}
    assert keys == {("out:1:1000000000000",) * 2}
    assert "secret-token" not in str([vars(entry) for entry in caplog.records])


def test_standby_delivers_alert_that_killed_notifier_was_retrying(memory, receiver):
    process = start_notifier(memory, receiver)
    receiver.responses.append((503, {"Retry-After": "1000"}))
    announce_stories(memory, 1)
    memory.clock.sleep(5)
    memory.clock.kill_process(process)
    start_notifier(memory, receiver)
    start_notifier(memory, receiver)
    announce_stories(memory, 2)
    memory.clock.sleep(5)
    assert get_posted_ids(receiver) == [1, 1, 2]


@pytest.mark.parametrize("status", [302, 404])
def test_permanent_failure_exits_and_keeps_alert(memory, receiver, status):
    start_notifier(memory, receiver)
    receiver.responses.append((status, {"Location": "/login"}))
    announce_stories(memory, 1)
    with pytest.raises(UserError, match=f"HTTP {status}"):
        memory.clock.sleep(5)
    start_notifier(memory, receiver)
    assert get_posted_ids(receiver) == [1, 1]


def test_notifiers_with_different_filters_are_independent(memory, receiver):
    start_notifier(memory, receiver, min_size=20)
    start_notifier(memory, receiver, match=("whale",))
    announce_stories(memory, 10, 20)
    memory.clock.sleep(5)
    assert sorted(get_posted_ids(receiver)) == [10, 20, 20]


@pytest.mark.parametrize(
    "url", ["", "secret-token", "ftp://localhost/secret-token", "http://localhost:x/secret-token"]
)
def test_invalid_url_is_refused_and_not_printed(url, receiver, tmp_path, capsys):
    (path := tmp_path / "url").write_text(url)
    flags = ["--output-topic=out", f"--bootstrap-servers={urlsplit(receiver.url).netloc}"]
    for argument in (str(path), "http://localhost/secret-token"):
        assert main(["notify", *flags, f"--webhook-url-file={argument}"]) == 2
        error = capsys.readouterr().err
        assert "webhook_url_file" in error
        assert "secret-token" not in error
