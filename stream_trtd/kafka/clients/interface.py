"""The Kafka client interface that the daemon uses. Every method operates on whole batches.

Every call returns or raises within about `CALL_TIMEOUT_SECONDS` plus its own timeout argument, even if the
broker is unreachable, and raises only the exceptions below. A client is used by one thread at a time. Only
`Admin.create_topic` creates topics.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.clock import Clock

CALL_TIMEOUT_SECONDS = 10.0
TRANSACTION_TIMEOUT_SECONDS = 10.0
HEARTBEAT_INTERVAL_SECONDS = 1.0
METADATA_MAX_AGE_SECONDS = 10.0
MAX_RECORD_BYTES = 16 << 20
"""The largest record that a producer accepts. The caller must respect the topic's `max.message.bytes`."""

MAX_POLL_BYTES = 8 << 20
COALESCED_FETCH_BYTES, COALESCED_FETCH_MS = 4 << 10, 200
NO_EPOCH = -1

Headers = Sequence[tuple[str, bytes | None]]
Payloads = Sequence[bytes | None]
"""The keys, or the values, of a batch of records."""
HeaderLists = Sequence[Headers] | None
"""The headers of each record of a batch, or None if no record has any."""


class ClientError(Exception):
    """The call failed, or its outcome is unknown. Retrying with new clients may succeed."""


class FencedError(ClientError):
    """Another producer holds the transactional id, or the assignment's group generation is stale."""


class OutOfRangeError(ClientError):
    """The fetch offset is outside the partition's log. The partition is not fetched until the next seek."""


class RefusedError(UserError):
    """A non-retriable error, such as a missing ACL or a policy violation.

    An authentication failure is retriable: `connect` has verified the credentials, and a token can expire
    while its identity provider is down.
    """


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic}:{self.number}"


@dataclass(frozen=True)
class ConsumerRecords:
    """Consecutive committed records of one partition and one leader epoch, as columns. Never empty."""

    partition: Partition
    leader_epoch: int
    """Incremented on every leader election or restart. NO_EPOCH if the broker reports none."""
    offsets: list[int]
    timestamps: list[int]
    """Epoch milliseconds, or -1 where a record has none."""
    keys: list[bytes | None]
    values: list[bytes | None]
    headers: Callable[[int], Headers]
    """Returns the headers of the record at an index. They are rarely needed, so they are read lazily."""

    def slice_records(self, start: int, stop: int | None = None) -> "ConsumerRecords":
        """Return a copy with only the records at the indices from `start` up to `stop`."""
        rows = slice(start, stop)
        columns = (self.offsets[rows], self.timestamps[rows], self.keys[rows], self.values[rows])
        return ConsumerRecords(
            self.partition, self.leader_epoch, *columns, lambda row: self.headers(start + row)
        )


@dataclass(frozen=True, eq=False)
class Assignment:
    """The partitions assigned to a member in one generation of a consumer group."""

    partitions: frozenset[Partition]
    group_metadata: object
    """The client library's group metadata at assignment time. Its generation is >= 0."""


class PartitionOffsets(NamedTuple):
    log_start: int
    last_stable: int
    """The first offset of the oldest open transaction, where consumers stop, or else `high_watermark`."""
    high_watermark: int
    """Includes transaction markers and the records of open transactions."""


class CommittedOffset(NamedTuple):
    """A group's committed offset (the next one to read) in a partition, with its metadata."""

    offset: int
    metadata: str = ""


@dataclass(frozen=True)
class TopicMetadata:
    id: str
    """Changes when the topic is deleted and recreated. Both client libraries format it identically."""
    partition_count: int


class Consumer(Protocol):
    """A `read_committed` consumer that never commits or resets offsets automatically."""

    def seek(self, offsets: Mapping[Partition, int]) -> None:
        """Set each partition's position and unpause it. A partition is not fetched before its first seek."""

    def poll(
        self, timeout: float, max_records: int, max_bytes: int = MAX_POLL_BYTES
    ) -> list[ConsumerRecords]:
        """Return as soon as there are any records, with one entry for each partition and leader epoch.

        Their decompressed size exceeds `max_bytes` by at most a few dozen records.
        """

    def get_positions(self) -> dict[Partition, int]:
        """Return the next offset of each partition passed to `seek`, without a broker request.

        Polling also advances it past transaction markers and aborted records, up to the high watermark.
        """

    def close(self) -> None:
        """Leave the group, if any. Never raises."""


