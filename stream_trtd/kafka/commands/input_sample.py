"""Decoding a sample of an input topic, with which `check` verifies the input settings."""

from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.format_guard import FormatGuard
from stream_trtd.kafka.clients.interface import KafkaClients, Partition, PartitionOffsets
from stream_trtd.kafka.clients.reading import read_offset_ranges
from stream_trtd.settings.input import InputSettings, RegistrySettings
from stream_trtd.settings.loader import Settings

_MAX_PARTITIONS = 8
_OFFSETS_PER_END = 25


@dataclass
class SampleCounts:
    messages: int = 0
    skips: int = 0
    failures: int = 0


def decode_input_sample(
    clients: KafkaClients, settings: Settings, bounds: Mapping[Partition, PartitionOffsets]
) -> SampleCounts:
    """Decode the oldest and the newest records of a few partitions in `bounds`, and commit no offset.

    Raises `WrongFormatError` if some fail and none is a message, unless `wrong_format_after` is 0.
    """
    decoder = Decoder(settings[InputSettings], registry=settings[RegistrySettings])
    guard, counts = FormatGuard(settings[InputSettings]), SampleCounts()
    ranges = [
        (partition, range(offsets.log_start, offsets.last_stable))
        for partition, offsets in sorted(bounds.items())
        if offsets.log_start < offsets.last_stable
    ][:_MAX_PARTITIONS]
    for partition, offsets in ranges:
        with closing(clients.create_consumer(for_input=True)) as consumer:
            for sample in (offsets[:_OFFSETS_PER_END], offsets[_OFFSETS_PER_END:][-_OFFSETS_PER_END:]):
                for records in read_offset_ranges(consumer, clients.clock, {partition: sample}):
                    decoded = decoder.decode(records.values, timestamps=records.timestamps)
                    guard.record_batch(records.values, decoded)
                    counts.messages += len(decoded.rows)
                    counts.skips += len(decoded.skips)
                    counts.failures += len(decoded.failures)
    if guard.has_only_failures:
        raise guard.build_error(quote_values=False)
    return counts
