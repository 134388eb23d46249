"""One pass over a project's gates: the cascade says which are due, and an executor runs them."""

import os
from collections import deque
from collections.abc import Callable, Container, Iterable, Iterator
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Self

from b2m.host import progress
from b2m.host.environment import AGENT, gate_environment, refuse_reentry
from b2m.host.project import Project
from b2m.kernel.checks import GateResult, check_of
from b2m.kernel.errors import Refusal
from b2m.kernel.map import Map
from b2m.kernel.records import Contract, Law
from b2m.kernel.status import Cascade, Standing

if TYPE_CHECKING:
    from b2m.host.executor import LocalExecutor

MAX_JOBS = 200


class Gates:
    """Runs each gate at most once, however often it is asked for. `results` holds those that have run."""

    def __init__(self, project: Project, jobs: int | None = None) -> None:
        refuse_reentry(project)
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise Refusal(f"Cannot run {jobs} gates at once.", f"Choose from 1 to {MAX_JOBS}.")
        self.results: dict[str, GateResult] = {}
        self._project, self._jobs = project, jobs
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def derive(self, map_: Map, scope: Container[str] | None = None) -> Standing:
        """Run every gate that becomes due."""
        cascade = Cascade(map_, scope)
        total = sum(scope is None or name in scope for name in map_.in_play)
        for name in self._run(lambda: (map_.contracts[due] for due in cascade.due()), total):
            cascade.settle(name, self.results[name].ok)
        return cascade.standing()

    def attempt(self, *contracts: Contract) -> dict[str, GateResult]:
        """Run some gates whether they are due or not. That makes nothing Done."""
        pending = iter(contracts)
        return {name: self.results[name] for name in self._run(lambda: pending, len(contracts))}

    def law(self, law: Law) -> GateResult:
        progress.tell([f"law {law.id}"])
        self._executor.start(law.id, check_of(law, self._project.shelf.settings))
        return self._executor.wait()[law.id]

    def _run(self, due: Callable[[], Iterable[Contract]], total: int) -> Iterator[str]:
        """Yield each name once its result is in. The caller may make more due each time."""
        settings = self._project.shelf.settings
        ordinary: deque[Contract] = deque()
        exclusive: deque[Contract] = deque()
        running: set[str] = set()
        while True:
            for contract in due():
                if contract.name in self.results:
                    yield contract.name
                else:
                    (exclusive if contract.exclusive else ordinary).append(contract)
            # An exclusive gate starts alone, and nothing can become due until it ends.
            queue, slots = (ordinary, self._executor.slots) if ordinary else (exclusive, 1)
            while queue and len(running) < slots:
                contract = queue.popleft()
                running.add(contract.name)
                self._executor.start(contract.name, check_of(contract, settings))
            if not running:
                return
            progress.tell(running, len(self.results), total)
            finished = self._executor.wait()
            self.results |= finished
            running -= finished.keys()
            yield from finished

    @cached_property
    def _executor(self) -> "LocalExecutor":
        from b2m.host.executor import LocalExecutor

        project = self._project
        fresh = project.isolated or AGENT in os.environ
        executor = LocalExecutor(project.root, gate_environment(project), self._jobs or _cores(), fresh)
        return self._cleanup.enter_context(executor)


def _cores() -> int:
    return min(MAX_JOBS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
