"""Following a project's files. A read that finds them changed starts a pass, and waits for it only briefly."""

import time
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Annotated

from fastapi import Depends, Request

from b2m.core.checks import GateResult
from b2m.core.project import Project
from b2m.core.tree import Listing
from b2m.gates.cache import Environment
from b2m.gates.gates import Caching, Gates
from b2m.gates.inputs import named_files
from b2m.gates.sources import FromResults
from b2m.serve.replies import Unavailable, interruptible
from b2m.system import interrupts, stamps
from b2m.system.errors import Refusal

# Running a gate writes these, and outside git nothing says to ignore them.
_TOOL_CACHES = ("__pycache__/", ".pytest_cache/")

PATIENCE_SECONDS = 2


class WatchedProject:
    """A project as it was loaded, with the stamps that its files had then, and the rest of the cache's key."""

    def __init__(self, root: Path) -> None:
        self._first_look = Project(root)
        self._named = [*self._first_look.index.stamps, *named_files(self._first_look.map)]
        self._environment = Environment(self._first_look)
        self._stamps, self._digest = self._take(), self._environment.digest()
        # Read after the stamps were taken, so that no edit can fall between the two unseen.
        self.project = Project(root)
        self.map = self.project.map

    def is_current(self) -> bool:
        return self._take() == self._stamps and self._environment.digest() == self._digest

    def _take(self) -> dict[str, int]:
        """The stamps of the files that a cache key covers: all that git does not ignore, and what the records name."""
        root, repository = self._first_look.root, self._first_look.repository
        top, prefix = (repository.top, repository.prefix) if repository else (root, "")
        listed = Listing(repository).paths if repository else Project(root).files
        paths = [path for path in listed if not any(folder in path for folder in _TOOL_CACHES)]
        paths = list(dict.fromkeys([*paths, *(prefix + path for path in self._named)]))
        return dict(zip(paths, stamps.take(str(top), paths), strict=True))


@dataclass(frozen=True, eq=False)
class LiveState:
    """The current records, with the results known for them. It is `stale` while more are to come."""

    source: FromResults
    stale: bool

    def __hash__(self) -> int:
        return hash(self._version())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, LiveState) and self._version() == other._version()

    def _version(self) -> tuple[int, int, int]:
        """What tells two states apart: each loading of the project has its own map, and results only grow."""
        return id(self.source.project.map), len(self.source.gates), len(self.source.laws)


class _Pass:
    """A background run of the gates, or of the laws, over the project as it was once loaded.

    No later pass is handed its results: only the cache knows when they still hold.
    """

    def __init__(self, runner: Executor, project: Project, caching: Caching, laws: bool) -> None:
        self.project, self.caching, self.of_laws = project, caching, laws
        self._cancelled, self._deadline = Event(), time.monotonic() + PATIENCE_SECONDS
        gates = Gates(project, caching=caching)
        self.results: dict[str, GateResult] = {} if laws else gates.results
        self.future = runner.submit(self._work, gates)

    def ends_soon(self) -> bool:
        wait([self.future], max(0, self._deadline - time.monotonic()))
        if not self.future.done() or self.is_cancelled():
            return False
        self.future.result()
        return True

    def is_cancelled(self) -> bool:
        return self.future.cancelled() or self._cancelled.is_set()

    def is_broken(self) -> bool:
        return self.future.done() and self.future.exception() is not None

    def cancel(self) -> None:
        self._cancelled.set()

    def _work(self, gates: Gates) -> None:
        with gates:
            try:
                with interrupts.cancelled_by(self._cancelled):
                    self._run(gates)
            except KeyboardInterrupt:
                # A pass that was only cancelled ends normally, so that the cache keeps what has passed so far.
                if not self._cancelled.is_set():
                    raise

    def _run(self, gates: Gates) -> None:
        if self.of_laws:
            for law in self.project.map.laws.values():
                self.results[law.id] = gates.law(law)
        else:
            gates.derive(self.project.map)


class Live:
    """Keeps a project's statuses current. One pass runs at a time, or a gate could run beside itself."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock, self._runner = Lock(), ThreadPoolExecutor(1)
        self._watched: WatchedProject | None = None
        self._looked_at = 0
        # The pass of the gates and, once they are asked for, that of the laws; and what still runs for older files.
        self._passes: list[_Pass] = []
        self._outdated: list[_Pass] = []

    def read(self, laws: bool = False, again: bool = False) -> LiveState:
        """With `again`, every check runs anew, whatever the cache holds."""
        try:
            with interruptible():
                gates, *rest = runs = self._current(laws, again)
                stale = not all(run.ends_soon() for run in runs)
        except Refusal as refusal:
            raise Unavailable(refusal.message, refusal.remedy) from None
        return LiveState(FromResults(gates.project, dict(gates.results), dict(rest[0].results) if rest else {}), stale)

    def close(self) -> None:
        for run in (*self._outdated, *self._passes):
            run.cancel()
        self._runner.shutdown(cancel_futures=True)

    def _current(self, laws: bool, again: bool) -> list[_Pass]:
        asked_at = time.monotonic_ns()
        with self._lock:
            # One look at the files serves every read that came before it began.
            if again or self._looked_at <= asked_at:
                self._look(again)
            if laws and len(self._passes) == 1:
                gates = self._passes[0]
                self._passes.append(_Pass(self._runner, gates.project, gates.caching, laws=True))
            return self._passes[: 1 + laws]

    def _look(self, again: bool) -> None:
        began = time.monotonic_ns()
        if again or not self._watched or any(run.is_broken() for run in self._passes) or not self._watched.is_current():
            watched = WatchedProject(self.root)
            self._make_way(watched.project)
            # A check that was asked for is not lost because an edit cut it short.
            again = again or any(run.caching == "off" and run.is_cancelled() for run in self._passes[:1])
            gates = _Pass(self._runner, watched.project, "off" if again else "on", laws=False)
            self._watched, self._passes = watched, [gates]
        self._looked_at = began

    def _make_way(self, project: Project) -> None:
        """Drop the passes that have yet to start, and stop the one that has if that is safe."""
        self._outdated = [
            run for run in (*self._outdated, *self._passes) if not (run.future.cancel() or run.future.done())
        ]
        for run in self._outdated:
            # A change outside the records may be a gate's own doing, and stopping for it would let that gate never end.
            if run.of_laws or run.project.records != project.records:
                run.cancel()


def _read(request: Request) -> LiveState:
    live: Live = request.app.state.live
    return live.read()


Now = Annotated[LiveState, Depends(_read)]
