"""Helpers for external programs. A test is skipped if the program is not installed."""

import shutil
import subprocess

import pytest


def require_program(name, package=None):
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is missing: apt-get install {package or name}")
    return path


def run_and_capture(*command, **options):
    """Run `command`, assert that it exits with status 0, and return its stdout and stderr."""
    result = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr
