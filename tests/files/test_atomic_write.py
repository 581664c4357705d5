import os
import signal
import subprocess
import sys

from stream_trtd.files.atomic_write import write_atomically

KILLED_WRITER = """
import os, signal, sys
from stream_trtd.files.atomic_write import write_atomically

os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
write_atomically(sys.argv[1], [b"message text"])
"""


def kill_during_write(path):
    assert subprocess.run([sys.executable, "-c", KILLED_WRITER, path]).returncode == -signal.SIGKILL
    [temporary_path] = path.parent.glob(".*.tmp")
    return temporary_path


def test_next_write_removes_temporary_file_of_killed_writer(tmp_path):
    (path := tmp_path / "state").write_bytes(b"old")
    (tmp_path / ".state.original").write_bytes(b"a backup")
    kill_during_write(path)
    assert path.read_bytes() == b"old"
    write_atomically(str(path), [b"new"])
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == {
        "state": b"new",
        ".state.original": b"a backup",
    }


def test_temporary_file_of_other_target_is_removed_only_when_stale(tmp_path):
    temporary_path = kill_during_write(tmp_path / "monday")
    write_atomically(str(tmp_path / "tuesday"), [b"new"])
    assert temporary_path.exists()
    os.utime(temporary_path, (0, 0))
    write_atomically(str(tmp_path / "tuesday"), [b"new"])
    assert os.listdir(tmp_path) == ["tuesday"]
