"""One pass over a project's gates: the cascade says which are due, the cache which must run, and an executor how."""

import os
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import partial
from heapq import heappop, heappush
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol, Self

from msgspec import structs

from b2m.core import brought_tests, holdout
from b2m.core.checks import Check, GateResult, check_of, gate_of, label_of, suite_check
from b2m.core.environment import gate_environment, is_inside_gate, refuse_reentry
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import AGENT, Contract, Law
from b2m.core.status import Cascade, Standing
from b2m.gates import known_failures
from b2m.gates.cache import Cache, Earned, policy_over
from b2m.gates.locks import CheckoutLock, ExclusiveLock
from b2m.gates.store import Store
from b2m.system import progress
from b2m.system.errors import Refusal, require
from b2m.system.git import GATE_LOCK
from b2m.system.lazy import cached_property

if TYPE_CHECKING:
    from b2m.gates.executor import LocalExecutor


MAX_JOBS = 200

# Use the cache; run everything and forget the passes of what fails; trust only other landings; or leave it alone.
Caching = Literal["on", "off", "landing", "untouched"]


class Executor(Protocol):
    """Runs checks, up to `slots` at once, on this machine or on a cluster."""

    @property
    def slots(self) -> int: ...

    def start(self, key: str, check: Check) -> None: ...

    def wait(self) -> dict[str, GateResult]:
        """The results of the checks that have ended, as soon as there is one."""


