"""Which failed gates a change is not to blame for."""

from collections.abc import Collection

from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.checkouts.setup import SetupFailed
from b2m.host.gates.gates import Caching, Gates
from b2m.host.project.project import Project
from b2m.kernel.gates.checks import GateResult
from b2m.kernel.guard.diff import Diff
from b2m.kernel.map.map import Map
from b2m.kernel.status import Standing, structural


def excused(project: Project, standing: Standing, diff: Diff, base: str) -> tuple[set[str], list[str]]:
    """The contracts whose failure is not the change's doing, and why any others could not be cleared.

    A parent's gate runs for the first time when its last child closes. If its glue is wrong, the child still merges.
    """
    suspects = standing.failed - diff.submitted - _failed_without_imports(project.map, standing)
    maybe_done = suspects & structural(diff.before).done()
    if not maybe_done:
        return suspects, []
    not_done, notes = _not_done_at(project, diff, base, maybe_done)
    return (suspects - maybe_done) | not_done, notes


def standing_at(
    project: Project, base: str, names: Collection[str], caching: Caching = "untouched"
) -> tuple[Standing, dict[str, GateResult]]:
    """Run the gates from some contracts down, in a scratch checkout of a commit."""
    with scratch_checkout(project, "check" if project.isolation else "temporary") as scratch:
        old = scratch.set_up(scratch.at(base))
        with Gates(old, caching=caching) as gates:
            return gates.derive(old.map, old.map.with_imports(names)), gates.results


def _not_done_at(project: Project, diff: Diff, base: str, names: Collection[str]) -> tuple[set[str], list[str]]:
    try:
        standing, results = standing_at(project, base, names)
    except SetupFailed as failure:
        return set(), [f"The base could not be tried, so the failures stand. {failure}"]
    # A failing leaf shows that the checkout itself is unfit, so it proves nothing of what is above.
    unfit = sorted(_failed_without_imports(diff.before, standing))
    unproven = diff.before.with_dependents(unfit)
    notes = [
        f'The gate of "{name}" fails in a scratch checkout of the base too, so the failures above it stand.\n'
        + results[name].output
        for name in unfit
    ]
    return {name for name in names if standing.status.get(name) == "open" and name not in unproven}, notes


def _failed_without_imports(map_: Map, standing: Standing) -> set[str]:
    return {name for name in standing.failed if any(not attempt.imports for attempt in map_.in_play[name])}
