"""A child process whose resource usage can be read while it runs."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.processes import ResourceUsage


class MeasuredProcess:
    """A context manager that runs `command` and terminates it on exit."""

    def __init__(self, command):
        self._log = tempfile.TemporaryFile("w+")  # noqa: SIM115
        self._start_time = time.perf_counter()
        self._child = subprocess.Popen(command, stderr=self._log)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._child.terminate()
        self._child.wait()
        self._log.close()

    def require_alive(self):
        if self._child.poll() is not None:
            self._log.seek(0)
            raise SystemExit(f"{' '.join(self._child.args)} exited unexpectedly:\n{self._log.read()}")

    def get_usage(self):
        """Return the resource usage of all threads since the process started, including imports."""
        proc_directory = Path(f"/proc/{self._child.pid}")
        user, system = (proc_directory / "stat").read_text().rpartition(")")[2].split()[11:13]
        peak_kilobytes = re.search(r"VmHWM:\s*(\d+)", (proc_directory / "status").read_text())[1]
        cpu = (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
        return ResourceUsage(cpu, time.perf_counter() - self._start_time, int(peak_kilobytes) * 1024 / 1e6)
