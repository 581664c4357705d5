"""The `top` command: read rankings from the trends topic."""

from collections.abc import Iterator
from contextlib import closing

from stream_trtd.kafka.clients.interface import ConsumerRecords, KafkaClients, Partition, PartitionOffsets
from stream_trtd.kafka.clients.reading import fetch_partition_offsets, read_offset_ranges
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.trends.records import TopRecord, parse_trend

_SCAN_OFFSET_COUNT = 200
"""The number of offsets that cost about as much to fetch as a single record."""


class RankingReader:
    def __init__(self, clients: KafkaClients, topic_names: TopicNames) -> None:
        self._clients = clients
        with closing(clients.create_admin()) as admin:
            self._bounds = fetch_partition_offsets(admin, topic_names.trends)

    def find_ranking(self, time: int | None) -> TopRecord | None:
        """Return the ranking in effect at event time `time`, or the latest one if `time` is None."""
        rankings = (
            self._find_last_ranking(partition, bounds, time) for partition, bounds in self._bounds.items()
        )
        return max(filter(None, rankings), key=lambda top: top.time, default=None)

    def follow_rankings(self) -> Iterator[TopRecord]:
        """Yield each new ranking as it is published, indefinitely."""
        with closing(self._clients.create_consumer()) as consumer:
            consumer.seek({partition: bounds.last_stable for partition, bounds in self._bounds.items()})
            while True:
                for records in consumer.poll(0.5, 500):
                    yield from _parse_rankings(records)

    def _find_last_ranking(
        self, partition: Partition, bounds: PartitionOffsets, time: int | None
    ) -> TopRecord | None:
        """Binary-search `partition` for the last ranking up to `time`. Timestamps are not event times."""
        low, end = bounds.log_start, bounds.last_stable
        if low >= end:
            return None
        with closing(self._clients.create_consumer()) as consumer:

            def read_rankings(start: int, stop: int) -> Iterator[TopRecord]:
                for records in read_offset_ranges(
                    consumer, self._clients.clock, {partition: range(start, stop)}
                ):
                    yield from _parse_rankings(records)

            while time is not None and end - low > _SCAN_OFFSET_COUNT:
                middle = (low + end) // 2
                first_ranking = next(read_rankings(middle, end), None)
                low, end = (middle, end) if first_ranking and first_ranking.time <= time else (low, middle)
            while end > bounds.log_start:
                start = max(end - _SCAN_OFFSET_COUNT, bounds.log_start)
                if rankings := [top for top in read_rankings(start, end) if time is None or top.time <= time]:
                    return rankings[-1]
                end = start
        return None


def _parse_rankings(records: ConsumerRecords) -> Iterator[TopRecord]:
    return (trend for trend in map(parse_trend, records.values) if isinstance(trend, TopRecord))
