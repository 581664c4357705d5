"""Downloads from a local server that speaks the Hub's protocol."""

import hashlib
import json
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer

import huggingface_hub
import pytest

from stream_trtd.errors import SettingError, UserError
from stream_trtd.text.embedding.model_loader import load_model
from tests.support.models import write_static_model

COMMIT = "a" * 40


class HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, files = self.path.partition("?")[0], self.server.files
        self.server.paths.append(path)
        if "/tree/" in path and self.server.status == 200:
            body = json.dumps(
                [{"type": "file", "path": name, "size": 1, "oid": "0"} for name in files]
            ).encode()
        else:
            body = files.get(path.split("/", 5)[-1], b"")
        self.send_response(self.server.status)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("ETag", hashlib.sha256(body).hexdigest())
        self.send_header("X-Repo-Commit", COMMIT)
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    write_static_model(directory := tmp_path / "0_StaticEmbedding")
    with HTTPServer(("127.0.0.1", 0), HubHandler) as server:
        server.files = {f"{directory.name}/{path.name}": path.read_bytes() for path in directory.iterdir()}
        server.status, server.paths = 200, []
        api = huggingface_hub.HfApi(f"http://127.0.0.1:{server.server_port}", token=False)
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_DISABLE_TELEMETRY", False)
        for name in ("list_repo_files", "hf_hub_download"):
            monkeypatch.setattr(huggingface_hub, name, getattr(api, name))
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_downloads_pinned_revision_once_without_telemetry(hub):
    digest = load_model("owner/model@v2").digest
    assert {path.split("/")[6 if "/tree/" in path else 4] for path in hub.paths} == {"v2"}
    assert huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY
    hub.paths.clear()
    assert (load_model("owner/model@v2").digest, hub.paths) == (digest, [])


@pytest.mark.parametrize(("status", "error_type"), [(404, SettingError), (503, UserError)])
def test_only_permanent_download_failure_is_setting_error(hub, monkeypatch, status, error_type):
    """A SettingError exits with status 2, after which systemd does not restart the daemon."""
    hub.status = status
    monkeypatch.setattr(time, "sleep", lambda _: None)  # The client's retry backoff totals 23 s.
    with pytest.raises(UserError, match="owner/model") as caught:
        load_model("owner/model")
    assert caught.type is error_type