class Gates:
    """Runs each gate at most once, however often it is asked for. `results` holds those that have an outcome.

    The suite too runs at most once, for all the tickets that have brought tests to it. `suite` is that run.

    From the first check that it has to run until it ends, it keeps other passes out of the checkout. So a gate never
    runs beside itself, and the next pass finds this one's results in the cache.

    Gates that are to be confined never run in a person's checkout. The pass moves to a copy of it.

    The gates that are named in `together` may share a process. `joint` has those that passed in that way.

    Afterwards `earned` has the new passes. Those of a landing are left for the caller to store, once it has landed.
    """

    def __init__(
        self,
        project: Project,
        jobs: int | None = None,
        caching: Caching = "untouched",
        cluster: str | None = None,
        together: Container[str] = (),
    ) -> None:
        refuse_reentry(project)
        if jobs is not None and not 1 <= jobs <= MAX_JOBS:
            raise Refusal(f"Cannot run {jobs} gates at once.", f"Choose from 1 to {MAX_JOBS}.")
        self.results: dict[str, GateResult] = {}
        self.suite: GateResult | None = None
        self.cache: Cache | None = None
        self.earned: Earned | None = None
        self._project, self._jobs, self._caching, self._cluster = project, jobs, caching, cluster
        self.joint: dict[str, GateResult] = {}
        self._together = together
        self._failed: list[str] = []
        self._must_move = not project.isolation and policy_over(project) is not None
        self._cleanup = ExitStack()
        self._remote: Executor | None = None
        self._exclusive: ExclusiveLock | None = None
        self._checkout: CheckoutLock | None = None
        # A b2m that a gate has started runs under that gate's locks.
        if not is_inside_gate(project.top):
            self._checkout = self._cleanup.enter_context(closing(CheckoutLock(project)))
            if cluster is None and (repository := project.repository):
                lock = ExclusiveLock(repository.common_folder / GATE_LOCK)
                self._exclusive = self._cleanup.enter_context(closing(lock))

    def __enter__(self) -> Self:
        if self._cluster is not None:
            require("distributed", "cluster")
            from b2m.gates.cluster import connect

            self._remote = self._cleanup.enter_context(connect(self._cluster, self._project, self._jobs))
        self._open_cache()
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._cleanup:
            if self.cache and (kind is None or issubclass(kind, Refusal)):
                self.earned = self.cache.passes(any_failed=bool(self._failed))
                if self.earned and self._caching == "on":
                    self.earned.store()
            elif self._caching == "off" and self._failed and (repository := self._project.repository):
                with closing(Store(repository.common_folder)) as store:
                    store.evict(self._failed)

    def derive(self, map_: Map, scope: Container[str] | None = None) -> Standing:
        """Run each gate as it becomes due, and return the standing that results."""
        if map_.with_holdout:
            holdout.folder_for(self._project)  # A wrong one is refused now, before anyone is paid for work.
        self._run_together(map_, map_.contracts.values())
        cascade = Cascade(map_, scope)
        total = len(map_.in_play) if scope is None else sum(name in scope for name in map_.in_play)
        for name, result in self._run(map_, lambda: map(map_.contracts.__getitem__, cascade.due()), total):
            cascade.settle(name, result.ok)
        return cascade.standing()

    def try_early(self, *contracts: Contract, by_inputs: bool = False) -> dict[str, GateResult]:
        """Try some gates whether they are due or not. That makes nothing Done.

        Work that is not submitted yet is in no list of files, so the cache goes `by_inputs` only if that is asked.
        """
        tried = [each if by_inputs else structs.replace(each, inputs=None) for each in contracts]
        self._run_together(self._project.map, tried)
        pending = iter(tried)
        return dict(self._run(self._project.map, lambda: pending, len(contracts)))

    def law(self, law: Law) -> GateResult:
        """Run a law's check on this machine, unless the cache has its result."""
        map_ = self._project.map
        check = check_of(law, map_.settings)
        if result := self._stored(map_, law, check):
            return result
        result = self.alone(label_of(law), check)
        self._note(map_, law, check, result)
        return result

    def alone(self, label: str, check: Check) -> GateResult:
        """Run one check on this machine, whatever the cache holds."""
        self._wait_for_checkout()
        self._lock(self._project.map, alone=False)
        result = self._explained(check, self._local.run(label, check))
        self._unlock()
        # Some runners put the checkout's path into the names of tests.
        root = f"{self._project.root}/"
        return structs.replace(
            result, tests=result.tests and {name.replace(root, ""): each for name, each in result.tests.items()}
        )

    def _run_together(self, map_: Map, contracts: Iterable[Contract]) -> None:
        """Fill `joint` before any gate is due, or each level of the map would need a process of its own."""
        if self._remote or not self._together:
            return
        from b2m.gates.together import passing_together

        checks = {
            each.name: check
            for each in contracts
            if each.name in self._together and not (each.exclusive or each.holdout or each.name in map_.completions)
            if not self._stored(map_, each, check := gate_of(map_, each))
        }
        if len(checks) < 2:
            return
        self._lock(map_, alone=False)
        slots = self._local.slots
        self.joint |= passing_together(checks, partial(self._local.run_each, slots=slots), slots)
        self._unlock()

    def _by_the_suite(self, map_: Map, brought: Sequence[str]) -> GateResult:
        if not brought:
            return GateResult(ok=True, cached=False, timed_out=False, exit_code=0, seconds=0.0, output="")
        if self.suite is None:
            check = suite_check(map_.settings)
            assert check
            self.suite = self.alone("the suite", check)
        return brought_tests.answer(brought, self.suite, partial(brought_tests.is_in_suite_files, self._project))

    def _stored(self, map_: Map, record: Contract | Law, check: Check) -> GateResult | None:
        """The cache's result for a check. If it has none, the check may now be run."""
        if self.cache and (result := self.cache.lookup(map_, record, check)):
            return result
        name, recorded = record.name if isinstance(record, Contract) else None, self._project.map
        # No other pass knows of a gate that is yet to be published, and no cascade comes to one with no submission.
        if name and name not in recorded.contracts:
            self._move()
            return None
        if not self._wait_for_checkout(only=None if name in recorded.in_play else name):
            return None
        return self.cache.lookup(map_, record, check) if self.cache else None

    def _wait_for_checkout(self, only: str | None = None) -> bool:
        """Returns whether another pass came first. The cache and the files are then read anew."""
        waited = self._checkout is not None and self._checkout.take(only)
        if self._move():
            return True
        if waited:
            self._open_cache()
        return waited

    def _move(self) -> bool:
        """Go on in a confined copy of the checkout, if that is due. Returns whether it was."""
        if not self._must_move:
            return False
        from b2m.checkout.scratch import working_copy

        self._project, self._must_move = self._cleanup.enter_context(working_copy(self._project)), False
        self._open_cache()
        return True

    def _open_cache(self) -> None:
        if self._caching in ("on", "landing") and self._project.repository:
            self.cache = self._cleanup.enter_context(closing(Cache(self._project, self._caching == "landing")))

    def _run(self, map_: Map, due: Callable[[], Iterable[Contract]], total: int) -> Iterator[tuple[str, GateResult]]:
        """Yield each result as it comes in. The caller may make more gates due each time."""
        project, outcomes = self._project, self._outcomes(map_, due, total)
        source = project.source.repository
        if not (source and map_.with_holdout):
            yield from outcomes
        elif not self._private:
            failures = known_failures.known(project)
            for name, result in outcomes:
                self.results[name] = result = failures.get(name, result) if result.ok else result
                yield name, result
        elif not self._keeps_held_out:
            yield from outcomes
        else:
            # Gates leave files behind, so the code that failed is known both with them and without.
            before = known_failures.states(project, map_)
            for name, result in outcomes:
                if name in before:
                    after = before if result.cached else known_failures.states(project, map_)
                    known_failures.record(source, name, {before[name], after[name]}, result)
                yield name, result

    @property
    def _keeps_held_out(self) -> bool:
        """Whether to keep held-out failures. Not in an audit or a race, which try code that is nobody's work."""
        return self._caching != "untouched" or not self._project.isolation

    def _outcomes(
        self, map_: Map, due: Callable[[], Iterable[Contract]], total: int
    ) -> Iterator[tuple[str, GateResult]]:
        """The gate under the longest chain of dependents starts first, or that chain would run alone at the end."""
        ordinary: list[tuple[int, str, Contract, Check]] = []
        exclusive: list[tuple[int, str, Contract, Check]] = []
        completed: dict[str, tuple[Contract, Check]] = {}
        running: dict[str, tuple[Contract, Check]] = {}
        half_passed: dict[str, tuple[Contract, Check, GateResult]] = {}
        while True:
            for contract in due():
                check = gate_of(map_, contract)
                known = self.results.get(contract.name) or self.joint.get(contract.name)
                if result := known or self._stored(map_, contract, check):
                    self.results[contract.name] = result
                    yield contract.name, result
                elif check.brought is not None:
                    completed[contract.name] = contract, check
                else:
                    rank = -map_.depths.get(contract.name, 0)
                    heappush(exclusive if contract.exclusive else ordinary, (rank, contract.name, contract, check))
            if completed and not running:
                for name, (contract, check) in completed.items():
                    result = self._by_the_suite(map_, check.brought or ())
                    if result.ok and check.holdout and self._private:
                        half_passed[name] = contract, check, result
                        continue
                    self.results[name] = result
                    self._note(map_, contract, check, result)
                    yield name, result
                completed = {}
                continue
            if not (ordinary or exclusive or running):
                if not half_passed:
                    return
                yield from self._held_out(map_, half_passed)
                half_passed = {}
                continue
            executor = self._remote or self._local
            # An exclusive gate starts alone, and nothing can become due until it ends.
            queue, slots = (ordinary, executor.slots) if ordinary else (exclusive, 1)
            if not running:
                self._lock(map_, alone=not ordinary)
            while queue and len(running) < slots:
                _, _, contract, check = heappop(queue)
                running[contract.name] = contract, check
                executor.start(contract.name, check)
            progress.tell(running, len(self.results), total)
            for name, outcome in executor.wait().items():
                contract, check = running.pop(name)
                if not running:
                    self._unlock()
                if outcome.ok and check.holdout and self._private:
                    half_passed[name] = contract, check, outcome
                    continue
                self.results[name] = result = self._explained(check, outcome)
                if not self._remote:
                    self._note(map_, contract, check, result)
                yield name, result

    def _held_out(
        self, map_: Map, half_passed: dict[str, tuple[Contract, Check, GateResult]]
    ) -> Iterator[tuple[str, GateResult]]:
        """Finish gates whose own commands have passed. It is done on this machine, while no other gate runs."""
        from b2m.gates.holdout import run_held_out

        assert self._private
        alone = any(contract.exclusive for contract, _, _ in half_passed.values())
        slots = 1 if alone else self._local.slots
        self._lock(map_, alone)
        checks = {name: check for name, (_, check, _) in half_passed.items()}
        results = {name: result for name, (_, _, result) in half_passed.items()}
        if self._remote:  # A held-out command may need what its gate builds.
            own = {name: each for name, each in checks.items() if each.brought is None}
            results |= self._local.run_each(own, slots)
        passed = {name: (checks[name], result) for name, result in results.items() if result.ok}
        results |= run_held_out(self._project, self._private, passed, slots, self._keeps_held_out)
        self._unlock()
        for name, result in results.items():
            self.results[name] = result
            self._note(map_, half_passed[name][0], checks[name], result)
            yield name, result

    @cached_property
    def _private(self) -> Path | None:
        return holdout.folder_for(self._project)

    def _lock(self, map_: Map, alone: bool) -> None:
        """Wait until gates may run beside those of other checkouts, or `alone`."""
        if self._exclusive and map_.has_exclusive:
            self._exclusive.take(alone)

    def _unlock(self) -> None:
        if self._exclusive:
            self._exclusive.close()

    def _explained(self, check: Check, result: GateResult) -> GateResult:
        if result.ok or not (isolation := self._project.isolation):
            return result
        from b2m.gates import executor
        from b2m.system.disk import require_room

        require_room(self._project.root, result.output)
        note = executor.uncarried_note(self._project, isolation.source, check, result.output)
        return structs.replace(result, output=result.output + note)

    def _note(self, map_: Map, record: Contract | Law, check: Check, result: GateResult) -> None:
        if not result.ok:
            self._failed.append(label_of(record))
        elif self.cache:
            self.cache.offer(map_, record, check, result)

    @cached_property
    def _local(self) -> "LocalExecutor":
        from b2m.gates.executor import LocalExecutor, discard_misleading

        project = self._project
        discard_misleading(project)
        # An agent may not change `setup`, so it gets no advice about it.
        fresh = project.isolation is not None and AGENT not in os.environ
        executor = LocalExecutor(
            project.root, gate_environment(project), self._jobs or _cores(), fresh, project.sandbox
        )
        return self._cleanup.enter_context(executor)


def _cores() -> int:
    return min(MAX_JOBS, len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)
