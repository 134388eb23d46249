"""Opening the map's page, as a person would."""

import statistics
import time
from pathlib import Path

from playwright.sync_api import Browser

from benchmarks import browser
from benchmarks.timing import Failure


def opening(file: Path, contract: str, rounds: int) -> float:
    """The median seconds from opening `file` until a search has led to `contract`, after one warm-up."""
    if not (executable := browser.chromium()):
        raise Failure(f"The page cannot be timed: {browser.MISSING}.")
    with browser.launched(executable) as chromium:
        _, *timed = (_once(chromium, file, contract) for _ in range(1 + rounds))
    return statistics.median(timed)


def _once(chromium: Browser, file: Path, contract: str) -> float:
    with chromium.new_page() as page:
        start = time.perf_counter()
        page.goto(file.resolve().as_uri())
        page.fill("#search", contract)
        page.keyboard.press("Enter")
        if page.inner_text("#detail h2") != contract:
            raise Failure(f"A search for {contract} led elsewhere in {file}.")
        page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
        return time.perf_counter() - start
