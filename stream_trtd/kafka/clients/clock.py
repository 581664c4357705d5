"""An injectable clock, so that tests can run the protocol in simulated time."""

import threading
import time


class Clock:
    def now(self) -> float:
        """Return monotonic time in seconds."""
        return time.monotonic()

    def time(self) -> float:
        """Return Unix time in seconds."""
        return time.time()

    def get_cpu_time(self) -> float:
        """Return the current thread's CPU time in seconds."""
        return time.thread_time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)

    def wait(self, event: threading.Event, seconds: float) -> bool:
        """Block until `event` is set or `seconds` elapse, and return whether it is set."""
        return event.wait(seconds)
