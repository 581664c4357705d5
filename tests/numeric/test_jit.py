import os
import shutil
import subprocess
import sys

CALLER_SOURCE = """
from stream_trtd.numeric.jit import jit_compile
from sample.intermediate import STEP

@jit_compile
def add_step(number):
    return number + STEP
"""
SCRIPT = "from sample.caller import add_step; print(add_step(1), len(add_step.stats.cache_hits))"


def test_jit_cache_is_invalidated_when_transitive_import_changes(tmp_path):
    package = tmp_path / "sample"
    package.mkdir()
    sources = {
        "__init__": "",
        "caller": CALLER_SOURCE,
        "intermediate": "from sample import constants\nSTEP = constants.STEP",
    }
    outputs = []
    for step in (10, 10, 20):
        for name, source in (sources | {"constants": f"STEP = {step}"}).items():
            if step == 10 or name == "constants":
                (package / f"{name}.py").write_text(source)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join([str(tmp_path), *sys.path]),
            "NUMBA_CACHE_DIR": str(tmp_path / "cache"),
        }
        result = subprocess.run(
            [sys.executable, "-B", "-c", SCRIPT], env=environment, capture_output=True, check=True
        )
        outputs.append(result.stdout.decode().split())

    assert outputs == [["11", "0"], ["11", "1"], ["21", "0"]]


def test_kernel_shares_callees_with_plain_numba_function():
    script = """
import numba, numpy as np
from stream_trtd.numeric.jit import jit_compile

sum_ones = lambda length: np.ones(length, np.int16).sum()
print(jit_compile(sum_ones)(2), numba.njit(sum_ones)(3), jit_compile(sum_ones)(4))
"""
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"2", b"3", b"4"]


KERNEL_SOURCE = """
import numpy as np
from stream_trtd.numeric.jit import jit_compile

@jit_compile
def count_zeros(length):
    return len(np.zeros(length))
"""
KERNEL_SCRIPT = """
import logging, sys
logging.basicConfig(level="INFO", stream=sys.stdout, format="%(message)s")
from kernel import count_zeros
assert count_zeros(3) == 3
"""


def run_kernel(directory, prelude=""):
    """Call a kernel in a new process, and return the first two words of each line that it logs."""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(directory / "cache")}
    result = subprocess.run(
        [sys.executable, "-c", prelude + KERNEL_SCRIPT], cwd=directory, env=environment, capture_output=True
    )
    assert (result.returncode, result.stderr) == (0, b"")
    return [" ".join(line.split()[:2]) for line in result.stdout.decode().splitlines()]


def test_empty_cache_files_are_replaced_and_only_compilation_is_logged(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)
    assert run_kernel(tmp_path) == ["compiling code"]
    for pattern in ("*.nbi", "*.nbc"):
        [cache_file] = tmp_path.rglob(pattern)
        cache_file.write_bytes(b"")
        assert run_kernel(tmp_path) == ["compiling code"]
    assert run_kernel(tmp_path) == []


def test_stale_data_file_behind_current_index_is_not_loaded(tmp_path):
    """Another process sees this state between the writes of the index and of the data file."""
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE.replace("zeros(length))", "zeros(abs(length)))"))
    run_kernel(tmp_path)
    [data_file] = tmp_path.rglob("*.nbc")
    stale_data = data_file.read_bytes()
    shutil.rmtree(tmp_path / "cache")
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)
    run_kernel(tmp_path)
    data_file.write_bytes(stale_data)
    assert run_kernel(tmp_path) == ["compiling code"]


def test_failed_cache_write_logs_warning(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL_SOURCE)
    limit_file_size = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))"
    assert run_kernel(tmp_path, "import sys; sys.dont_write_bytecode = True\n" + limit_file_size) == [
        "compiling code",
        "cannot cache",
    ]
