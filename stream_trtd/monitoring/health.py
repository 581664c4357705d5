"""Progress, liveness and readiness state, served as /healthz, /livez and /readyz."""

import time
from collections.abc import Callable

MAX_BLOCKING_SECONDS = 120.0
"""An upper bound on the time that one loop iteration spends in Kafka calls that time out."""


class Health:
    """Tracks a heartbeat per loop. Idle iterations send one too, so an idle input topic is healthy."""

    def __init__(self, stall_seconds: float, clock: Callable[[], float] = time.monotonic) -> None:
        self.ready = False
        self._stall_seconds = stall_seconds
        self._clock = clock
        self._heartbeat_times: dict[str, float] = {}
        self._iteration_times: dict[str, float] = {}

    def record_heartbeat(self, loop: str) -> None:
        """Record that `loop` made progress. A loop is monitored from its first heartbeat."""
        self._heartbeat_times[loop] = self._iteration_times[loop] = self._clock()

    def record_iteration(self, loop: str) -> None:
        """Record that `loop` is running, though it may be retrying or waiting for another service."""
        self._iteration_times[loop] = self._clock()

    def unregister_loop(self, loop: str) -> None:
        """Stop monitoring `loop`, which has exited normally."""
        self._heartbeat_times.pop(loop, None)
        self._iteration_times.pop(loop, None)

    def get_stalled_loops(self) -> dict[str, float]:
        """Return the seconds since the last heartbeat of each loop that exceeds `stall_seconds`."""
        return self._get_ages_above(self._heartbeat_times, self._stall_seconds)

    def get_hung_loops(self) -> dict[str, float]:
        """Return the seconds since the last iteration of each loop that only a restart can unblock."""
        return self._get_ages_above(self._iteration_times, self._stall_seconds + MAX_BLOCKING_SECONDS)

    def _get_ages_above(self, times: dict[str, float], max_seconds: float) -> dict[str, float]:
        now = self._clock()
        return {
            loop: now - last_time for loop, last_time in times.copy().items() if now - last_time > max_seconds
        }
