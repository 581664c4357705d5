import multiprocessing
import os

import pytest

from stream_trtd.pipeline.worker import map_ahead


def wrap_argument(item):
    return (item,)


@pytest.mark.parametrize("item_count", [0, 1, 4])
def test_results_keep_order_and_all_but_first_come_from_worker(item_count):
    items = [bytes([index]) * 1_000_000 for index in range(item_count)]  # Larger than a pipe's buffer.
    results = list(map_ahead(lambda item: (item[::-1], os.getpid()), items, wrap_argument))
    assert [(item, value) for item, (value, _) in results] == [(item, item) for item in items]
    assert [pid == os.getpid() for _, (_, pid) in results] == [index == 0 for index in range(item_count)]
    assert not multiprocessing.active_children()


def test_items_before_read_error_are_yielded():
    def read_items():
        yield from (1, 2)
        raise OSError("unreadable")

    results = map_ahead(str, read_items(), wrap_argument)
    assert [next(results), next(results)] == [(1, "1"), (2, "2")]
    with pytest.raises(OSError, match="unreadable"):
        next(results)


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (lambda item: 1 / (item - 2), ZeroDivisionError, "division"),
        (lambda item: item == 2 and os._exit(7), ChildProcessError, "status 7"),
    ],
)
def test_worker_failure_is_raised_in_caller(function, error, message):
    with pytest.raises(error, match=message):
        list(map_ahead(function, [1, 2, 3], wrap_argument))


def test_closing_iterator_ends_worker():
    results = map_ahead(str, [1, 2, 3], wrap_argument)
    next(results)
    assert multiprocessing.active_children()
    results.close()
    assert not multiprocessing.active_children()
