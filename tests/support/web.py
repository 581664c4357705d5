"""Plain HTTP requests to the listeners that a test has started."""

import http.client
import json
from typing import NamedTuple
from urllib.parse import urlsplit


class FetchResult(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    text: str

    def json(self):
        return json.loads(self.text)


def fetch_url(url, method="GET", body=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=30)
    try:
        connection.request(method, f"{parts.path or '/'}?{parts.query}", body, headers)
        response = connection.getresponse()
        return FetchResult(response.status, response.headers, response.read().decode())
    finally:
        connection.close()
