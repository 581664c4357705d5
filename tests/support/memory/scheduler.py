"""A cooperative scheduler with a seeded task order, whose clock advances only when every task is blocked."""

import math
import random
from dataclasses import dataclass

from greenlet import getcurrent, greenlet

from stream_trtd.kafka.clients.clock import Clock

UNIX_TIME_OFFSET = 1_700_000_000.0


@dataclass(eq=False)
class SimulatedProcess:
    """A simulated OS process, whose tasks are killed or suspended together."""

    is_dead: bool = False
    is_frozen: bool = False


def return_false():
    return False


class _Task(greenlet):
    def __init__(self, function, process):
        super().__init__(function)
        self.process, self.condition, self.deadline = process, return_false, 0.0


class Scheduler(Clock):
    """A simulated clock that runs tasks while the test waits. A task's exception propagates to that wait."""

    def __init__(self, seed=0):
        self.rng = random.Random(seed)
        self._now = 1000.0
        self._tasks = []

    def now(self):
        return self._now

    def time(self):
        return UNIX_TIME_OFFSET + self._now

    def get_cpu_time(self):
        return 0.0

    def sleep(self, seconds):
        self.wait_until(return_false, seconds)

    def wait(self, event, seconds):
        return self.wait_until(event.is_set, seconds)

    def wait_until(self, condition, seconds):
        """Block until `condition` is true or `seconds` elapse, and return its final value."""
        deadline, task = self._now + seconds, getcurrent()
        if isinstance(task, _Task):
            task.condition, task.deadline = condition, deadline
            task.parent.switch()
        else:
            while not condition() and self._now < deadline:
                self._run_next_task(deadline)
        return condition()

    def spawn_task(self, function, process):
        task = _Task(function, process)
        if isinstance(getcurrent(), _Task):
            task.parent = getcurrent().parent
        self._tasks.append(task)

    def kill_process(self, process):
        """Mark `process` as dead and unwind its tasks. Its clients must have no effect while they unwind."""
        process.is_dead = True
        for task in [task for task in self._tasks if task.process is process]:
            self._tasks.remove(task)
            while task:
                task.throw()

    def _run_next_task(self, deadline):
        active_tasks = [task for task in self._tasks if not task.process.is_frozen]
        if ready_tasks := [task for task in active_tasks if task.deadline <= self._now or task.condition()]:
            task = self.rng.choice(ready_tasks)
            try:
                task.switch()
            finally:
                if task.dead:
                    self._tasks.remove(task)
        else:
            self._now = min(deadline, min((task.deadline for task in active_tasks), default=math.inf))