class GroupConsumer(Consumer, Protocol):
    """A member of a consumer group, with eager rebalancing.

    Polling, even with a timeout of 0, drives rebalances. Heartbeats continue between polls.
    """

    def get_assignment(self) -> Assignment | None:
        """Return the current assignment, or None while joining or after partitions are revoked or lost.

        Every rebalance creates a new object, and resets all positions and pauses.
        """

    def get_committed_offsets(self, partitions: Collection[Partition]) -> dict[Partition, CommittedOffset]:
        """Return the existing committed offsets of `partitions`, after pending transactional commits end."""

    def pause(self, partitions: Collection[Partition]) -> None:
        """Pause exactly `partitions`, and resume every other partition that has a position."""

    def get_high_watermarks(self) -> dict[Partition, int]:
        """Return each partition's high watermark from its last fetch, if any, without a broker request."""


class Producer(Protocol):
    """An idempotent producer with `acks=all` and Java's murmur2 partitioner. Close it after any error."""

    def send(self, topic: str, keys: Payloads, values: Payloads, headers: HeaderLists = None) -> None:
        """Enqueue records for `topic` with the current timestamp, preserving order within a partition."""

    def flush(self) -> None:
        """Block until the broker has acknowledged every record sent, and raise if any failed."""

    def close(self) -> None:
        """Discard queued records and close without blocking. Never raises."""


class TransactionalProducer(Producer, Protocol):
    def begin(self) -> None: ...

    def send_offsets(self, offsets: Mapping[Partition, CommittedOffset], assignment: Assignment) -> None:
        """Add the group's `offsets` to the transaction. The broker rejects a stale `assignment`."""

    def commit(self) -> None:
        """Flush and commit, or raise if any record failed."""

    def abort(self) -> None:
        """Abort the transaction. Allowed after an error, so that consumers need not wait for its timeout."""


class Admin(Protocol):
    def describe_topic(self, topic: str) -> TopicMetadata | None:
        """Fetch the metadata of `topic` from the broker, or return None if it does not exist."""

    def get_topic_config(self, topic: str) -> dict[str, str]:
        """Return every configuration entry of `topic` that the broker reports, including defaults."""

    def create_topic(
        self, topic: str, partition_count: int, replication_factor: int | None, config: Mapping[str, str]
    ) -> None:
        """Create `topic` unless it exists. If `replication_factor` is None, the broker's default applies."""

    def validate_create_topic(
        self, topic: str, partition_count: int, replication_factor: int | None, config: Mapping[str, str]
    ) -> None:
        """Dry-run `create_topic`: raise the same errors, but create nothing."""

    def get_partition_offsets(self, topic: str) -> dict[Partition, PartitionOffsets]:
        """Fetch the log start, last stable and high watermark offsets of every partition of `topic`."""

    def get_offsets_for_timestamp(self, topic: str, timestamp: int) -> dict[Partition, int]:
        """Return the first offset at or after `timestamp`, for each partition that has one."""

    def list_group_members(self, group: str) -> list[str]:
        """Return the client ids of the current members of `group`. An unknown group has none."""

    def get_committed_offsets(
        self, group: str, partitions: Collection[Partition]
    ) -> dict[Partition, CommittedOffset]:
        """Return the existing committed offsets of `partitions`, without waiting for open transactions."""

    def close(self) -> None:
        """Close the client. Never raises."""


class KafkaClients(Protocol):
    """A thread-safe factory of one client library's clients for one Kafka cluster."""

    clock: Clock

    def create_admin(self) -> Admin: ...

    def create_consumer(self, for_input: bool = False, read_uncommitted: bool = False) -> Consumer:
        """Create a consumer. `for_input` limits fetch size, as the input's compression ratio is unknown.

        With `read_uncommitted`, it also returns the records of open and aborted transactions.
        """

    def create_group_consumer(
        self,
        topics: Sequence[str],
        group: str,
        client_id: str,
        session_seconds: float,
        coalesce_fetches: bool = False,
    ) -> GroupConsumer:
        """Create a member of `group`. Partitions divide evenly; the lowest client ids get the remainder.

        With `coalesce_fetches`, the broker delays a response for `COALESCED_FETCH_MS` unless it has
        `COALESCED_FETCH_BYTES`. Otherwise each write to a slow topic costs a fetch request.
        """

    def create_producer(self) -> Producer:
        """Create a producer without compression, for values that are already compressed."""

    def create_transactional_producer(
        self, transactional_id: str, batch_bytes: int, compress: bool
    ) -> TransactionalProducer:
        """Create and initialize a producer, fencing earlier holders of the id and ending their transaction.

        Batches are at most `batch_bytes`. A larger record is sent in a batch of its own.
        """
