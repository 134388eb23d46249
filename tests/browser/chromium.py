"""The fixtures of a real browser. A test file names this module in `pytest_plugins`."""

import re
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from benchmarks import browser

CHROMIUM = browser.chromium()
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def chromium():
    if not CHROMIUM:
        pytest.skip(f"the browser tests were skipped: {browser.MISSING}")
    with browser.launched(CHROMIUM) as launched:
        yield launched


@pytest.fixture
def visit(chromium):
    """Open an address. The page must log no error beyond the `expected`, and ask for nothing outside `home`."""

    @contextmanager
    def visit(url, home=None, expected="^$", **options):
        errors, requests = [], []
        with chromium.new_page(**options) as page:
            page.on("console", lambda message: message.type in ("error", "warning") and errors.append(message.text))
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.on("request", lambda request: requests.append(request.url))
            page.goto(url)
            yield page
        assert [error for error in errors if not re.search(expected, error)] == []
        assert [other for other in requests if not other.startswith((home or url.partition("#")[0], "data:"))] == []

    return visit
