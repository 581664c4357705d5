"""Resource usage of a child process: CPU time, wall time and peak memory."""

import json
import os
import subprocess
import sys
import time
from typing import NamedTuple

CLI_COMMAND = [sys.executable, "-m", "stream_trtd"]
_RSS_UNITS_PER_MEGABYTE = 1e6 if sys.platform == "darwin" else 1e6 / 1024


class ResourceUsage(NamedTuple):
    cpu: float
    wall: float
    megabytes: float


def measure_command(*command, repeats=3):
    """Run `command`, discarding stdout. Return the usage of the median run, which excludes JIT warm-up."""
    usages = []
    for _ in range(repeats):
        # A child's peak memory starts at its parent's size, so a small intermediate process spawns it.
        result = subprocess.run(
            [sys.executable, __file__, *map(str, command)], capture_output=True, text=True
        )
        if result.returncode:
            raise SystemExit(f"{' '.join(map(str, command))} failed:\n{result.stderr}")
        usages.append(ResourceUsage(*json.loads(result.stdout)))
    return sorted(usages)[len(usages) // 2]


def _run_and_print_usage(command):
    start_time = time.perf_counter()
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - start_time
    print(json.dumps([usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / _RSS_UNITS_PER_MEGABYTE]))
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    raise SystemExit(_run_and_print_usage(sys.argv[1:]))
