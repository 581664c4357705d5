"""A local webhook receiver with scripted responses."""

import json
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace


@contextmanager
def serve_webhook(get_time=time.monotonic):
    """Yield a receiver. Each request takes a (status, headers) from `responses`; status 0 disconnects."""
    receiver = SimpleNamespace(requests=[], responses=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            receiver.requests.append(SimpleNamespace(time=get_time(), headers=self.headers, body=body))
            status, headers = receiver.responses.pop(0) if receiver.responses else (200, {})
            if status:
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        receiver.url = f"http://127.0.0.1:{server.server_port}/hooks/secret-token"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield receiver
        finally:
            server.shutdown()
