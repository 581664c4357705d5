"""The deadline on client calls that ignore their own timeouts."""

import threading

import pytest

from stream_trtd.kafka.clients.deadline import enforce_deadline
from stream_trtd.kafka.clients.interface import ClientError, FencedError


class BlockingClient:
    def __init__(self):
        self.unblocked, self.closed, self.commit_count = threading.Event(), threading.Event(), 0

    def send_offsets(self):
        self.unblocked.wait()

    def commit(self):
        self.commit_count += 1

    def poll(self, timeout, max_records):
        return [timeout, max_records]

    def abort(self):
        raise FencedError("fenced")

    def get_positions(self):
        return {}

    def close(self):
        self.closed.set()


def test_results_and_errors_reach_the_caller():
    client = BlockingClient()
    proxy = enforce_deadline(client)
    with pytest.raises(FencedError):
        proxy.abort()
    assert proxy.poll(1, max_records=2) == [1, 2]
    proxy.close()
    proxy.close()
    assert client.closed.wait(30)


def test_blocked_call_fails_the_client_which_closes_once_the_call_returns():
    client = BlockingClient()
    proxy = enforce_deadline(client, 0.05)

    for call in (proxy.send_offsets, proxy.commit):
        with pytest.raises(ClientError, match=r"send_offsets call did not return within 0\.05 s"):
            call()
    assert proxy.get_positions() == {}
    proxy.close()
    assert not client.closed.is_set()
    client.unblocked.set()

    assert client.closed.wait(30)
    assert client.commit_count == 0
