"""Options common to both client libraries: validation of user options, and the partition assignors."""

from collections.abc import Sequence

from stream_trtd.errors import SettingError
from stream_trtd.settings.connection import ConnectionSettings

# Forbidden option names of both libraries, by reason. librdkafka's dots are written as underscores.
_FORBIDDEN_OPTIONS = {
    "exactly-once delivery depends on it": """
        acks request_required_acks enable_idempotence transactional_id retries message_send_max_retries
        max_in_flight max_in_flight_requests_per_connection delivery_report_only_error
        isolation_level auto_offset_reset enable_auto_commit auto_commit_enable enable_auto_offset_store
        enable_partition_eof group_instance_id group_protocol group_protocol_type
        partition_assignment_strategy api_version api_version_request test_mock_num_brokers
    """,
    "per-key ordering of labels depends on it": "partitioner queuing_strategy",
    "topics would be auto-created with the wrong configuration": "allow_auto_create_topics",
    "it is derived from the topics' max.message.bytes": "batch_size max_request_size message_max_bytes",
    "use the setting bootstrap_servers": "bootstrap_servers metadata_broker_list",
    "use the setting security_protocol": "security_protocol",
    "use the setting group_id": "group_id",
    "use the setting session_seconds": "session_timeout_ms",
}


def validate_client_options(settings: ConnectionSettings) -> dict[str, str]:
    options = settings.parse_client_options()
    for name in options:
        for reason, forbidden_names in _FORBIDDEN_OPTIONS.items():
            if name.replace(".", "_").removeprefix("topic_") in forbidden_names.split():
                raise SettingError(f"client option {name} may not be set: {reason}")
    return options


def select_assignors(topics: Sequence[str]) -> list[str]:
    """Return assignor names by preference. `range` is per topic: one member would get every partition 0."""
    return ["roundrobin", "range"] if len(topics) > 1 else ["range"]
