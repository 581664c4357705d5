"""Selection of the client library, and the initial connectivity check."""

import importlib.util
import logging

from stream_trtd.errors import SettingError, UserError
from stream_trtd.kafka.clients.connectivity import check_connectivity
from stream_trtd.kafka.clients.factory import ClientFactory
from stream_trtd.kafka.clients.interface import ClientError
from stream_trtd.kafka.clients.oauth import OAuthTokenCache
from stream_trtd.kafka.clients.tls import check_tls_files
from stream_trtd.settings.connection import ConnectionSettings


def connect(settings: ConnectionSettings, group: str = "stream-trtd") -> ClientFactory:
    """Return a client factory for `settings`, after checking that the brokers are reachable.

    A wrong address, certificate or password raises a one-line UserError within `connect_timeout`.
    The user needs the Describe ACL on `group`: librdkafka looks it up even for a consumer outside any group.
    """
    check_tls_files(settings)
    if settings.sasl_oauth_token_url:
        try:
            OAuthTokenCache(settings).get_token()
        except ClientError as error:  # Both client libraries would report only a timeout.
            raise UserError(str(error)) from None
    client_factory = _create_client_factory(settings, group)
    kafka_logger = logging.getLogger("kafka")
    previous_level = kafka_logger.level
    # Suppress the client libraries' logs, so that a failure prints only the one-line error.
    kafka_logger.setLevel(logging.CRITICAL)
    try:
        check_connectivity(client_factory, settings)
    finally:
        kafka_logger.setLevel(previous_level)
    return client_factory


def _create_client_factory(settings: ConnectionSettings, group: str) -> ClientFactory:
    if settings.kafka_client == "kafka-python":
        from stream_trtd.kafka.clients.kafka_python.factory import KafkaPythonClientFactory

        return KafkaPythonClientFactory(settings)
    if not importlib.util.find_spec("confluent_kafka"):
        raise SettingError("kafka_client confluent-kafka is not installed: pip install 'stream-trtd[fast]'")
    from stream_trtd.kafka.clients.confluent.factory import ConfluentClientFactory

    return ConfluentClientFactory(settings, group)
