"""TLS and SASL on a real broker, and the error message for each misconfiguration."""

import socket
import sys

import pytest

from stream_trtd.errors import SettingError, UserError
from stream_trtd.kafka.clients.connect import connect
from stream_trtd.settings.connection import ConnectionSettings
from tests.support.broker.certificates import TlsIdentity
from tests.support.broker.node import HOST
from tests.support.broker.secured import PASSWORD, USER

WRONG_PASSWORD = "not-the-password"


def make_tls_settings(broker, identity=None):
    files = {"security_protocol": "SSL", "ssl_ca_file": str(broker.authority.certificate)}
    if identity:
        files |= {"ssl_cert_file": str(identity.certificate), "ssl_key_file": str(identity.key)}
    return files


def make_sasl_settings(mechanism="PLAIN", password=PASSWORD, protocol="SASL_PLAINTEXT"):
    user = {"sasl_mechanism": mechanism, "sasl_username": USER, "sasl_password": password}
    return user | {"security_protocol": protocol}


def make_encrypted_key_settings(broker, password):
    key = str(broker.client.write_encrypted_key("key-password"))
    return make_tls_settings(broker, broker.client) | {"ssl_key_file": key, "ssl_key_password": password}


def create_untrusted_certificate(broker):
    return TlsIdentity.create_authority(broker.directory, "stranger")


def get_connect_error(library, address, **settings):
    with pytest.raises(UserError) as raised:
        connect(ConnectionSettings(address, library, **settings))
    message = str(raised.value)
    assert "\n" not in message
    assert WRONG_PASSWORD not in message
    return message


SECURITY_CONFIGS = {
    "tls": ("TLS", make_tls_settings),
    "mutual-tls": ("MTLS", lambda broker: make_encrypted_key_settings(broker, "key-password")),
    "plain": ("SASL", lambda _: make_sasl_settings()),
    "scram-256": ("SASL", lambda _: make_sasl_settings("SCRAM-SHA-256")),
    "scram-512-over-tls": (
        "SASLTLS",
        lambda broker: make_tls_settings(broker) | make_sasl_settings("SCRAM-SHA-512", protocol="SASL_SSL"),
    ),
}


@pytest.mark.parametrize(("listener", "settings"), SECURITY_CONFIGS.values(), ids=SECURITY_CONFIGS)
def test_records_round_trip_on_each_secured_listener(make_harness, secured_broker, listener, settings):
    rig = make_harness(secured_broker.addresses[listener], **settings(secured_broker))
    rig.create_topic()
    rig.write_records([b"secret"])
    assert rig.read_values() == [b"secret"]


# Non-retriable errors. With a connect_timeout of one hour, the test finishes only if none is retried.
NON_RETRIABLE_CONFIGS = {
    "wrong-password": ("SASL", lambda _: make_sasl_settings(password=WRONG_PASSWORD), "login was rejected"),
    "wrong-scram-password": (
        "SASL",
        lambda _: make_sasl_settings("SCRAM-SHA-512", WRONG_PASSWORD),
        "login was rejected",
    ),
    "needless-login": (
        "TLS",
        lambda broker: make_tls_settings(broker) | make_sasl_settings(protocol="SASL_SSL"),
        "does not use SASL",
    ),
    "mechanism-not-offered": (
        "SASLTLS",
        lambda broker: make_tls_settings(broker) | make_sasl_settings("SCRAM-SHA-256", protocol="SASL_SSL"),
        "sasl_mechanism",
    ),
    "unknown-authority": ("TLS", lambda _: {"security_protocol": "SSL"}, "check ssl_ca_file"),
    "another-hosts-certificate": ("MISNAMED", make_tls_settings, "for another host"),
    "no-client-certificate": ("MTLS", make_tls_settings, "client certificate"),
    "unknown-client": (
        "MTLS",
        lambda broker: make_tls_settings(broker, create_untrusted_certificate(broker)),
        "client certificate",
    ),
    "wrong-key-password": (
        "MTLS",
        lambda broker: make_encrypted_key_settings(broker, WRONG_PASSWORD),
        "ssl_key_password",
    ),
    "no-key-password": ("MTLS", lambda broker: make_encrypted_key_settings(broker, None), "ssl_key_password"),
}


