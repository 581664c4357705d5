"""The `edit` command: send an edit request to the learner and wait for its response."""

import uuid
from contextlib import closing

from stream_trtd.clustering.corrections.edits import Edit, validate_name
from stream_trtd.errors import EditError, UserError
from stream_trtd.kafka.clients.interface import TRANSACTION_TIMEOUT_SECONDS, KafkaClients, Partition
from stream_trtd.kafka.clients.reading import fetch_partition_offsets
from stream_trtd.kafka.protocol.edit_messages import EditResponse, encode_edit_request, parse_edit_response
from stream_trtd.kafka.topics.specs import TopicNames


def request_edit(
    clients: KafkaClients, topic_names: TopicNames, edit: Edit, timeout_seconds: float
) -> EditResponse:
    """Send `edit` and return the response. Raise `UserError` on rejection or timeout.

    The request expires after `timeout_seconds`. The wait is longer by the transaction timeout, so that a
    commit that is in progress at the expiry is still reported.
    """
    if edit.name is not None:
        validate_name(edit.name)
    partition, key = Partition(topic_names.edits, 0), uuid.uuid4().hex.encode()
    with closing(clients.create_admin()) as admin:
        start = fetch_partition_offsets(admin, topic_names.edits)[partition].last_stable
    with closing(clients.create_producer()) as producer:
        producer.send(
            topic_names.edits, [key], [encode_edit_request(edit, clients.clock.time() + timeout_seconds)]
        )
        producer.flush()
    deadline = clients.clock.now() + timeout_seconds + TRANSACTION_TIMEOUT_SECONDS
    with closing(clients.create_consumer()) as consumer:
        consumer.seek({partition: start})
        while clients.clock.now() < deadline:
            for records in consumer.poll(0.1, 500):
                for record_key, record in zip(records.keys, records.values, strict=True):
                    if record_key == key and (response := parse_edit_response(record)):
                        if response.rejection_reason:
                            raise EditError(f"not applied: {response.rejection_reason}")
                        return response
    raise UserError(
        f"no response from the learner within {timeout_seconds:g} s: "
        "the edit has expired and will not be applied. Start an instance, then repeat the edit"
    )
