"""`b2m verify`."""

import os
from collections.abc import Container, Iterator, Sequence
from contextlib import nullcontext
from functools import partial

from b2m.host.gates.gates import Gates
from b2m.host.project import holdout
from b2m.host.project.environment import refuse_agents
from b2m.host.project.project import Project, Where
from b2m.kernel import status
from b2m.kernel.gates.checks import GateResult, LawResult, breach
from b2m.kernel.messages.errors import command, listed
from b2m.kernel.reading import describe
from b2m.kernel.records.paths import contract_path, submission_path
from b2m.kernel.results import Verification


def verify(
    dir: Where = None,
    *,
    names: Sequence[str] = (),
    jobs: int | None = None,
    base: str | None = None,
    structural: bool = False,
    cache: bool = True,
    explain: bool = False,
    cluster: str | None = None,
    allow_amendments: bool = False,
) -> Verification:
    """Run the gates that are due and then the laws, and derive every status.

    With `names`, cover only those contracts and what they import, try their gates even if they are not due, and skip
    the laws. With `structural`, run nothing and assume that gates pass. With `base`, a failed gate that the change
    since that ref is not to blame for is only a warning. `explain` fills `why` with the reason that each gate ran.
    `cluster` is the address of a Dask scheduler to send the gates to. `allow_amendments` is a person's consent to a
    change that needs its edits to the checks.
    """
    if allow_amendments:
        refuse_agents()
    project = Project.open(dir)
    project.remembers = cache
    commit = None if base is None else _base(project, base)
    gates = None if structural else Gates(project, jobs, "on" if cache else "off", cluster)
    report, _ = verification(project, gates, names=names, base=commit, explain=explain)
    if commit and report.ok and not structural and not names:
        from b2m.ops.shared.rechecks import recheck

        return recheck(project, report, commit, allow_amendments)
    return report


def verification(
    project: Project, gates: Gates | None, *, names: Sequence[str] = (), base: str | None = None, explain: bool = False
) -> tuple[Verification, status.Standing]:
    """One pass with the given runner, or a structural one without. `base` is a commit."""
    results = gates.results if gates else {}
    measured: dict[str, GateResult] = {}
    why: dict[str, str] = {}
    with gates or nullcontext():
        map_ = project.map
        named = [map_.live_contract(name) for name in dict.fromkeys(names)]
        scope = map_.with_imports(names) if names else None
        standing = gates.derive(map_, scope) if gates else status.structural(map_, scope)
        if gates:
            gates.try_early(*named)
            measured = {} if names else {id: gates.law(law) for id, law in map_.laws.items()}
            why = _why(project, gates) if explain else {}
        may_lack_files = not (gates and gates.cache) or gates.cache.tree.lacks_a_file
    for name, touched in gates.cache.unstored.items() if gates and gates.cache else ():
        if name in why:
            why[name] += f"; this pass was not stored, as {listed(sorted(touched), 5)} changed during the run"

    breaches = {id: breach(map_.laws[id], result) for id, result in measured.items()}
    errors = [*project.errors(), *filter(None, breaches.values())]
    warnings = [*map(str, map_.warnings), *(_gone_files(project, standing.status) if may_lack_files else ())]
    failed = {name for name, result in results.items() if not result.ok}
    if base and standing.failed:
        from b2m.host.project.base import diff_since
        from b2m.ops.shared.blame import excused

        cleared, notes = excused(project, standing, diff_since(project, base), base)
        cleared.difference_update(names)
        failed -= cleared
        warnings += notes + [excuse(name, results[name]) for name in sorted(cleared)]
    report = Verification(
        dir=str(project.root),
        ok=not errors and not failed,
        structural=gates is None,
        status=standing.status,
        successors=map_.successors,
        verdicts=standing.verdicts,
        failed=sorted(failed),
        errors=errors,
        warnings=warnings,
        gates={name: results[name] for name in standing.status if name in results},
        laws={id: LawResult(breaches[id] is None, result.value) for id, result in measured.items()},
        why=why,
        unchecked=[name for name in holdout.unchecked(project) if name in standing.status],
        awaits={name: describe.awaited(map_, standing, name) for name in names},
    )
    return report, standing


def _base(project: Project, ref: str) -> str | None:
    # This brings the whole guard with it, which a plain pass has no use for.
    from b2m.host.project.base import find_base, is_null

    return None if is_null(ref) else find_base(project.require_repository(), ref, None)


def _why(project: Project, gates: Gates) -> dict[str, str]:
    from b2m.host.cache.explain import Explainer

    ran = sorted(name for name, result in gates.results.items() if not result.cached)
    if not gates.cache:
        return dict.fromkeys(ran, "the cache is off" if project.repository else "there is no cache outside git")
    explainer = Explainer(gates.cache, project.map)
    return {name: explainer.why(project.map.contracts[name]) for name in ran}


def excuse(name: str, result: GateResult) -> str:
    """The warning for a failing gate that a change is not to blame for."""
    cause = f'the gate of "{name}" fails, but this change did not break it. It is on the frontier.'
    return f"{contract_path(name)}: {cause}\n{result.output}"


def _gone_files(project: Project, scope: Container[str]) -> Iterator[str]:
    """A warning for each newest submission that lists a file which is missing, and was not renamed."""
    root, exists = f"{project.root}/", partial(os.access, mode=os.F_OK, follow_symlinks=False)
    for name, attempts in project.map.in_play.items():
        newest = attempts[-1]
        if name not in scope or not [path for path in newest.files if not exists(root + path)]:
            continue
        if gone := [path for path in project.follow(newest).files if not exists(root + path)]:
            remedy = f"If the code has moved, {command('submit', name)} records where it is now."
            yield f"{submission_path(newest.key)}: a listed file is gone: {listed(gone)}. {remedy}"
