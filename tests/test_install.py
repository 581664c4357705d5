"""Installation tests: the package is installed outside the checkout, with only its declared dependencies."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.command import generate_sample_rows, read_json_lines
from tests.support.payloads import encode_json_lines

pytestmark = pytest.mark.timeout(900)

CHECKOUT = Path(__file__).resolve().parents[1]
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "GIT_"))}


def run_subprocess(*command, cwd):
    # pip removes `__pycache__` on uninstall, so the second install would compile the same code again.
    environment = ENVIRONMENT | {"NUMBA_CACHE_DIR": str(cwd / "numba")}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository with a copy of the working tree's unignored files, including uncommitted changes."""
    if not shutil.which("git") or not (CHECKOUT / ".git").exists():
        pytest.skip("needs git and a clone of the repository")
    copy_directory = tmp_path_factory.mktemp("repository")
    for name in run_subprocess(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=CHECKOUT
    ).split("\0"):
        if (CHECKOUT / name).is_file():
            (copy_directory / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, copy_directory / name)
    run_subprocess("git", "init", cwd=copy_directory)
    run_subprocess("git", "add", ".", cwd=copy_directory)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    run_subprocess("git", *identity, "commit", "-m", "Snapshot", cwd=copy_directory)
    return copy_directory


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    """A directory with a virtual environment, shared by both installs to download dependencies only once."""
    directory = tmp_path_factory.mktemp("install")
    venv.create(directory / "venv")
    return directory


def build_wheel(repository):
    run_subprocess(sys.executable, "-m", "build", "--wheel", cwd=repository)
    return next(repository.glob("dist/*.whl"))


def get_git_url(repository):
    return f"git+{repository.as_uri()}"


@pytest.mark.parametrize("package", [build_wheel, get_git_url])
def test_installed_package_labels_stream(package, repository, install_directory):
    pip = [sys.executable, "-m", "pip", "--python", install_directory / "venv/bin/python"]
    run_subprocess(*pip, "uninstall", "--yes", "stream-trtd", cwd=install_directory)
    run_subprocess(*pip, "install", "--no-compile", package(repository), cwd=install_directory)
    command, rows = install_directory / "venv/bin/stream-trtd", generate_sample_rows(1000)
    (install_directory / "stream.jsonl").write_bytes(encode_json_lines(rows))

    labels = read_json_lines(
        run_subprocess(command, "replay", "stream.jsonl", "--report", "report.html", cwd=install_directory)
    )

    assert [label["id"] for label in labels] == [row["id"] for row in rows]
    assert len({label["cluster_id"] for label in labels}) > 3
    assert "<html" in (install_directory / "report.html").read_text("utf-8")
