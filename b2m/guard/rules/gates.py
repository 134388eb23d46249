"""Gates and laws must pass, and work must meet its held-out tests and its criteria.

Here is the one rule of blame: a check counts against a change only if it can run, and passes at the base now. What
fails for another `cause` may still keep the change out. A full disk gives no result at all, but `DiskFull`.
"""

from collections.abc import Generator, Iterator, Mapping, Set
from contextlib import suppress

from b2m.core.checks import GateResult, breach, check_of, label_of, lacking
from b2m.core.findings import Cause, Finding
from b2m.core.holdout import not_run
from b2m.core.judgement import shortfall
from b2m.core.records import HOLDOUT, Contract
from b2m.core.status import derive, structural
from b2m.guard.change import Change
from b2m.system.errors import SetupFailed, command, listed


def suspects(change: Change) -> Iterator[Finding]:
    """Gates and laws that the change broke in a batch go first. If they fail twice, no full pass is needed."""
    if not change.suspected:
        return
    after = change.diff.after
    breaches = {id: "" for id, law in after.laws.items() if label_of(law) in change.suspected}
    for _ in range(2):
        results = change.probe({id: check_of(after.laws[id], after.settings) for id in breaches})
        breaches = {id: how for id in breaches if (how := breach(after.laws[id], results[id]))}
    yield from _violated(change, breaches)
    names = change.suspected & structural(after).done() & (change.diff.submitted | change.standing_at_base().done())
    failed: dict[str, GateResult] = {}
    for _ in range(2):
        results = change.probe({name: after.contracts[name] for name in names}, cached=True)
        failed = {name: result for name, result in results.items() if not result.ok}
        names = frozenset(failed)
    for name in sorted(names & change.diff.submitted):
        yield own_gate(change, after.contracts[name], failed[name])
    yield from (
        _broken(change, name, failed[name]) for name in sorted(_done_at_base_now(change, names - change.diff.submitted))
    )


def laws(change: Change) -> Iterator[Finding]:
    """A violated law keeps every change out, whoever is to blame."""
    yield from _violated(change, change.verified.breaches)
    yield from (Finding("records", "warning", warning, warning) for warning in change.verified.warnings)


def _violated(change: Change, breaches: Mapping[str, str]) -> Iterator[Finding]:
    old = [law for id in breaches if (law := change.diff.before.laws.get(id))]
    red: set[str] = set()
    with suppress(SetupFailed):  # Then the base shows nothing, and the breach stands.
        red = {law.id for law in change.failing_at_base_now(old)}
    for id, how in breaches.items():
        message, _, output = how.partition("\n")
        if id in red:
            yield Finding("law", "error", id, f"{message} (also without this change)", output, cause="base")
        else:
            yield Finding("law", "error", id, message, output)


def blame(change: Change) -> Iterator[Finding]:
    """A failing gate is the change's fault if the change submits to its contract, or that is Done without it now.

    A parent's gate runs for the first time when its last child closes. If its glue is wrong, the child still lands.
    """
    results, failed = change.verified.gates, change.verified.standing.failed
    if own := failed & change.diff.submitted:
        yield from (own_gate(change, change.diff.after.contracts[name], results[name]) for name in sorted(own))
        return
    try:
        errors = yield from _not_cleared(change, failed)
    except SetupFailed as failure:
        errors = dict.fromkeys(failed & structural(change.diff.before).done(), "base")
        yield Finding(
            "base", "warning", change.base, "The base could not be tried, so the failures stand.", str(failure)
        )
    yield from (_broken(change, name, results[name], errors[name]) for name in sorted(errors))
    for name in sorted(failed - errors.keys()):
        cause = f'the gate of "{name}" fails, but this change did not break it. It is on the frontier.'
        yield Finding("gate", "warning", name, cause, results[name].output, change.diff.layout.contract_path(name))


