"""A deadline on the blocking calls of a client whose library may ignore its own timeouts.

librdkafka's `send_offsets_to_transaction`, for one, blocks indefinitely once the group coordinator has been
stopped cleanly (librdkafka issues 5456 and 5511). A call into C cannot be interrupted, so it runs on a worker
thread, which the caller abandons at the deadline.
"""

import math
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from stream_trtd.kafka.clients.interface import CALL_TIMEOUT_SECONDS, ClientError

_Client = TypeVar("_Client")
_Call = tuple[Future[Any], Callable[[], object]]

DEADLINE_SECONDS = CALL_TIMEOUT_SECONDS + 2
"""Longer than the library's own timeout, whose error names the cause."""
_CLOSE_DEADLINE_SECONDS = 2.0
_NON_BLOCKING_METHODS = {"get_assignment", "get_high_watermarks", "get_positions"}


def enforce_deadline(client: _Client, deadline_seconds: float = DEADLINE_SECONDS) -> _Client:
    """Return a proxy of `client` whose calls raise `ClientError` after `deadline_seconds`.

    After that every blocking call fails at once, and the caller must replace the client. `close` never
    raises, and takes effect when the abandoned call returns.
    """
    return cast(_Client, _DeadlineProxy(client, deadline_seconds))


class _DeadlineProxy:
    def __init__(self, client: Any, deadline_seconds: float) -> None:
        self._client, self._deadline_seconds = client, deadline_seconds
        self._failure: str | None = None
        self._calls: SimpleQueue[_Call | None] = SimpleQueue()
        # Not a ThreadPoolExecutor: its threads are joined at exit, so an abandoned call would block the exit.
        threading.Thread(target=_run_calls, args=(self._calls,), name="kafka-call", daemon=True).start()
        self._stop_worker = weakref.finalize(self, self._calls.put, None)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._client, name) if name in _NON_BLOCKING_METHODS else partial(self._call, name)

    def close(self) -> None:
        if self._stop_worker.alive:
            future = self._submit_call(self._client.close)
            self._stop_worker()
            if self._failure is None:
                self._failure = "the client is closed"
                _wait_for_future(future, _CLOSE_DEADLINE_SECONDS)

    def _call(self, name: str, *arguments: object, **options: object) -> object:
        if self._failure is None:
            future = self._submit_call(partial(getattr(self._client, name), *arguments, **options))
            if _wait_for_future(future, self._deadline_seconds):
                return future.result()
            self._failure = f"the client's {name} call did not return within {self._deadline_seconds:g} s"
        raise ClientError(self._failure)

    def _submit_call(self, function: Callable[[], object]) -> Future[Any]:
        future: Future[Any] = Future()
        self._calls.put((future, function))
        return future


def _wait_for_future(future: Future[Any], timeout_seconds: float) -> bool:
    """Return whether `future` finishes in time. A suspension of the process counts as one step at most."""
    step_count = math.ceil(timeout_seconds)
    return any(wait([future], timeout_seconds / step_count).done for _ in range(step_count))


def _run_calls(calls: SimpleQueue[_Call | None]) -> None:
    for future, function in iter(calls.get, None):
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)
        del future, function  # Free the call's records while the worker is idle.
