"""The id allocation record, which survives resets: the output's owner group, and the reserved ids."""

import msgspec

from stream_trtd.errors import StateError, UserError
from stream_trtd.kafka.clients.interface import Admin, KafkaClients, Producer
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.serialization.chunking import RESET_REMEDY

_KEY = b"ledger"
_RESERVATION_SIZE = 1000
"""Ids and versions are reserved in blocks of this size, so that the record is rarely rewritten."""


class IdAllocation(msgspec.Struct, frozen=True):
    """Stored as plain JSON. Later formats may only add fields, so that any release can reset any state."""

    group: str
    next_id: int = 0
    """Exclusive upper bound on the cluster ids used so far."""
    version: int = 0
    """Inclusive upper bound on the model versions used so far."""
    has_state: bool = False

    def reserve_through(self, next_id: int, version: int) -> "IdAllocation":
        """Return an allocation that covers `next_id` and `version`: this one, if it already does."""
        if self.has_state and next_id <= self.next_id and version <= self.version:
            return self
        return IdAllocation(
            self.group, next_id + _RESERVATION_SIZE, version + _RESERVATION_SIZE, has_state=True
        )

    def write_record(self, producer: Producer, topic_names: TopicNames) -> None:
        producer.send(topic_names.ids, [_KEY], [msgspec.json.encode(self)])


def find_id_allocation(
    clients: KafkaClients, admin: Admin, topic_names: TopicNames, *, wait: bool
) -> IdAllocation | None:
    record = read_latest_values(clients, admin, topic_names.ids, wait=wait).get(_KEY)
    try:
        return None if record is None else msgspec.json.decode(record, type=IdAllocation)
    except (msgspec.DecodeError, UnicodeError):
        raise StateError(f"{topic_names.ids} is damaged: {RESET_REMEDY}") from None


def read_id_allocation(
    clients: KafkaClients, admin: Admin, topic_names: TopicNames, *, wait: bool
) -> IdAllocation | None:
    """Like `find_id_allocation`, but raise `UserError` if another group owns the output topic."""
    id_allocation = find_id_allocation(clients, admin, topic_names, wait=wait)
    if id_allocation:
        require_owner(id_allocation.group, topic_names)
    return id_allocation


def require_owner(owner: str, topic_names: TopicNames) -> None:
    if owner != topic_names.group:
        raise UserError(
            f"{topic_names.output} belongs to the group {owner!r}, "
            f"and cluster ids from {topic_names.group!r} would "
            "collide with its ids: use that group_id or another output topic, or transfer ownership with "
            "`stream-trtd reset`"
        )
