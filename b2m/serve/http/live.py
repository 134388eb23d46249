"""Following a project's files. A read that finds them changed starts a pass, and waits for it only briefly."""

import time
from concurrent.futures import Executor, ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Lock
from typing import Annotated

from fastapi import Depends, Request

from b2m.host.gates.gates import Gates
from b2m.host.gates.surveyed import Surveyed
from b2m.host.project.project import Project
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.messages.errors import Refusal
from b2m.serve.http.replies import Unavailable, interruptible
from b2m.serve.http.snapshot import Snapshot

PATIENCE_SECONDS = 2


@dataclass(frozen=True, eq=False)
class Reading:
    """The current records, with the results known for them. It is `stale` while more are to come."""

    project: Surveyed
    stale: bool

    def __hash__(self) -> int:
        return hash(self._version())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reading) and self._version() == other._version()

    def _version(self) -> tuple[int, int, int]:
        """Equal readings show the same: a snapshot has one map, and its results only grow."""
        return id(self.project.map), len(self.project.gates), len(self.project.laws)


class _Pass:
    """The gates, or the laws, of one snapshot. No other gets its results: only the cache knows when that is sound."""

    def __init__(self, runner: Executor, project: Project, laws: bool) -> None:
        self.project, self.of_laws = project, laws
        self._cancelled, self._deadline = Event(), time.monotonic() + PATIENCE_SECONDS
        gates = Gates(project, caching="on", cancelled=self._cancelled.is_set)
        self.results: dict[str, GateResult] = {} if laws else gates.results
        self.future = runner.submit(self._work, gates)

    def ends_soon(self) -> bool:
        wait([self.future], max(0, self._deadline - time.monotonic()))
        if not self.future.done() or self.future.cancelled() or self._cancelled.is_set():
            return False
        self.future.result()
        return True

    def is_broken(self) -> bool:
        return self.future.done() and self.future.exception() is not None

    def cancel(self) -> None:
        self._cancelled.set()

    def _work(self, gates: Gates) -> None:
        with gates:
            if not self.of_laws:
                gates.derive(self.project.map)
                return
            for law in self.project.map.laws.values():
                self.results[law.id] = gates.law(law)


class Live:
    """Runs one pass at a time, since two would run the same gate beside itself."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._lock, self._runner = Lock(), ThreadPoolExecutor(1)
        self._snapshot: Snapshot | None = None
        self._looked_at = 0
        # The snapshot's gates and then, once they are asked for, its laws; and what still runs for an earlier one.
        self._runs: list[_Pass] = []
        self._outdated: list[_Pass] = []

    def read(self, laws: bool = False) -> Reading:
        try:
            with interruptible():
                gates, *rest = runs = self._current(laws)
                stale = not all(run.ends_soon() for run in runs)
        except Refusal as refusal:
            raise Unavailable(refusal.message, refusal.remedy) from None
        return Reading(Surveyed(gates.project, gates.results, rest[0].results if rest else {}), stale)

    def close(self) -> None:
        for run in (*self._outdated, *self._runs):
            run.cancel()
        self._runner.shutdown(cancel_futures=True)

    def _current(self, laws: bool) -> list[_Pass]:
        asked_at = time.monotonic_ns()
        with self._lock:
            # One look at the files serves every read that came before it began.
            if self._looked_at <= asked_at:
                self._look()
            if laws and len(self._runs) == 1:
                self._runs.append(_Pass(self._runner, self._runs[0].project, laws=True))
            return self._runs[: 1 + laws]

    def _look(self) -> None:
        began = time.monotonic_ns()
        if not self._snapshot or any(run.is_broken() for run in self._runs) or not self._snapshot.is_current():
            snapshot = Snapshot(self.root)
            self._make_way(snapshot.project)
            self._snapshot, self._runs = snapshot, [_Pass(self._runner, snapshot.project, laws=False)]
        self._looked_at = began

    def _make_way(self, project: Project) -> None:
        """Drop the runs that have yet to start, and stop the one that has if that is safe."""
        self._outdated = [
            run for run in (*self._outdated, *self._runs) if not (run.future.cancel() or run.future.done())
        ]
        for run in self._outdated:
            # A change outside the records may be a gate's own doing, and stopping for it would let that gate never end.
            if run.of_laws or run.project.records != project.records:
                run.cancel()


def _read(request: Request) -> Reading:
    live: Live = request.app.state.live
    return live.read()


def _read_with_laws(request: Request) -> Reading:
    live: Live = request.app.state.live
    return live.read(laws=True)


Now = Annotated[Reading, Depends(_read)]
NowWithLaws = Annotated[Reading, Depends(_read_with_laws)]
