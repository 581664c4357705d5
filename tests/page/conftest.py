import re

import pytest

from stream_trtd.page.server import serve_page
from stream_trtd.settings.monitoring import PageSettings
from stream_trtd.text.tokenization.tokenizer import Tokenizer
from tests.support.browser import launch_chromium


@pytest.fixture(scope="module")
def browser():
    Tokenizer().tokenize(["harbour whales"])  # Compiles it, so that a search does not time out.
    with launch_chromium() as running_browser:
        yield running_browser


@pytest.fixture
def tab(browser):
    """A browser tab that fails the test on a script error, a CSP violation or an external request."""
    tab, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
    tab.on("pageerror", lambda error: errors.append(error))
    tab.on("console", lambda line: "Content Security Policy" in line.text and errors.append(line.text))
    local_url_pattern = re.compile(r"http://127\.0\.0\.1:|file:|data:")
    tab.on("request", lambda request: local_url_pattern.match(request.url) or errors.append(request.url))
    yield tab
    tab.close()
    assert errors == []


@pytest.fixture
def page():
    with serve_page(PageSettings(page_port=0)) as running_page:
        yield running_page
