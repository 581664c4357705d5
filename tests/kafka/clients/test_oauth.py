"""OAUTHBEARER with client credentials, on the real broker."""

import sys
import time

import pytest

from stream_trtd.errors import SettingError, UserError
from stream_trtd.kafka.clients.connect import connect
from stream_trtd.kafka.clients.interface import ClientError
from stream_trtd.settings.connection import ConnectionSettings
from tests.support.broker.identity_provider import CLIENT_SECRET, run_identity_provider
from tests.support.broker.secured import SCOPE, USER
from tests.support.deployment.audit import audit_deployment
from tests.support.deployment.deployment import Deployment


@pytest.fixture(scope="module")
def provider(secured_broker):
    with run_identity_provider(secured_broker.authority.issue_certificate("provider")) as server:
        yield server


@pytest.fixture
def oauth_settings(secured_broker, provider):
    provider.token_seconds, provider.is_down = 3600, False
    return {
        "security_protocol": "SASL_PLAINTEXT",
        "sasl_mechanism": "OAUTHBEARER",
        "sasl_username": USER,
        "sasl_password": CLIENT_SECRET,
        "sasl_oauth_token_url": provider.url,
        "sasl_oauth_ca_file": str(secured_broker.authority.certificate),
        "sasl_oauth_scope": SCOPE,
        "sasl_oauth_extensions": ("logicalCluster=lkc-1",),
    }


def test_clients_reauthenticate_after_token_expiry(make_harness, secured_broker, provider, oauth_settings):
    provider.token_seconds = 4
    rig = make_harness(secured_broker.addresses["OAUTH"], **oauth_settings)
    rig.create_topic()
    consumer, producer = rig.create_consumer(), rig.create_transactional_producer()
    initial_token_count = provider.issued
    time.sleep(provider.token_seconds)

    producer.begin()
    producer.send(rig.topic, [None], [b"later"])
    producer.commit()

    assert rig.read_values(consumer) == [b"later"]
    assert provider.issued > initial_token_count


def test_authentication_failure_after_the_connectivity_check_is_retriable():
    from confluent_kafka import KafkaError
    from kafka.errors import SaslAuthenticationFailedError

    from stream_trtd.kafka.clients.confluent import errors as confluent_errors
    from stream_trtd.kafka.clients.kafka_python import errors as kafka_python_errors

    errors = [
        confluent_errors.translate_error("read", KafkaError(KafkaError._AUTHENTICATION)),
        confluent_errors.translate_error("read", KafkaError(KafkaError.SASL_AUTHENTICATION_FAILED)),
        kafka_python_errors.translate_error("read", SaslAuthenticationFailedError()),
    ]
    assert list(map(type, errors)) == [ClientError] * 3


@pytest.mark.long
@pytest.mark.timeout(600)
def test_instances_survive_an_identity_provider_outage(
    secured_broker, provider, oauth_settings, library, unique_name, tmp_path, monkeypatch
):
    provider.token_seconds = 12
    for name, value in oauth_settings.items():
        monkeypatch.setenv(f"STREAM_TRTD_{name.upper()}", value if isinstance(value, str) else value[0])
    with Deployment(secured_broker, unique_name, tmp_path, ("--kafka-client", library)) as deployment:
        deployment.bootstrap_servers = secured_broker.addresses["OAUTH"]
        instances = deployment.create_input().start_instances(3)
        with deployment.generate_load(50):
            deployment.wait_for_new_labels()
            provider.is_down = True
            time.sleep(30)
            provider.is_down = False
            print(f"\n{library}: labels {deployment.wait_for_new_labels():.0f} s after the outage")

        assert len(audit_deployment(deployment)) == deployment.produced_count
        assert all(instance.is_running for instance in instances)


@pytest.mark.parametrize(
    ("mistake", "advice"),
    [
        ({"sasl_password": "not-the-secret"}, "HTTP status 401: check sasl_username"),
        ({"sasl_oauth_ca_file": None}, "certificate verify failed"),
        ({"sasl_oauth_scope": "other"}, "the login was rejected"),
    ],
)
def test_invalid_oauth_setting_raises_one_line_error_without_secrets(
    secured_broker, library, oauth_settings, mistake, advice
):
    with pytest.raises(UserError, match=advice) as raised:
        connect(ConnectionSettings(secured_broker.addresses["OAUTH"], library, **oauth_settings | mistake))
    assert not any(
        substring in str(raised.value) for substring in ("\n", CLIENT_SECRET, "not-the-secret", "eyJ")
    )


@pytest.mark.parametrize(
    "url", [None, "http://login.example/token", "https://me:secret@login.example/", "file:///x"]
)
def test_token_url_must_be_https_without_credentials(url):
    login = {"sasl_mechanism": "OAUTHBEARER", "sasl_username": "me", "sasl_password": "secret"}
    with pytest.raises(SettingError, match="sasl_oauth_token_url"):
        ConnectionSettings("127.0.0.1:1", security_protocol="SASL_SSL", sasl_oauth_token_url=url, **login)


@pytest.mark.parametrize(
    ("mechanism", "advice"),
    [("AWS_MSK_IAM", "pip install botocore"), ("OAUTHBEARER", "sasl_oauth_token_url")],
)
def test_rejects_unusable_sasl_mechanism_before_connecting(monkeypatch, mechanism, advice):
    monkeypatch.setitem(sys.modules, "botocore", None)
    options = (f"sasl_mechanism={mechanism}",)
    with pytest.raises(SettingError, match=advice):
        connect(ConnectionSettings("127.0.0.1:1", security_protocol="SASL_SSL", client_options=options))
