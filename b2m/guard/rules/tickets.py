"""A ticket's tests land with its work just as they were drafted. Only then may the suite answer for it."""

from collections.abc import Iterator, Mapping

from msgspec import structs

from b2m.core import waiting_tests
from b2m.core.brought_tests import group, title
from b2m.core.checks import Check, GateResult, check_of, suite_check
from b2m.core.findings import Finding
from b2m.core.records import Contract
from b2m.guard.change import Change
from b2m.guard.diff import Diff, Edits
from b2m.guard.renamed import mentions
from b2m.guard.rules.edited_checks import counting_earlier, edits_of, following_renames, with_earlier_edits
from b2m.guard.suite_runs import having
from b2m.system.errors import SetupFailed, listed
from b2m.system.text import inline


def records(change: Change) -> Iterator[Finding]:
    """Waiting tests come with a statement, and go with its work. A completion comes with either."""
    diff = change.diff
    for path in diff.changed("waiting-tests", "completion"):
        name = diff.layout.name_at(path)
        if path not in diff.base_records.faults and not (_is_stated_with(diff, name, path) or _lands(diff, name, path)):
            message = f'this record says what checks "{name}", and only b2m writes it.'
            yield Finding("ticket-record", "amendment", path, message, path=path)


def _is_stated_with(diff: Diff, name: str, path: str) -> bool:
    """An agent's own contract gets neither, except that a revision keeps the tests that wait."""
    old, new = diff.before.contracts.get(name), diff.after.contracts.get(name)
    if not new or new.is_placeholder or (old and not old.is_placeholder):
        return False
    inherited = diff.before.waiting_tests.get(diff.after.predecessors.get(name, ""))
    return new.stated_by != "agent" or (inherited is not None and diff.records.get(path) == inherited)


def _lands(diff: Diff, name: str, path: str) -> bool:
    change = diff.changes[path]
    if path == diff.layout.waiting_tests_path(name):
        return not change.exists and (name in diff.after.in_play or name in diff.after.deprecations)
    may_complete = name in diff.before.waiting_tests or (name in diff.frozen and diff.frozen[name].chore)
    return change.blob is None and name in diff.submitted and may_complete


def drafted_tests(change: Change) -> Iterator[Finding]:
    """The gate must pass with the base's test side and the tests as they waited. A builder may only tidy them."""
    diff = change.diff
    for name in _landing(diff):
        tests = diff.before.waiting_tests[name]
        landed = change.new(tests.files)
        if name not in change.verified.gates:
            # A sketch cannot be tried yet. From here on its tests are a frozen gate like any other.
            if landed != change.unpacked_at_base(tests) or diff.layout.completion_path(name) in diff.changes:
                yield Finding("drafted-tests", "amendment", name, f'It changes the drafted tests of "{name}".')
            continue
        result, check = _as_drafted(change, name), suite_check(diff.after.settings)
        passed_before = change.suite_runs_at_base(check).ever_passed if check else set()
        passed, failed = having("passed", result.tests or {}), having("failed", result.tests or {})
        # A gate may run a whole file. The older tests in it are not the ticket's, unless it only changed some.
        brought = (passed - passed_before or passed) if result.ok else set()
        if not result.ok:
            # To change a test that demands the old behaviour is a person's call, here as in the suite.
            rule = "edited-tests" if failed and failed <= passed_before else "drafted-tests"
            yield Finding(rule, "amendment", name, _fails(name), result.output)
        elif edit := _edit(change, name, brought | _skipped(change, name, result)):
            yield Finding("edited-tests", "amendment", name, f'It changes the drafted tests of "{name}"{edit}.')
        # A test with no group is known only by its number, which says nothing in a later run.
        is_in_suite = brought <= change.suite_runs.ever_passed and all(map(group, brought))
        change.brought[name] = brought if is_in_suite else set()
        claimed = diff.records.completions.get(path := diff.layout.completion_path(name))
        drafted = {test for test in change.brought[name] if mentions(waiting_tests.added(tests), test)}
        if claimed and not drafted <= set(claimed.tests) <= change.brought[name]:
            message = "it does not name just the tests that the ticket brought to the suite."
            yield Finding("ticket-record", "amendment", path, message, path=path)


