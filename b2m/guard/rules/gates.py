"""Gates and laws must pass, and work must meet its held-out tests and its criteria. Here is the one rule of blame."""

from collections.abc import Generator, Iterator

from b2m.core.checks import GateResult
from b2m.core.findings import Finding
from b2m.core.holdout import not_run
from b2m.core.judgement import shortfall
from b2m.core.records import HOLDOUT
from b2m.core.status import derive, structural
from b2m.guard.change import Change
from b2m.system.errors import SetupFailed, listed


def suspects(change: Change) -> Iterator[Finding]:
    """The gates that the change broke in a batch are tried first. If they fail twice, no full pass is needed."""
    if not change.suspected:
        return
    after = change.diff.after
    names = change.suspected & structural(after).done() & (change.diff.submitted | change.standing_at_base().done())
    failed: dict[str, GateResult] = {}
    for _ in range(2):
        results = change.probe({name: after.contracts[name] for name in names}, cached=True)
        failed = {name: result for name, result in results.items() if not result.ok}
        names = frozenset(failed)
    yield from (_broken(name, failed[name]) for name in sorted(failed))


def laws(change: Change) -> Iterator[Finding]:
    verified = change.verified
    for id, breach in verified.breaches.items():
        message, _, output = breach.partition("\n")
        yield Finding("law", "error", id, message, output)
    yield from (Finding("records", "warning", warning, warning) for warning in verified.warnings)


def blame(change: Change) -> Iterator[Finding]:
    """A failing gate is the change's fault if the change submits to its contract, or that was Done before it.

    A parent's gate runs for the first time when its last child closes. If its glue is wrong, the child still lands.
    """
    results, failed = change.verified.gates, change.verified.standing.failed
    blamed = failed & change.diff.submitted
    try:
        blamed = blamed or (yield from _not_cleared(change, failed))
    except SetupFailed as failure:
        blamed = failed & structural(change.diff.before).done()
        yield Finding(
            "base", "warning", change.base, "The base could not be tried, so the failures stand.", str(failure)
        )
    yield from (_broken(name, results[name]) for name in sorted(blamed))
    for name in () if failed & change.diff.submitted else sorted(failed - blamed):
        cause = f'the gate of "{name}" fails, but this change did not break it. It is on the frontier.'
        yield Finding("gate", "warning", name, cause, results[name].output, change.diff.layout.contract_path(name))


def _not_cleared(change: Change, failed: set[str]) -> Generator[Finding, None, set[str]]:
    """Those of the `failed` gates that the base does not show to have been red already.

    A gate with no imports that fails there may only lack what `setup` should give it, which shows nothing. If it still
    fails, the change may not touch the work of it or above it. If it passes, the change must be what mended it.
    """
    if not failed:
        return set()
    before = change.diff.before
    looked_done, base = structural(before).done(), change.standing_at_base(failed)
    blamed = failed & base.done()
    for leaf in sorted(name for name in base.failed if any(not each.imports for each in before.in_play[name])):
        above = before.with_dependents([leaf]) & looked_done
        if leaf in failed and above & change.touched:
            blamed.add(leaf)
        elif leaf not in failed and leaf not in change.touched and above & failed:
            blamed |= above & failed
            cause = f'The gate of "{leaf}" fails in a scratch checkout of the base, so the failures above it stand.'
            yield Finding("base", "warning", leaf, cause, change.output_at_base(leaf))
    return blamed


def _broken(name: str, result: GateResult) -> Finding:
    return Finding("gate", "error", name, f'The gate of "{name}" fails with this change.', result.output)


def held_out_tests_ran(change: Change) -> Iterator[Finding]:
    """Where held-out tests cannot run, a change may neither close nor edit the work of what needs them."""
    map_, done = change.diff.after, change.verified.standing.done()
    if not (unchecked := set(change.verified.unchecked)):
        return
    unproved = done - derive(map_, lambda name: name in done and name not in unchecked).done()
    if names := sorted(unproved & {*change.closed, *(unchecked & change.touched)}):
        needed = listed(sorted(map_.with_imports(names) & unchecked & done))
        cause = f"The held-out tests of {needed} cannot run, as {HOLDOUT} is not set."
        remedy = f"A person who has them must land this work on {listed(names)}."
        yield Finding("unchecked", "amendment", listed(names), f"{cause} {remedy}")
    else:
        yield Finding("unchecked", "warning", listed(sorted(unchecked)), not_run(sorted(unchecked)))


def criteria(change: Change) -> Iterator[Finding]:
    least = change.diff.before.settings.judge.min_score
    for key, judgement in change.judgements.items():
        if least is not None and judgement.score < least:
            name = key.partition("/")[0]
            yield Finding("criteria", "error", name, shortfall(name, judgement, least))
