"""One pass over the gates and laws, and its report."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import nullcontext
from functools import partial

from msgspec import Struct

from b2m.core import holdout
from b2m.core.checks import GateResult, LawResult, breach
from b2m.core.project import Project
from b2m.core.results import Verification, awaited
from b2m.core.status import Standing
from b2m.gates.cache import Earned
from b2m.gates.gates import Gates
from b2m.gates.sources import source_for
from b2m.system.errors import command, listed


class Pass(Struct, frozen=True):
    """One pass over the gates and laws. `breaches` says how each violated law is violated.

    `unchecked` are the contracts whose held-out tests could not run. `earned` are the passes that a landing stores
    once it has landed, and `written` the tracked files that the checks wrote to, if that was watched. It
    `has_built` if they touched any file at all. `suite` is the run that answered for finished tickets, if one was
    needed. `joint` are the gates that have passed only in a process that they shared.
    """

    standing: Standing
    gates: dict[str, GateResult]
    laws: dict[str, GateResult]
    breaches: dict[str, str]
    warnings: list[str]
    unchecked: list[str]
    why: dict[str, str]
    earned: Earned | None
    written: Sequence[str] = ()
    has_built: bool = False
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
            assumed = source_for(project, structural=True).statuses(lambda _: scope)
            standing, results = assumed.standing, dict(assumed.gates)
        else:
            standing, results = gates.derive(map_, scope), gates.results
            gates.try_early(*named)
            measured = {} if names else {id: gates.law(law) for id, law in map_.laws.items()}
            why = _why(project, gates) if explain else {}
        # The cache has seen every file, unless no gate was due.
        may_lack_files = not (gates and gates.cache and results) or gates.cache.tree.lacks_a_file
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
