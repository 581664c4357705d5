"""Extensions of the client interface for the `check` command and the initial connectivity check."""

from typing import Protocol

from stream_trtd.kafka.clients.interface import Admin, KafkaClients


class AclAdmin(Admin, Protocol):
    """An admin client that lists authorized ACL operations by protocol name, such as `DESCRIBE_CONFIGS`."""

    def get_topic_permissions(self, topic: str) -> set[str]:
        """Return the user's authorized operations on `topic`, which must exist."""

    def get_group_permissions(self, group: str) -> set[str]:
        """Return the user's authorized operations on `group`, which need not exist."""


class ClientFactory(KafkaClients, Protocol):
    def create_admin(self) -> AclAdmin: ...

    def probe_broker(self, address: str, timeout: float) -> list[str]:
        """Connect and authenticate to `address` once, and return the cluster's advertised addresses.

        On failure, raise a ClientError with the client library's error message.
        """
