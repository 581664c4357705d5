"""A TCP proxy in front of the benchmark's broker, which counts the bytes that its clients exchange."""

import socket
import struct
import threading
from collections import Counter
from contextlib import suppress

from kafka.protocol.api_key import ApiKey
from kafka.protocol.producer import ProduceRequest

from tests.support.broker.node import HOST, find_free_port

_LENGTH_BYTES = 4


class CountingProxy:
    """Create it before `broker` starts: it adds a listener that advertises `address`.

    `sent_bytes` counts requests by API name, and the record batches of produce requests by topic.
    """

    def __init__(self, broker):
        self._broker_port, port = find_free_port(), find_free_port()
        self.address = f"{HOST}:{port}"
        self.sent_bytes, self.received_bytes = Counter(), 0
        self._lock = threading.Lock()
        self._server = socket.create_server((HOST, port))
        broker.listeners["COUNTED"] = "PLAINTEXT", f"{HOST}:{self._broker_port}"
        broker.properties["advertised.listeners"] = f"PLAINTEXT://{broker.address},COUNTED://{self.address}"
        threading.Thread(target=self._accept_connections, daemon=True).start()

    def take_counts(self):
        """Return `sent_bytes` and `received_bytes`, and reset them."""
        with self._lock:
            counts = self.sent_bytes, self.received_bytes
            self.sent_bytes, self.received_bytes = Counter(), 0
        return counts

    def _accept_connections(self):
        while True:
            client, _ = self._server.accept()
            upstream = socket.create_connection((HOST, self._broker_port))
            for connection in (client, upstream):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for route in ((client, upstream, self._count_request), (upstream, client, self._count_response)):
                threading.Thread(target=_forward_frames, args=route, daemon=True).start()

    def _count_request(self, frame):
        key, version = struct.unpack_from(">hh", frame, _LENGTH_BYTES)
        api_key, counts = ApiKey(key), Counter()
        if api_key == ApiKey.Produce:
            for topic in ProduceRequest.decode(frame, version, header=True, framed=True).topic_data:
                counts[topic.name] += sum(len(partition.records) for partition in topic.partition_data)
        counts[api_key.name] = len(frame) - counts.total()
        with self._lock:
            self.sent_bytes += counts

    def _count_response(self, frame):
        with self._lock:
            self.received_bytes += len(frame)


def _forward_frames(source, destination, count_frame):
    with suppress(OSError), source, source.makefile("rb") as reader:
        while prefix := reader.read(_LENGTH_BYTES):
            destination.sendall(frame := prefix + reader.read(length := int.from_bytes(prefix, "big")))
            if len(frame) == _LENGTH_BYTES + length:
                count_frame(frame)
    with suppress(OSError):
        destination.shutdown(socket.SHUT_RDWR)
