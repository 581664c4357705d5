"""The system's Chromium, headless, driven by Playwright."""

from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.programs import require_program

__all__ = ["NAME_SELECTOR", "expect", "launch_chromium", "parametrize_page_modes"]

NAME_SELECTOR = "#clusters .name bdi"
parametrize_page_modes = pytest.mark.parametrize("mode", ["live", "file"])

_CHROMIUM_FLAGS = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--disable-gpu",
    "--no-first-run",
]

expect.set_options(timeout=20_000)


@contextmanager
def launch_chromium():
    path = require_program("chromium")
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=path, args=_CHROMIUM_FLAGS) as browser,
    ):
        yield browser
