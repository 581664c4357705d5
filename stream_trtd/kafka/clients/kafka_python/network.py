"""Client construction and connection probing for kafka-python."""

from typing import Any

from kafka import errors
from kafka.net import KafkaConnectionManager, NetworkSelector
from kafka.net.compat import KafkaNetClient

from stream_trtd.errors import SettingError
from stream_trtd.kafka.clients.connectivity import AUTHENTICATION_FAILED, format_address
from stream_trtd.kafka.clients.interface import ClientError
from stream_trtd.kafka.clients.kafka_python.errors import translate_errors
from stream_trtd.kafka.clients.kafka_python.patches import patch_bootstrap_selection

_NETWORK_DEFAULTS = {
    # It is doubled on each failure. A suspended broker accepts a connection but never responds.
    "socket_connection_setup_timeout_ms": 2000,
    # Disables the "blocking the event loop" warning, which times the I/O thread's waits for the GIL too.
    "slow_task_threshold_secs": 0,
}


def create_client(client_class: Any, configuration: dict[str, Any]) -> Any:
    """Instantiate `client_class` (a consumer, producer or admin client) with a patched network client."""
    network_clients = []

    def create_network_client(**options: object) -> Any:
        network_clients.append(KafkaNetClient(**_NETWORK_DEFAULTS | options))
        # kafka-python does not pass `allow_auto_create_topics` on to its metadata requests.
        network_clients[0].cluster.config["allow_auto_create_topics"] = False
        patch_bootstrap_selection(network_clients[0]._manager)
        return network_clients[0]

    try:
        with translate_errors("connect to Kafka"):
            return client_class(**configuration, kafka_client=create_network_client)
    except BaseException as error:
        # A constructor that fails leaves its I/O thread running.
        for network_client in network_clients:
            network_client.close()
        if isinstance(error, ValueError):
            raise SettingError(f"kafka-python rejected a client option: {error}") from None
        raise


def probe_broker(configuration: dict[str, Any], address: str, timeout: float) -> list[str]:
    """Connect to `address` with a bare connection manager: clients report bootstrap errors as timeouts."""
    selector = NetworkSelector(**_NETWORK_DEFAULTS)
    overrides = {"bootstrap_servers": address, "socket_connection_setup_timeout_ms": int(timeout * 1000)}
    try:
        manager = KafkaConnectionManager(selector, **configuration | overrides)
    except ValueError as error:
        selector.close()
        raise SettingError(f"kafka-python rejected a client option: {error}") from None
    try:
        selector.run(
            manager.wait_for, manager.call_soon(_connect_and_fetch_metadata, manager), int(timeout * 1000)
        )
        return [format_address(broker.host, broker.port) for broker in manager.cluster.brokers()]
    except Exception as error:  # A SASL mechanism may raise any exception, e.g. for missing credentials.
        raise ClientError(str(error)) from error
    finally:
        manager.close()
        selector.close()


async def _connect_and_fetch_metadata(manager: Any) -> None:
    node_id = manager.cluster.bootstrap_brokers()[0].node_id
    connection = manager.get_connection(node_id, refresh_metadata_on_err=False)
    try:
        await connection
    except errors.KafkaConnectionError:
        # The broker disconnects right after an authentication error, and kafka-python discards the response.
        if connection.sasl_enabled and connection.broker_version:
            raise ClientError(AUTHENTICATION_FAILED) from None
        raise
    await manager.cluster.refresh_metadata(node_id)