def _skipped(change: Change, name: str, result: GateResult) -> set[str]:
    """Its own tests that are skipped. A gate that allows for an older skip would let these by too."""
    tests = change.diff.before.waiting_tests[name]
    added, older = waiting_tests.added(tests), waiting_tests.before(tests)
    skipped = having("skipped", result.tests or {})
    return {test for test in skipped if mentions(added, test) and not mentions(older, test)}


def _edit(change: Change, name: str, own: set[str]) -> str | None:
    """How the tests land otherwise than they were drafted. Weakened, they would not notice if the work broke later."""
    tests = change.diff.before.waiting_tests[name]
    landed, titles = change.new(tests.files), {title(test).partition("[")[0] for test in own}
    if paths := waiting_tests.lacking(tests, landed) or waiting_tests.altered(tests, landed, titles):
        return f" in {listed(paths)}"
    if unproved := own - change.suite_runs.ever_passed:
        result = change.probe({name: _listing_gate(change.diff, name)})[name]
        if unrun := unproved - having("passed", result.tests or {}):
            return f", so that these do not run: {listed(map(inline, sorted(unrun)))}"
    return None


def earlier_edits(change: Change) -> Iterator[Finding]:
    """Else one agent could weaken a helper of the tests that wait, and the next pass by that."""
    names = [name for name in _landing(change.diff) if name in change.verified.gates]
    if names and (whole := with_earlier_edits(change, edits_of)):
        for name in names:
            if name in whole.diff.before.waiting_tests and not (result := _as_drafted(whole, name)).ok:
                yield counting_earlier(whole, Finding("drafted-tests", "amendment", name, _fails(name), result.output))


def _landing(diff: Diff) -> list[str]:
    return [name for name in diff.before.waiting_tests if name in diff.after.in_play]


def _fails(name: str) -> str:
    return f'The gate of "{name}" fails with its tests as they were drafted.'


def _as_drafted(change: Change, name: str) -> GateResult:
    """Two drafts can change one line in ways that do not merge. Then the draft's own copy of the file counts."""
    tests = change.diff.before.waiting_tests[name]
    result = _gate_with(change, name, merged := change.unpacked_at_base(tests))
    if not result.ok and (own := waiting_tests.as_drafted(tests)) != merged:
        return second if (second := _gate_with(change, name, own)).ok else result
    return result


def _listing_gate(diff: Diff, name: str) -> Check:
    return structs.replace(check_of(diff.after.contracts[name], diff.after.settings), lists_tests=True)


def _gate_with(change: Change, name: str, files: Mapping[str, bytes]) -> GateResult:
    diff, label = change.diff, f"the tests of {name}"
    contract, undone = diff.after.contracts[name], following_renames(change, edits_of(diff))
    if not change.is_verified_elsewhere and files.keys() >= set(undone.paths) and change.new(files) == files:
        # These are the change's own files, on which the gate has run. Its tests must go by the suite's names.
        result = change.verified.gates[name]
        if result.tests and having("passed", result.tests) <= change.suite_runs.ever_passed:
            return result
    own = _listing_gate(diff, name)
    # Only a contract has its held-out tests run.
    checks: dict[str, Contract | Check] = {label: own} | ({name: contract} if contract.holdout else {})
    try:
        results = change.probe(checks, Edits(undone.restore, {**undone.write, **files}))
    except SetupFailed as failure:
        return GateResult(ok=False, cached=False, timed_out=False, exit_code=None, seconds=0.0, output=str(failure))
    return next((each for each in results.values() if not each.ok), results[label])
