"""A broker with one listener per security configuration, and with ACLs enforced."""

import socket
from pathlib import Path

from tests.support.broker.certificates import TlsIdentity
from tests.support.broker.jars import compile_java
from tests.support.broker.node import HOST, Broker, find_free_port

USER = "operator"
PASSWORD = "correct-horse-battery"
# Authenticates by SASL PLAIN with PASSWORD, and has only the permissions that ACLs grant.
LIMITED_USER = "limited"
MANAGED = "managed"
"""A topic whose name contains this string is subject to ManagedPolicy, which imitates a managed service."""
SCOPE = "kafka"

PROTOCOLS = {
    "TLS": "SSL",
    "MTLS": "SSL",
    "MISNAMED": "SSL",
    "SASL": "SASL_PLAINTEXT",
    "SASLTLS": "SASL_SSL",
    "OAUTH": "SASL_PLAINTEXT",
    "ASTRAY": "PLAINTEXT",
}
SCRAM = ("SCRAM-SHA-256", "SCRAM-SHA-512")


class SecuredBroker(Broker):
    """A broker with TLS and SASL listeners. `address` remains an unauthenticated plaintext listener.

    Two listeners are deliberately misconfigured: MISNAMED presents a certificate for another host, and ASTRAY
    advertises `unreachable_address`, a port that is bound but not listening.
    """

    def __init__(self):
        super().__init__()
        self.authority = TlsIdentity.create_authority(self.directory, "authority")
        self.client = self.authority.issue_certificate("client")
        self.addresses = {name: f"{HOST}:{find_free_port()}" for name in PROTOCOLS}
        self.listeners |= {name: (PROTOCOLS[name], address) for name, address in self.addresses.items()}
        self._bound_socket = socket.socket()
        self._bound_socket.bind((HOST, 0))
        self.unreachable_address = f"{HOST}:{self._bound_socket.getsockname()[1]}"
        advertised_addresses = self.addresses | {
            "PLAINTEXT": self.address,
            "ASTRAY": self.unreachable_address,
        }
        self.properties |= (
            self._build_tls_properties() | self._build_sasl_properties() | self._build_oauth_properties()
        )
        self.classes.append(compile_java(Path(__file__).with_name("ManagedPolicy.java")))
        self.properties |= {
            "advertised.listeners": ",".join(
                f"{name}://{address}" for name, address in advertised_addresses.items()
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "create.topic.policy.class.name": "ManagedPolicy",
            "super.users": f"User:ANONYMOUS;User:CN=client;User:{USER}",
        }
        for mechanism in SCRAM:
            self.format_options += ["--add-scram", f"{mechanism}=[name={USER},password={PASSWORD}]"]

    def __exit__(self, *_):
        super().__exit__()
        self._bound_socket.close()

    def _build_tls_properties(self):
        misnamed_identity = self.authority.issue_certificate("misnamed", "DNS:other.invalid")
        return {
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": self.authority.issue_certificate("broker").write_pem_bundle(),
            "ssl.truststore.type": "PEM",
            "ssl.truststore.location": self.authority.certificate,
            "listener.name.mtls.ssl.client.auth": "required",
            "listener.name.misnamed.ssl.keystore.location": misnamed_identity.write_pem_bundle(),
        }

    def _build_oauth_properties(self):
        """Configure Kafka's unsigned-token validator. A connection's session ends when its token expires."""
        module = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
        options = f'unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="{SCOPE}"'
        return {
            "listener.name.oauth.sasl.enabled.mechanisms": "OAUTHBEARER",
            "listener.name.oauth.oauthbearer.sasl.jaas.config": f"{module} required {options};",
            "listener.name.oauth.oauthbearer.connections.max.reauth.ms": 3_600_000,
        }

    def _build_sasl_properties(self):
        users = " ".join(f'user_{name}="{PASSWORD}"' for name in (USER, LIMITED_USER))
        jaas_configs = {"PLAIN": f"org.apache.kafka.common.security.plain.PlainLoginModule required {users};"}
        jaas_configs |= dict.fromkeys(
            SCRAM, "org.apache.kafka.common.security.scram.ScramLoginModule required;"
        )
        mechanism_properties = {
            "sasl.enabled.mechanisms": ",".join(jaas_configs),
            "listener.name.sasltls.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        }
        return mechanism_properties | {
            f"listener.name.{listener}.{mechanism.lower()}.sasl.jaas.config": jaas_config
            for listener in ("sasl", "sasltls")
            for mechanism, jaas_config in jaas_configs.items()
        }
