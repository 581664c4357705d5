import pytest

from stream_trtd.errors import SettingError
from stream_trtd.settings.connection import ConnectionSettings

SECRET = "hunter2"
CREDENTIALS = {"sasl_mechanism": "PLAIN", "sasl_username": "me", "sasl_password": SECRET}


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"bootstrap_servers": None}, "bootstrap_servers is required"),
        ({"bootstrap_servers": "kafka:99999"}, "host:port"),
        ({"bootstrap_servers": "a:1,,b:2"}, "host:port"),
        ({"bootstrap_servers": f"sasl://me:{SECRET}@kafka:9092"}, "host:port"),
        (CREDENTIALS, "sasl_mechanism is set, but security_protocol is PLAINTEXT"),
        ({"ssl_ca_file": "ca.pem"}, "ssl_ca_file is set, but security_protocol is PLAINTEXT"),
        ({"security_protocol": "SSL", "ssl_cert_file": "me.pem"}, "ssl_cert_file needs ssl_key_file"),
        ({"security_protocol": "SASL_SSL"}, "needs sasl_mechanism"),
        (
            {"security_protocol": "SASL_SSL", **CREDENTIALS, "sasl_password": None},
            "STREAM_TRTD_SASL_PASSWORD",
        ),
        ({"client_options": ("a=1", SECRET)}, "entry 2 must be name=value"),
        ({"client_options_file": "missing.properties"}, "cannot read missing.properties"),
    ],
)
def test_error_names_invalid_setting_and_omits_secrets(values, message):
    with pytest.raises(SettingError, match=message) as error_info:
        ConnectionSettings(**{"bootstrap_servers": "kafka:9092"} | values)
    assert SECRET not in str(error_info.value)


def test_parses_hostname_ipv4_and_ipv6_addresses():
    settings = ConnectionSettings("kafka-0.prod, 10.0.0.1:9093,[::1]:9092")
    assert settings.parse_addresses() == ["kafka-0.prod", "10.0.0.1:9093", "[::1]:9092"]


def test_client_options_override_options_file(tmp_path):
    path = tmp_path / "options"
    path.write_text("# tuning\r\n\r\nclient.rack = a\r\nsasl.oauthbearer.config=x=1,y=2\r\n")
    settings = ConnectionSettings("kafka", client_options=("client.rack=b",), client_options_file=str(path))
    assert settings.parse_client_options() == {"client.rack": "b", "sasl.oauthbearer.config": "x=1,y=2"}


def test_accepts_sasl_mechanism_from_client_options():
    options = ("sasl.mechanism=OAUTHBEARER",)
    settings = ConnectionSettings("kafka", security_protocol="SASL_SSL", client_options=options)
    assert settings.parse_client_options() == {"sasl.mechanism": "OAUTHBEARER"}


def test_repr_omits_passwords():
    assert SECRET not in repr(ConnectionSettings("kafka", security_protocol="SASL_SSL", **CREDENTIALS))
