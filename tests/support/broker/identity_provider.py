"""An OAuth token endpoint over TLS that supports the client credentials grant for one client."""

import base64
import json
import ssl
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote_plus

from tests.support.broker.node import HOST
from tests.support.broker.secured import USER

CLIENT_SECRET = "a+secret/in%20base64=="
"""The provider form-decodes the credentials, so this secret is accepted only if it is encoded once."""


def build_unsigned_token(claims):
    parts = (
        base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in ({"alg": "none"}, claims)
    )
    return b".".join(parts).decode() + "."


class _TokenRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        if self.server.is_down:
            return self._send_json(503, {"error": "temporarily_unavailable"})
        credentials = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        is_known_client = list(map(unquote_plus, credentials.split(":", 1))) == [USER, CLIENT_SECRET]
        if not is_known_client or form["grant_type"] != ["client_credentials"]:
            return self._send_json(401, {"error": "invalid_client"})
        now, lifetime_seconds = int(time.time()), self.server.token_seconds
        claims = {
            "sub": USER,
            "iat": now - 1,
            "exp": now + lifetime_seconds,
            "scope": form.get("scope", ["none"]),
        }
        self.server.issued += 1
        return self._send_json(
            200,
            {
                "access_token": build_unsigned_token(claims),
                "token_type": "Bearer",
                "expires_in": lifetime_seconds,
            },
        )

    def log_message(self, *_):
        pass

    def _send_json(self, status, fields):
        body = json.dumps(fields).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


@contextmanager
def run_identity_provider(identity):
    """Yield a running token server with `url`, `token_seconds`, `is_down` and `issued` (token count)."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(identity.certificate, identity.key)
    with ThreadingHTTPServer((HOST, 0), _TokenRequestHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        server.url, server.token_seconds, server.issued = (
            f"https://{HOST}:{server.server_port}/token",
            3600,
            0,
        )
        server.is_down = False
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
