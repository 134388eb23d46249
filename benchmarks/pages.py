"""Opening the map's page and watching a run on it, as a person would."""

import json
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import Browser
from playwright.sync_api import TimeoutError as TimedOut

from benchmarks import browser, graphs, swarms
from benchmarks.timing import Failure, execute, locate, started

# Notes when each of these contracts was first painted in each state.
_WITNESS = """(names) => {
  window.painted = {};
  new MutationObserver(() => {
    const shown = names.map((name) => `${name} ${model.contracts.get(name).state}`);
    requestAnimationFrame(() => setTimeout(() => shown.forEach((each) => (painted[each] ??= Date.now() / 1000))));
  }).observe(document.body, { childList: true, subtree: true });
}"""


@contextmanager
def launched() -> Iterator[Browser]:
    if not (executable := browser.chromium()):
        raise Failure(f"The page cannot be opened: {browser.MISSING}.")
    with browser.launched(executable) as chromium:
        yield chromium


@contextmanager
def served(root: Path) -> Iterator[str]:
    """The address of a project's live page."""
    with started([locate("b2m"), "serve", "--port", "0"], root) as output:
        if not (words := output.readline().split()):
            raise Failure(f"`b2m serve` did not start in {root}.")
        yield words[-1]


def watching(root: Path, size: int, rounds: int) -> tuple[list[float], list[float]]:
    """In a real run, the seconds from each `started` event, and from each `landed` one, until the page has painted it.

    One attempt goes first, as a warm-up.
    """
    graph = graphs.layered(size)
    names = [name for name, imports in graph.items() if not imports][-1 - rounds :]
    swarms.Repository(root, inputs=True).lay_out(graph, unstarted=names)
    execute([locate("b2m"), "verify"], root)
    with served(root) as address, launched() as chromium, chromium.new_page() as page:
        page.goto(address)
        page.evaluate(_WITNESS, names)
        output, _ = execute([locate("b2m"), "run", "--onto", "agents", "--events", "--agent", swarms.sleeper(5)], root)
        page.wait_for_function("(names) => names.every((name) => painted[`${name} done`])", arg=names)
        painted = page.evaluate("painted")
    events = [json.loads(line) for line in output.splitlines()]
    _, *starts = (event for event in events if event["event"] == "started" and event["job"]["contract"] in names)
    landed = {event["attempt"]: event["time"] for event in events if event["event"] == "landed"}

    def delay(name: str, state: str, since: float) -> float:
        if f"{name} {state}" not in painted:
            raise Failure(f"The page never showed {name} as {state}.")
        return float(painted[f"{name} {state}"] - since)

    return (
        [delay(start["job"]["contract"], "working", start["time"]) for start in starts],
        [delay(start["job"]["contract"], "done", landed[start["job"]["id"]]) for start in starts],
    )


def opening(file: Path, contract: str, rounds: int) -> float:
    """The median seconds from opening `file` until a search has led to `contract`, after one warm-up."""
    with launched() as chromium:
        _, *timed = (_once(chromium, file, contract) for _ in range(1 + rounds))
    return statistics.median(timed)


def _once(chromium: Browser, file: Path, contract: str) -> float:
    with chromium.new_page() as page:
        start = time.perf_counter()
        page.goto(file.resolve().as_uri())
        page.fill("#search", contract)
        page.keyboard.press("Enter")
        try:  # The panel follows the address, in an event of its own.
            page.wait_for_function('(name) => document.querySelector("#detail h2")?.innerText === name', arg=contract)
        except TimedOut:
            raise Failure(f"A search for {contract} led elsewhere in {file}.") from None
        page.evaluate("new Promise((painted) => requestAnimationFrame(() => setTimeout(painted)))")
        return time.perf_counter() - start
