import gc
import os

import pytest
from hypothesis import settings

pytest_plugins = ["tests.support.broker.fixtures"]

# The same as the command line: idle BLAS threads spin, and full collections walk every imported module.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000, 50, 100)

SLOW_PATHS = (
    "tests/test_install.py",
    "tests/clustering/test_accuracy.py",
    "tests/kafka/",
    "tests/docs/",
    "tests/deploy/",
    "tests/page/",
)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=100)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """Run `SLOW_PATHS` first, in that order, so that no worker starts a slow file while the others finish."""
    items.sort(key=lambda item: [not item.nodeid.startswith(path) for path in SLOW_PATHS])


def _fail_skips_in_ci(report):
    if os.environ.get("CI") and report.skipped:
        report.outcome = "failed"
        report.longrepr = f"skipped tests fail when CI is set: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skips_in_ci((yield))
