"""One KRaft node, which tests may stop, kill and restart."""

import random
import shutil
import signal
import socket
import struct
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from kafka import KafkaAdminClient
from kafka.errors import KafkaError

from tests.support.broker.jars import build_java_command

HOST = "127.0.0.1"
START_TIMEOUT_SECONDS = 120

SINGLE_NODE_PROPERTIES = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "PLAINTEXT",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "share.coordinator.state.topic.replication.factor": 1,
    "share.coordinator.state.topic.min.isr": 1,
    "auto.create.topics.enable": "false",
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 1000,
    "log.initial.task.delay.ms": 0,
    "log.retention.check.interval.ms": 1000,
    "log.cleaner.backoff.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "num.network.threads": 2,
    "num.io.threads": 2,
    # A killed node can register again only after its previous session has expired.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
}


def find_free_port():
    """Return a free port below the ephemeral range, which no outgoing connection takes during a restart."""
    while True:
        port = random.SystemRandom().randrange(10_000, 32_000)
        with socket.socket() as probe:
            try:
                probe.bind((HOST, port))
            except OSError:
                continue
        return port


class Broker:
    """A broker process. As a context manager, it starts on entry, and is killed and deleted on exit."""

    def __init__(self, properties=None, *, port=None, directory=None):
        self.directory = Path(directory or tempfile.mkdtemp(prefix="stream-trtd-broker-"))
        self.log = self.directory / "broker.log"
        self.port = port or find_free_port()
        self.address = f"{HOST}:{self.port}"
        self.properties = SINGLE_NODE_PROPERTIES | (properties or {})
        self.listeners = {
            "PLAINTEXT": ("PLAINTEXT", self.address),
            "CONTROLLER": ("PLAINTEXT", f"{HOST}:{find_free_port()}"),
        }
        self.format_options = []
        self.classes = []
        self.is_frozen = False
        self.process = None

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        self.kill()
        shutil.rmtree(self.directory)

    def start(self, *, detached=False):
        """Start the broker and block until it serves requests. A restart keeps its address and data."""
        self.launch_process(detached)
        self.wait_until_serving()
        return self

    def launch_process(self, detached=False):
        configuration = self._write_configuration()
        with self.log.open("ab") as log:
            if not (self.directory / "data").exists():
                storage = ["format", "--cluster-id", "c3RyZWFtLXRydGQtdGVzdA", "--config", configuration]
                command = build_java_command(
                    "kafka.tools.StorageTool", *storage, *self.format_options, classes=self.classes
                )
                subprocess.run(command, stdout=log, check=True)
            self.process = subprocess.Popen(
                build_java_command("kafka.Kafka", configuration, classes=self.classes),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=detached,
            )

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    @contextmanager
    def suspend_process(self):
        self.process.send_signal(signal.SIGSTOP)
        self.is_frozen = True
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)
            self.is_frozen = False

    def truncate_log(self, topic, partition, end_offset):
        """Simulate a power loss by deleting the batches from `end_offset` on. The broker must be stopped."""
        (path,) = (self.directory / "data" / f"{topic}-{partition}").glob("*.log")
        log, size = path.read_bytes(), 0
        while size < len(log) and (header := struct.unpack_from(">qi", log, size))[0] < end_offset:
            size += 12 + header[1]
        assert size < len(log), f"no batch of {topic}-{partition} starts at or after offset {end_offset}"
        path.write_bytes(log[:size])

    @property
    def nodes(self):
        return [self]

    @property
    def responsive_addresses(self):
        return self.address

    def wait_until_in_sync(self):
        """Do nothing: a single broker is always in sync."""

    def create_admin(self):
        """Return a kafka-python admin client with all permissions, usable as a context manager."""
        return KafkaAdminClient(bootstrap_servers=self.address)

    def _write_configuration(self):
        listeners = self.listeners.items()
        properties = {"controller.quorum.voters": f"1@{self.listeners['CONTROLLER'][1]}"} | self.properties
        properties |= {
            "log.dirs": self.directory / "data",
            "listeners": ",".join(f"{name}://{address}" for name, (_, address) in listeners),
            "listener.security.protocol.map": ",".join(
                f"{name}:{protocol}" for name, (protocol, _) in listeners
            ),
        }
        path = self.directory / "server.properties"
        path.write_text("".join(f"{name}={value}\n" for name, value in properties.items()))
        return path

    def wait_until_serving(self):
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while not self._is_serving():
            if self.process.poll() is not None or time.monotonic() > deadline:
                self.kill()
                raise RuntimeError(f"the broker did not start:\n{self.log.read_text()[-4000:]}")
            time.sleep(0.1)

    def _is_serving(self):
        try:
            socket.create_connection((HOST, self.port)).close()
            with self.create_admin() as admin:
                return bool(admin.describe_cluster()["brokers"])
        except (OSError, KafkaError):
            return False
