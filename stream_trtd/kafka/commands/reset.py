"""The `reset` command: delete the window, retire every cluster, and prevent the reuse of cluster ids."""

from contextlib import closing, suppress
from typing import NamedTuple

from stream_trtd.clustering.results import ClusterEvent
from stream_trtd.errors import StateError, UserError
from stream_trtd.kafka.clients.interface import Admin, KafkaClients
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.store.cluster_events import is_terminal_event, read_events, send_events
from stream_trtd.kafka.store.id_allocation import IdAllocation, find_id_allocation
from stream_trtd.kafka.store.learner_producer import create_learner_producer
from stream_trtd.kafka.topics.provisioning import provision_topics
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.kafka.transactions.transaction import open_transaction


class ResetResult(NamedTuple):
    retired_count: int
    next_id: int


def reset_deployment(
    clients: KafkaClients, topic_names: TopicNames, replication_factor: int | None
) -> ResetResult:
    """Reset the deployment in one transaction. No state value is parsed, so corrupt state is reset too."""
    with closing(clients.create_admin()) as admin:
        output = admin.describe_topic(topic_names.output)
        if output is None:
            raise UserError(f"there is nothing to reset: {topic_names.output} does not exist")
        if not any(map(admin.describe_topic, (topic_names.ids, topic_names.state, topic_names.clusters))):
            raise UserError(
                f"there is nothing to reset: {topic_names.output} is not the output of a deployment"
            )
        limits = provision_topics(
            admin, clients.clock, topic_names, output.partition_count, replication_factor
        )
        _require_stopped(
            admin,
            {
                topic_names.group,
                _read_id_allocation_or_default(clients, admin, topic_names, wait=False).group,
            },
        )
        with closing(create_learner_producer(clients, admin, topic_names, limits.batch_bytes)) as producer:
            id_allocation = _read_id_allocation_or_default(clients, admin, topic_names, wait=True)
            latest_events = read_events(clients, admin, topic_names.clusters)
            next_id = max([id_allocation.next_id, *(event.cluster_id + 1 for event in latest_events)])
            version = max([id_allocation.version, *(event.model for event in latest_events)]) + 1
            retirements = [
                ClusterEvent(
                    "retired",
                    last_event.cluster_id,
                    last_event.name,
                    last_event.terms,
                    0,
                    version,
                    last_event.time,
                    muted=last_event.muted,
                )
                for last_event in latest_events
                if not is_terminal_event(last_event)
            ]
            stale_keys = {
                topic: list(read_latest_values(clients, admin, topic))
                for topic in (topic_names.state, topic_names.model)
            }
            with open_transaction(producer):
                send_events(producer, topic_names.clusters, retirements)
                for topic, keys in stale_keys.items():
                    producer.send(topic, keys, [None] * len(keys))
                IdAllocation(topic_names.group, next_id, version).write_record(producer, topic_names)
    return ResetResult(len(retirements), next_id)


def _read_id_allocation_or_default(
    clients: KafkaClients, admin: Admin, topic_names: TopicNames, *, wait: bool
) -> IdAllocation:
    """Read the id allocation, or return an empty one: the clusters topic still has every id in use."""
    with suppress(StateError):
        return find_id_allocation(clients, admin, topic_names, wait=wait) or IdAllocation(topic_names.group)
    return IdAllocation(topic_names.group)


def _require_stopped(admin: Admin, groups: set[str]) -> None:
    for group in sorted(groups):
        if member_count := len(admin.list_group_members(group)):
            raise UserError(
                f"the group {group!r} still has {member_count} member(s): stop every instance, then reset. "
                "A killed instance remains a member until its session times out"
            )