def own_gate(change: Change, contract: Contract, result: GateResult) -> Finding:
    """The gate of what a change submits to is red at the base anyway. There it can only show that it lacks the same.

    Held-out tests do not run there at all, as they follow a pass.
    """
    name = contract.name
    if (lack := lacking(contract, result)) and (
        result.holdout or lack == lacking(contract, change.probe({name: contract}, at_base=True)[name])
    ):
        message = f'The gate of "{name}" cannot run here, as {lack}.'
        return Finding("gate", "error", name, message, result.output, cause="machine")
    return _broken(change, name, result)


def _done_at_base_now(change: Change, names: Set[str]) -> set[str]:
    """What is known of the base may be hours old, and a test with a date in it turns red by itself."""
    believed = change.standing_at_base(names).done() & names
    doubted = sorted(name for name in believed if not change.has_just_passed_at_base(name))
    change.failing_at_base_now([change.diff.before.contracts[name] for name in doubted])
    return change.standing_at_base().done() & names


def _not_cleared(change: Change, failed: set[str]) -> Generator[Finding, None, dict[str, Cause]]:
    """Those of the `failed` gates that keep the change out, each with whose fault that is.

    A gate that is red at the base cannot show that the change broke it, and those above it do not even run. So while
    it still fails, an agent may not touch their work. Nor may anyone if it has no imports, as it may then only lack
    what `setup` should give it. If such a gate passes, the change must be what mended it.
    """
    if not failed:
        return {}
    errors: dict[str, Cause] = dict.fromkeys(_done_at_base_now(change, failed), "change")
    before = change.diff.before
    looked_done = structural(before).done()
    for red in sorted(change.standing_at_base().failed):
        is_leaf = any(not each.imports for each in before.in_play[red])
        above = before.with_dependents([red]) & looked_done
        if red in failed and above & change.touched and (is_leaf or change.by_agents):
            errors[red] = "base"
        elif is_leaf and red not in failed and red not in change.touched and above & failed:
            errors.update(dict.fromkeys(above & failed, "change"))
            cause = f'The gate of "{red}" fails in a scratch checkout of the base, so the failures above it stand.'
            yield Finding("base", "warning", red, cause, change.output_at_base(red))
    return errors


def _broken(change: Change, name: str, result: GateResult, cause: Cause = "change") -> Finding:
    message = f'The gate of "{name}" fails with this change.'
    if cause == "base":
        message += " It does not pass at the base either, so nothing vouches for the work that the change touches."
    elif (diff := change.diff).submitted and name not in diff.submitted and name not in diff.before.completions:
        retire = command("deprecate", name, "--reason", "WHY")
        message += f" If newer work is meant to replace it, a person can retire it first: {retire}."
    return Finding("gate", "error", name, message, result.output, cause=cause)


def held_out_tests_ran(change: Change) -> Iterator[Finding]:
    """Where held-out tests cannot run, a change may neither close nor edit the work of what needs them."""
    map_, done = change.diff.after, change.verified.standing.done()
    if not (unchecked := set(change.verified.unchecked)):
        return
    unsure = done - derive(map_, lambda name: name in done and name not in unchecked).done()
    if names := sorted(unsure & {*change.closed, *(unchecked & change.touched)}):
        needed = listed(sorted(map_.with_imports(names) & unchecked & done))
        cause = f"The held-out tests of {needed} cannot run, as {HOLDOUT} is not set."
        remedy = f"A person who has them must land this work on {listed(names)}."
        yield Finding("unchecked", "amendment", listed(names), f"{cause} {remedy}")
    else:
        yield Finding("unchecked", "warning", listed(sorted(unchecked)), not_run(sorted(unchecked)))


def challenges(change: Change) -> Iterator[Finding]:
    """Where a challenger and a builder still disagree, or the challenger was cut short, a person decides."""
    for name, state in change.challenges.items():
        if objections := list(state.objections()):
            yield Finding("challenge", "amendment", name, "\n".join(objections))


def criteria(change: Change) -> Iterator[Finding]:
    least = change.diff.before.settings.judge.min_score
    for key, judgement in change.judgements.items():
        if least is not None and judgement.score < least:
            name = key.partition("/")[0]
            yield Finding("criteria", "error", name, shortfall(name, judgement, least))
