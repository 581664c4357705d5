"""One `stream-trtd run` process, observed through its log, HTTP endpoints and exit status."""

import json
import signal
import subprocess
import sys
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

COMMAND = (sys.executable, "-m", "stream_trtd")
TIMEOUT_SECONDS = 90


def wait_until(condition, description, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition` until it returns a truthy value, and return that. Fail after `timeout_seconds`."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out after {timeout_seconds} s waiting for {description}"
        time.sleep(0.05)
    return value


class DaemonProcess:
    def __init__(self, flags, log_path):
        self._log_path = log_path
        self.is_frozen = False
        listeners = ["--metrics-port", "0", "--page-port", "0", "--log-format", "json"]
        with log_path.open("wb") as log:
            self.process = subprocess.Popen([*COMMAND, "run", *listeners, *flags], stdout=log, stderr=log)

    @property
    def output(self):
        return self._log_path.read_text()

    @property
    def is_running(self):
        return self.process.poll() is None

    @property
    def peak_megabytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 // 10**6

    def find_log_entries(self, substring):
        """Return the log entries whose message contains `substring`."""
        lines = self.output.split("\n")[:-1]
        return [
            entry
            for line in lines
            if line.startswith("{") and substring in (entry := json.loads(line))["message"]
        ]

    def wait_for_log_entry(self, substring):
        """Wait for a log entry whose message contains `substring`, and return the first."""

        def poll_log_entries():
            was_running = self.is_running
            entries = self.find_log_entries(substring)
            assert entries or was_running, self.output
            return entries

        return wait_until(poll_log_entries, f"the log entry {substring!r}")[0]

    def http_get(self, listener, path):
        """GET `path` from `listener` ("metrics" or "page"), and return the HTTP status and body."""
        url = self.wait_for_log_entry("starting")[listener]
        try:
            with urllib.request.urlopen(urllib.parse.urljoin(url, path), timeout=30) as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            with error:
                return error.code, error.read().decode()

    def get_samples(self, name):
        families = text_string_to_metric_families(self.http_get("metrics", "/metrics")[1])
        return [
            sample for family in families for sample in family.samples if sample.name == f"stream_trtd_{name}"
        ]

    def get_metric(self, name, **labels):
        """Return the sum of the samples of metric `name` that match `labels`."""
        return sum(
            sample.value for sample in self.get_samples(name) if labels.items() <= sample.labels.items()
        )

    @property
    def is_learner(self):
        return self.get_metric("role", role="learner") == 1

    @property
    def partitions(self):
        return {int(sample.labels["partition"]) for sample in self.get_samples("lag_messages")}

    def wait_until_ready(self):
        wait_until(lambda: self.http_get("metrics", "/readyz")[0] == 200, "readiness")
        return self

    def get_exit_message(self):
        """Wait for the process to exit with status 1, and return its error message."""
        assert self.process.wait(TIMEOUT_SECONDS) == 1, self.output
        assert "Traceback" not in self.output
        return self.output.rpartition("stream-trtd: ")[2]

    def stop(self):
        self.process.terminate()
        assert self.process.wait(TIMEOUT_SECONDS) == 0, self.output

    def kill(self):
        self.process.kill()
        self.process.wait()

    def suspend(self):
        self.process.send_signal(signal.SIGSTOP)
        self.is_frozen = True

    def resume(self):
        self.process.send_signal(signal.SIGCONT)
        self.is_frozen = False
