"""Applies a function in a forked process, one item ahead of the caller, so that the two use two cores."""

import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, Generic, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def can_fork_worker() -> bool:
    """Return whether this process may use two cores, on a system where forking it is safe."""
    return sys.platform == "linux" and len(os.sched_getaffinity(0)) > 1


def map_ahead(
    function: Callable[..., _Result],
    items: Iterable[_Item],
    get_arguments: Callable[[_Item], tuple[Any, ...]],
) -> Generator[tuple[_Item, _Result], None, None]:
    """Yield each of `items` with `function(*get_arguments(item))`. Arguments and results are pickled.

    The first call runs in this process, so that the worker inherits the code that it loads. If `items`
    raises, the earlier items are yielded first.
    """
    items = iter(items)
    if (item := next(items, None)) is None:
        return
    result = function(*get_arguments(item))
    with closing(_Worker(function)) as worker:
        while True:
            try:
                next_item = next(items)
            except StopIteration:
                break
            except Exception:
                yield item, result
                raise
            worker.submit_call(get_arguments(next_item))
            yield item, result
            item, result = next_item, worker.receive_result()
    yield item, result


class _Worker(Generic[_Result]):
    """At most one call may be pending, so that neither side can block on a full pipe while the other does."""

    def __init__(self, function: Callable[..., _Result]) -> None:
        context = multiprocessing.get_context("fork")
        self._connection, worker_connection = context.Pipe()
        self._process = context.Process(
            target=self._serve_calls, args=(function, worker_connection), daemon=True
        )
        with worker_connection:
            self._process.start()

    def submit_call(self, arguments: tuple[Any, ...]) -> None:
        with self._report_exit():
            self._connection.send(arguments)

    def receive_result(self) -> _Result:
        with self._report_exit():
            result: _Result | Exception = self._connection.recv()
        if isinstance(result, Exception):
            raise result
        return result

    def close(self) -> None:
        self._connection.close()
        self._process.kill()
        self._process.join()

    @contextmanager
    def _report_exit(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, OSError):
            self.close()
            raise ChildProcessError(
                f"the worker process exited with status {self._process.exitcode}"
            ) from None

    def _serve_calls(self, function: Callable[..., _Result], connection: Connection) -> None:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # A terminal sends it to the parent too.
        self._connection.close()  # So that the end of the parent, however it ends, closes the pipe.
        with suppress(EOFError, ConnectionError):
            while True:
                arguments = connection.recv()
                try:
                    result: _Result | Exception = function(*arguments)
                except Exception as error:
                    result = error
                connection.send(result)
