"""Detection of deleted daemon topics, which are recreated if that loses no data."""

from contextlib import closing

from stream_trtd.errors import UserError
from stream_trtd.kafka.clients.interface import (
    METADATA_MAX_AGE_SECONDS,
    Admin,
    ClientError,
    KafkaClients,
    Partition,
)
from stream_trtd.kafka.topics.provisioning import provision_topics, wait_for_topic
from stream_trtd.kafka.topics.specs import TopicNames, build_topic_specs
from stream_trtd.serialization.chunking import RESET_REMEDY

_UNRESPONSIVE_SECONDS = 3.0


class TopicMonitor:
    """Tracks topic ids. One thread calls `check_topics`; any thread may read the other members."""

    def __init__(
        self, clients: KafkaClients, admin: Admin, topic_names: TopicNames, replication_factor: int | None
    ) -> None:
        self._clients, self._clock, self._topic_names, self._replication_factor = (
            clients,
            clients.clock,
            topic_names,
            replication_factor,
        )
        self._optional_topics = [
            spec.name for spec in build_topic_specs(topic_names, 1) if spec.effect_if_missing
        ]
        self._topic_ids = self._fetch_topic_ids(
            admin, [spec.name for spec in build_topic_specs(topic_names, 1)]
        )
        self._admin: Admin | None = None
        self._next_check_time = self._clock.now() + METADATA_MAX_AGE_SECONDS
        self._request_start_time: float | None = None
        self.generation = 0
        """Incremented whenever topics are recreated."""
        self.first_live_model_offset = admin.get_partition_offsets(topic_names.model)[
            Partition(topic_names.model, 0)
        ].high_watermark
        """The first offset of the model topic that was written after this instance started."""

    @property
    def is_broker_unresponsive(self) -> bool:
        start_time = self._request_start_time
        return start_time is not None and self._clock.now() - start_time > _UNRESPONSIVE_SECONDS

    def get_if_exists(self, name: str) -> str | None:
        """Return `name`, or None if it is an optional topic that does not exist."""
        return name if name in self._topic_ids else None

    def check_topics(self) -> None:
        """Check topic ids every `METADATA_MAX_AGE_SECONDS`. Raise `ClientError` after recreating a topic."""
        if self._clock.now() < self._next_check_time:
            return
        self._request_start_time = self._request_start_time or self._clock.now()
        try:
            admin = self._admin = self._admin or self._clients.create_admin()
            deleted_topics = self._find_deleted_topics(admin)
            self._topic_ids = self._topic_ids | self._fetch_topic_ids(
                admin, [name for name in self._optional_topics if name not in self._topic_ids]
            )
        except ClientError:
            self.close()
            raise
        self._request_start_time, self._next_check_time = None, self._clock.now() + METADATA_MAX_AGE_SECONDS
        if deleted_topics:
            self._recreate_topics(deleted_topics)
            raise ClientError(f"recreated deleted topics: {', '.join(deleted_topics)}")

    def close(self) -> None:
        admin, self._admin = self._admin, None
        if admin:
            admin.close()

    def _fetch_topic_ids(self, admin: Admin, names: list[str]) -> dict[str, str]:
        topics = {
            name: admin.describe_topic(name)
            if name in self._optional_topics
            else wait_for_topic(admin, self._clock, name)
            for name in names
        }
        return {name: topic.id for name, topic in topics.items() if topic}

    def _find_deleted_topics(self, admin: Admin) -> list[str]:
        def is_deleted(name: str) -> bool:
            topic = admin.describe_topic(name)
            return topic is None or topic.id != self._topic_ids[name]

        if candidates := list(filter(is_deleted, self._topic_ids)):
            self._clock.sleep(1)  # One broker's metadata may be briefly stale.
        return list(filter(is_deleted, candidates))

    def _recreate_topics(self, deleted_topics: list[str]) -> None:
        topic_names = self._topic_names
        if topic_names.state in deleted_topics:
            raise UserError(
                f"{topic_names.state} was deleted, so the window and clusters are lost: {RESET_REMEDY}"
            )
        if topic_names.output in deleted_topics:
            raise UserError(
                f"{topic_names.output} was deleted, so its labels are lost: restart to continue "
                "in a new topic. To label that input again, rewind the group's offsets first"
            )
        with closing(self._clients.create_admin()) as admin:
            provision_topics(admin, self._clock, topic_names, 1, self._replication_factor)
            retained_ids = {
                name: topic_id for name, topic_id in self._topic_ids.items() if name not in deleted_topics
            }
            self._topic_ids = retained_ids | self._fetch_topic_ids(admin, deleted_topics)
        self.generation += 1
        if topic_names.model in deleted_topics:
            self.first_live_model_offset = 0