@pytest.mark.parametrize(
    ("listener", "settings", "advice"), NON_RETRIABLE_CONFIGS.values(), ids=NON_RETRIABLE_CONFIGS
)
def test_invalid_credentials_fail_without_retry(library, secured_broker, listener, settings, advice):
    address = secured_broker.addresses[listener]
    assert advice in get_connect_error(library, address, connect_timeout=3600, **settings(secured_broker))


@pytest.mark.parametrize("listener", ["TLS", "SASL"])
def test_error_names_wrong_security_protocol(library, secured_broker, listener):
    assert "security_protocol" in get_connect_error(
        library, secured_broker.addresses[listener], connect_timeout=1
    )


@pytest.fixture
def bound_port():
    with socket.socket() as bound_socket:
        bound_socket.bind((HOST, 0))
        yield bound_socket, f"{HOST}:{bound_socket.getsockname()[1]}"


def test_error_names_unreachable_address(library, bound_port):
    bound_socket, address = bound_port
    assert f"{address}: connection refused" in get_connect_error(library, address, connect_timeout=0.5)
    bound_socket.listen()
    assert "no response from" in get_connect_error(
        library, address, connect_timeout=0.5, security_protocol="SSL"
    )


def test_one_reachable_bootstrap_address_suffices(make_harness, broker, bound_port):
    rig = make_harness(f"{bound_port[1]},{broker.address}", connect_timeout=3600)
    assert rig.admin.describe_topic(rig.topic) is None


def test_error_names_unreachable_advertised_address(library, secured_broker):
    message = get_connect_error(library, secured_broker.addresses["ASTRAY"], connect_timeout=1)
    assert f"{secured_broker.unreachable_address} (from advertised.listeners" in message


def test_invalid_tls_file_error_names_setting(tmp_path, bound_port):
    first, second = (
        TlsIdentity.create_authority(tmp_path, "first"),
        TlsIdentity.create_authority(tmp_path, "second"),
    )
    for message, files in {
        "ssl_ca_file: cannot read": {"ssl_ca_file": tmp_path / "missing"},
        "ssl_ca_file: .* contains no PEM certificate": {"ssl_ca_file": first.key},
        "ssl_key_file: cannot read": {
            "ssl_cert_file": first.certificate,
            "ssl_key_file": tmp_path / "missing",
        },
        "does not match certificate": {"ssl_cert_file": first.certificate, "ssl_key_file": second.key},
    }.items():
        paths = {name: str(path) for name, path in files.items()}
        with pytest.raises(SettingError, match=message):
            connect(ConnectionSettings(bound_port[1], security_protocol="SSL", **paths))


def test_options_are_passed_through(make_harness, secured_broker, library):
    """The MISNAMED listener's certificate is accepted only if the first option disables host name checks."""
    options = {
        "kafka-python": ["ssl_check_hostname=false", "client_rack=eu-1a", "compression_type=zstd"],
        "confluent-kafka": [
            "ssl.endpoint.identification.algorithm=none",
            "client.rack=eu-1a",
            "compression.type=zstd",
        ],
    }[library]
    rig = make_harness(
        secured_broker.addresses["MISNAMED"], client_options=options, **make_tls_settings(secured_broker)
    )
    rig.create_topic()
    rig.write_records([b"label " * 100])
    assert rig.read_values() == [b"label " * 100]


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("check_crcs=perhaps", "true or false"),
        ("fetch_max_bytes=lots", "a non-negative integer"),
        ("value_serializer=json", "takes a Python object"),
        ("client_dns_lookup=guess", "client_dns_lookup must be one of"),
    ],
)
def test_kafka_python_options_are_checked_for_their_type(bound_port, option, message):
    assert message in get_connect_error("kafka-python", bound_port[1], client_options=(option,))


def test_missing_confluent_kafka_error_names_pip_extra(bound_port, monkeypatch):
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    assert "pip install 'stream-trtd[fast]'" in get_connect_error("confluent-kafka", bound_port[1])


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("acks=1", "acks may not be set: exactly-once"),
        ("topic.request.required.acks=1", "may not be set: exactly-once"),
        ("isolation_level=read_uncommitted", "may not be set: exactly-once"),
        ("max.in.flight=1", "may not be set: exactly-once"),
        ("enable.auto.commit=true", "may not be set: exactly-once"),
        ("group.id=other", "use the setting group_id"),
        (f"no_such_option={WRONG_PASSWORD}", "no_such_option"),
    ],
)
def test_rejects_forbidden_or_unknown_client_option(library, bound_port, option, message):
    assert message in get_connect_error(library, bound_port[1], client_options=(option,))
