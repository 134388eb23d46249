"""One pass over the gates and laws, and the other sources of statuses: assuming that gates pass, or earlier results."""

import os
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import ClassVar

from msgspec import Struct

from b2m.core import holdout, status
from b2m.core.checks import GateResult, LawResult, breach
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.results import Verification, awaited
from b2m.core.status import Standing
from b2m.gates import known_failures
from b2m.gates.cache import Passes
from b2m.gates.gates import Gates
from b2m.system.errors import command, listed


class Pass(Struct, frozen=True):
    """One pass over the gates and laws. `breaches` says how each violated law is violated.

    `unchecked` are the contracts whose held-out tests could not run. `earned` are the passes that a landing stores
    once it has landed, and `written` the tracked files that the checks wrote to, if that was watched.
    `suite` is the run that answered for finished tickets, if one was needed. `joint` are the gates that have passed
    only in a process that they shared.
    """

    standing: Standing
    gates: dict[str, GateResult]
    laws: dict[str, GateResult]
    breaches: dict[str, str]
    warnings: list[str]
    unchecked: list[str]
    why: dict[str, str]
    earned: Passes | None
    written: Sequence[str] = ()
    suite: GateResult | None = None
    joint: frozenset[str] = frozenset()


def full_pass(project: Project, gates: Gates | None, names: Sequence[str] = (), explain: bool = False) -> Pass:
    """One pass with the given runner, or a structural one without. With `names`, it keeps to those, and skips laws."""
    measured: dict[str, GateResult] = {}
    why: dict[str, str] = {}
    with gates or nullcontext():
        map_ = project.map
        named = [map_.live_contract(name) for name in dict.fromkeys(names)]
        scope = map_.with_imports(names) if names else None
        if not gates:
            assumed = FromAssuming(project).statuses(lambda _: scope)
            standing, results = assumed.standing, dict(assumed.gates)
        else:
            standing, results = gates.derive(map_, scope), gates.results
            gates.try_early(*named)
            measured = {} if names else {id: gates.law(law) for id, law in map_.laws.items()}
            why = _why(project, gates) if explain else {}
        may_lack_files = not (gates and gates.cache) or gates.cache.tree.lacks_a_file
    for name, touched in gates.cache.unstored.items() if gates and gates.cache else ():
        if name in why:
            why[name] += f"; this pass was not stored, as {listed(sorted(touched), 5)} changed during the run"
    return Pass(
        standing=standing,
        gates=results,
        laws=measured,
        breaches={id: how for id, result in measured.items() if (how := breach(map_.laws[id], result))},
        warnings=[*map(str, map_.warnings), *(_gone_files(project, standing.status) if may_lack_files else ())],
        unchecked=[name for name in holdout.unchecked(project) if name in standing.status],
        why=why,
        earned=gates.earned if gates else None,
        suite=gates.suite if gates else None,
        joint=frozenset(gates.joint.keys() & results if gates else ()),
    )


def verification(project: Project, done: Pass, is_structural: bool, names: Sequence[str] = ()) -> Verification:
    """The report of a pass."""
    standing, errors = done.standing, [*project.errors(), *done.breaches.values()]
    failed = sorted(name for name, result in done.gates.items() if not result.ok)
    return Verification(
        dir=str(project.root),
        ok=not errors and not failed,
        structural=is_structural,
        status=standing.status,
        successors=project.map.successors,
        verdicts=standing.verdicts,
        failed=failed,
        errors=errors,
        warnings=done.warnings,
        gates={name: done.gates[name] for name in standing.status if name in done.gates},
        laws={id: LawResult(id not in done.breaches, result.value) for id, result in done.laws.items()},
        why=done.why,
        unchecked=done.unchecked,
        awaits={name: awaited(project.map, standing, name) for name in names},
    )


def _why(project: Project, gates: Gates) -> dict[str, str]:
    from b2m.gates.explain import Explainer

    ran = sorted(name for name, result in gates.results.items() if not result.cached)
    if not gates.cache:
        return dict.fromkeys(ran, "the cache is off" if project.repository else "there is no cache outside git")
    explainer = Explainer(gates.cache, project.map)
    return {name: explainer.why(project.map.contracts[name]) for name in ran}


def _gone_files(project: Project, scope: Container[str]) -> Iterator[str]:
    """A warning for each newest submission that lists a file which is missing, and was not renamed."""
    root, exists = f"{project.root}/", partial(os.access, mode=os.F_OK, follow_symlinks=False)
    for name, attempts in project.map.in_play.items():
        newest = attempts[-1]
        if name not in scope or not [path for path in newest.files if not exists(root + path)]:
            continue
        if gone := [path for path in project.follow(newest).files if not exists(root + path)]:
            remedy = f"If the code has moved, {command('submit', name)} records where it is now."
            yield f"{project.layout.submission_path(newest.key)}: a listed file is gone: {listed(gone)}. {remedy}"


# Picks the contracts to cover, or None for all. It is a function so that git can list files while the map loads.
Scope = Callable[[Map], Container[str] | None]


class Statuses(Struct, frozen=True):
    """A standing, with the results of the gates and laws behind it."""

    standing: Standing
    gates: Mapping[str, GateResult] = {}
    laws: Mapping[str, GateResult] = {}


def everything(_: Map) -> None:
    """The scope that leaves nothing out."""


def scope_under(name: str | None) -> Scope:
    """The scope of `--under NAME`."""
    return everything if name is None else lambda map_: map_.scope_of(name)


class FromRunning(Struct, frozen=True):
    """Runs the gates that are due, through the cache, and the laws if they are asked for."""

    structural: ClassVar[bool] = False
    project: Project

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        with Gates(self.project, caching="on") as gates:
            map_ = self.project.map
            standing = gates.derive(map_, scope(map_))
            measured = {id: gates.law(law) for id, law in map_.laws.items()} if laws else {}
        return Statuses(standing, gates.results, measured)


class FromAssuming(Struct, frozen=True):
    """Runs nothing, and assumes that every gate passes unless its held-out tests are known to fail."""

    structural: ClassVar[bool] = True
    project: Project

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_ = self.project.map
        failures = known_failures.known(self.project) if holdout.with_holdout(map_) else {}
        standing = status.derive(map_, lambda name: name not in failures, scope(map_))
        return Statuses(standing, {name: failures[name] for name in standing.failed})


class FromResults(Struct, frozen=True):
    """Runs nothing, and goes by the results so far of a pass that runs elsewhere."""

    structural: ClassVar[bool] = False
    project: Project
    gates: Mapping[str, GateResult]
    laws: Mapping[str, GateResult]

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_, passed = self.project.map, {name: result.ok for name, result in self.gates.items()}
        return Statuses(status.derive(map_, passed.get, scope(map_)), self.gates, self.laws)


class FromRun(Struct, frozen=True):
    """Runs nothing, and goes by the gates that `failed` for a run, each with its output.

    It is `structural` if that was on other code.
    """

    project: Project
    failed: Mapping[str, str]
    structural: bool

    def statuses(self, scope: Scope = everything, laws: bool = False) -> Statuses:
        map_ = self.project.map
        standing = status.derive(map_, lambda name: name not in self.failed, scope(map_))
        results = {name: GateResult(False, False, False, None, 0, self.failed[name]) for name in standing.failed}
        return Statuses(standing, results)


Source = FromRunning | FromAssuming | FromResults | FromRun


def source_for(project: Project, structural: bool) -> Source:
    """The source that a command uses, with or without `--structural`."""
    return FromAssuming(project) if structural else FromRunning(project)
