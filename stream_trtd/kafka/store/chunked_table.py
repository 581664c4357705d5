"""Named values of any size in a compacted topic. The key `name/N` holds chunk N of the value `name`."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from stream_trtd.errors import StateError
from stream_trtd.kafka.clients.interface import Admin, KafkaClients, Producer
from stream_trtd.kafka.clients.reading import scan_offset_ranges
from stream_trtd.serialization.chunking import CorruptDataError, ValueChunk, join_chunks, split_into_chunks


def read_latest_values(
    clients: KafkaClients, admin: Admin, topic: str, *, wait: bool = True
) -> dict[bytes, bytes]:
    """Return the last committed value of each key in `topic`.

    With `wait`, it waits for open transactions, which may hang. Only the topic's writer should set `wait`.
    """
    ranges = {
        partition: range(offsets.log_start, offsets.high_watermark if wait else offsets.last_stable)
        for partition, offsets in admin.get_partition_offsets(topic).items()
    }
    latest_values: dict[bytes, bytes] = {}
    for records in scan_offset_ranges(clients, ranges):
        for key, value in zip(records.keys, records.values, strict=True):
            if value is None:
                latest_values.pop(key or b"", None)
            else:
                latest_values[key or b""] = value
    return latest_values


class ChunkedTable:
    """The chunks read so far, by value name and chunk index."""

    def __init__(self) -> None:
        self._chunks: dict[str, dict[int, ValueChunk]] = {}

    @staticmethod
    def from_records(records: Mapping[bytes, bytes]) -> "ChunkedTable":
        """Return a table of `records`, skipping the corrupt ones."""
        table = ChunkedTable()
        for key, record in records.items():
            with suppress(StateError):
                table.apply_record(key, record)
        return table

    def __iter__(self) -> Iterator[str]:
        return iter(self._chunks)

    def __contains__(self, name: str) -> bool:
        return name in self._chunks

    def apply_record(self, key: bytes, record: bytes | None) -> str:
        """Store the chunk in `record`, or delete it if `record` is None. Return the value name in `key`."""
        name, _, index = key.decode(errors="replace").rpartition("/")
        if not index.isdecimal():
            if record is None:
                return name
            raise CorruptDataError("a record key does not have the form NAME/INDEX")
        if record is not None:
            chunk = ValueChunk.from_record(record)
            self._chunks.setdefault(name, {})[int(index)] = chunk
        elif chunks := self._chunks.get(name):
            chunks.pop(int(index), None)
            if not chunks:
                del self._chunks[name]
        return name

    def get_value(self, name: str) -> bytes:
        return join_chunks(self._chunks.get(name, {}))

    def get_format_version(self, name: str) -> int:
        return self._chunks[name][0].format_version

    def get_chunk_counts(self) -> dict[str, int]:
        return {name: max(self._chunks[name]) + 1 for name in self}


class ChunkedTableWriter:
    def __init__(self, topic: str, chunk_counts: Mapping[str, int]) -> None:
        """`chunk_counts` maps the name of each value in `topic` to its number of chunks."""
        self._topic = topic
        self._chunk_counts = dict(chunk_counts)

    def write_changes(self, producer: Producer, changes: Mapping[str, bytes | None]) -> None:
        """Write the values in `changes`, deleting those that are None, and tombstone any unused chunks."""
        keys: list[bytes] = []
        records: list[bytes | None] = []
        for name, value in changes.items():
            chunks = [] if value is None else split_into_chunks(value)
            unused_count = max(self._chunk_counts.pop(name, 0) - len(chunks), 0)
            if chunks:
                self._chunk_counts[name] = len(chunks)
            keys += [f"{name}/{index}".encode() for index in range(len(chunks) + unused_count)]
            records += [*chunks, *[None] * unused_count]
        producer.send(self._topic, keys, records)
