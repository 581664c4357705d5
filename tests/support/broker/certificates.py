"""A temporary certificate authority, generated with openssl."""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from tests.support.broker.jars import require_program


def run_openssl(*arguments):
    subprocess.run([require_program("openssl", "openssl"), *arguments], check=True, capture_output=True)


@dataclass(frozen=True)
class TlsIdentity:
    certificate: Path
    key: Path

    @classmethod
    def generate_identity(cls, directory, name, *options):
        """Generate a key and a certificate, which is self-signed unless `options` name an issuer."""
        identity = cls(directory / f"{name}.crt", directory / f"{name}.key")
        key_options = [
            "-newkey",
            "ec",
            "-pkeyopt",
            "ec_paramgen_curve:P-256",
            "-nodes",
            "-keyout",
            identity.key,
        ]
        run_openssl(
            "req", "-x509", "-subj", f"/CN={name}", *key_options, "-out", identity.certificate, *options
        )
        return identity

    @classmethod
    def create_authority(cls, directory, name):
        return cls.generate_identity(directory, name, "-addext", "keyUsage=critical,keyCertSign")

    def issue_certificate(self, name, host="IP:127.0.0.1"):
        issuer = ["-CA", self.certificate, "-CAkey", self.key]
        extensions = ["-addext", f"subjectAltName={host}", "-addext", "basicConstraints=CA:FALSE"]
        return self.generate_identity(self.key.parent, name, *issuer, *extensions)

    def write_encrypted_key(self, password):
        path = self.key.with_suffix(".encrypted")
        run_openssl("pkcs8", "-topk8", "-in", self.key, "-out", path, "-passout", f"pass:{password}")
        return path

    def write_pem_bundle(self):
        """Write the key and certificate to one file, as Kafka's PEM key store requires. Return its path."""
        path = self.key.with_suffix(".pem")
        path.write_text(self.key.read_text() + self.certificate.read_text())
        return path
