"""Runs nginx on loopback with a temporary configuration."""

import socket
import subprocess
from contextlib import contextmanager

from tests.support.deployment.instance import wait_until
from tests.support.programs import require_program

_CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        {server}
    }}
}}
"""


@contextmanager
def run_nginx(directory, server_block):
    """Run nginx with `server_block` as the body of its only server block, and yield its base URL."""
    with socket.create_server(("127.0.0.1", 0)) as temporary_socket:
        port = temporary_socket.getsockname()[1]
    (directory / "nginx.conf").write_text(_CONFIGURATION.format(port=port, server=server_block))

    def is_listening():
        assert process.poll() is None, "nginx exited before listening"
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [require_program("nginx"), "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
    ) as process:
        try:
            wait_until(is_listening, "nginx")
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()
