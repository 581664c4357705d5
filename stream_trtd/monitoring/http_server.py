"""A small HTTP server on its own thread."""

import errno
import logging
import socket
import socketserver
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler
from typing import Any

from stream_trtd.errors import SettingError

log = logging.getLogger(__name__)
_LINGER_SECONDS = 2.0


@dataclass(frozen=True)
class HttpResponse:
    body: bytes
    status: int = 200
    content_type: str = "text/plain; charset=utf-8"
    headers: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class HttpRequest:
    method: str
    path: str
    """The path without the query string."""
    headers: Message
    read_body: Callable[[int], bytes]
    """Reads the given number of bytes. A callback can reject a request without reading its body."""


RequestCallback = Callable[[HttpRequest], HttpResponse]


@contextmanager
def serve_http(
    name: str, host: str, port: int | None, default_port: int, handle_request: RequestCallback
) -> Iterator[str]:
    """Serve HTTP until the context exits, and yield the base URL. `name` is the settings' prefix."""
    with _bind_server(name, host, port, default_port, handle_request) as server:
        threading.Thread(target=server.serve_forever, args=(0.2,), name=name, daemon=True).start()
        try:
            yield f"http://{f'[{host}]' if ':' in host else host}:{server.server_address[1]}"
        finally:
            server.shutdown()


def _bind_server(
    name: str, host: str, port: int | None, default_port: int, handle_request: RequestCallback
) -> "_HttpServer":
    requested_port = default_port if port is None else port
    try:
        return _HttpServer(host, requested_port, handle_request)
    except OSError as error:
        if port is None and error.errno == errno.EADDRINUSE:  # Probably a second instance on this host.
            return _bind_server(name, host, 0, default_port, handle_request)
        raise SettingError(
            f"cannot listen on {host!r} port {requested_port}: {error.strerror}; "
            f"change {name}_host or {name}_port"
        ) from error


class _HttpServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 64

    def __init__(self, host: str, port: int, handle_request: RequestCallback) -> None:
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        self.request_callback = handle_request
        super().__init__((host, port), _HttpRequestHandler)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            log.exception("an HTTP request failed")


class _HttpRequestHandler(BaseHTTPRequestHandler):
    server: _HttpServer
    timeout = 10

    def do_GET(self) -> None:
        self.wfile.write(self._send_headers())

    def do_HEAD(self) -> None:
        self._send_headers()

    def do_POST(self) -> None:
        self.wfile.write(self._send_headers())
        # Closing a socket with unread data resets the connection, and the client would lose the response.
        deadline = time.monotonic() + _LINGER_SECONDS
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_WR)
            self.connection.settimeout(_LINGER_SECONDS)
            while time.monotonic() < deadline and self.connection.recv(1 << 16):
                pass

    def _read_body(self, byte_count: int) -> bytes:
        if self.headers.get("Expect", "").lower() == "100-continue":  # curl waits 1 s for this response.
            self.wfile.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return self.rfile.read(byte_count)

    def _send_headers(self) -> bytes:
        request = HttpRequest(self.command, self.path.partition("?")[0], self.headers, self._read_body)
        response = self.server.request_callback(request)
        self.send_response(response.status)
        headers = {
            "Content-Type": response.content_type,
            "Content-Length": str(len(response.body)),
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
            **response.headers,
        }
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        return response.body

    def version_string(self) -> str:
        return "stream-trtd"

    def log_message(self, format: str, *args: Any) -> None:
        """Disable the access log, which health probes and scrapes would fill."""
