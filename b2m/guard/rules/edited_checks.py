"""A change gains nothing by editing its checks: the gates must also pass with the base's test side put back."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import partial

from msgspec import structs

from b2m.core.checks import GateResult, breach, check_of
from b2m.core.findings import Finding
from b2m.core.gate_files import gate_files, holders
from b2m.core.records import SETTINGS, Contract
from b2m.guard.additions import grown
from b2m.guard.change import Change
from b2m.guard.diff import Diff, Edits
from b2m.guard.manifests import is_manifest, may_hold_tests, with_old_inline_tests, with_old_tests
from b2m.guard.renamed import Texts, following
from b2m.guard.test_side import is_a_test, is_among_tests, is_named_by_the_work, runs_only_if_asked
from b2m.runners.make import is_makefile, with_old_rules
from b2m.system.errors import SetupFailed, listed


def gates_needing_edits(change: Change) -> Iterator[Finding]:
    """Most changes add tests, and that costs no run of a gate which has nothing to do with them.

    Any gate may read a helper, data or settings, so an edit to those puts all at stake.
    """
    diff, names, paths = change.diff, _passing(change), edits_of(change.diff).paths
    # The old form of an edited test is left to the suite, if there is one.
    if paths and all(is_a_test(path) and (diff.before.settings.suite or not diff.changes[path].blob) for path in paths):
        unaffected = change.standing_at_base().done() - change.touched
        names -= {name for name in names & unaffected if not _may_run(diff.frozen[name], paths)}
    return _needing_edits(change, names, "edited-checks")


def earlier_edits(change: Change) -> Iterator[Finding]:
    """An edit to what checks an Open contract cannot be tried until there is work.

    So it is tried then, by taking all that agents have landed in a row as one change.
    """
    if whole := with_earlier_edits(change, edits_of):
        at_stake = _passing(whole) & {*change.closed, *change.touched}
        yield from map(partial(counting_earlier, whole), _needing_edits(whole, at_stake, "earlier-edits"))


def laws_needing_edits(change: Change) -> Iterator[Finding]:
    """A law reads the tests as it reads any code, so they stay. Only its scripts and its tools' settings go back."""
    diff, verified = change.diff, change.verified
    laws = {id: law for id, law in diff.before.laws.items() if id in verified.laws and id not in verified.breaches}
    if not laws:
        return
    edits = edits_of(diff)
    tools = {path for path in edits.paths if not (is_among_tests(path) or is_a_test(path) or may_hold_tests(path))}
    if not tools:
        return
    restore = tuple(sorted(tools.intersection(edits.restore)))
    edits = Edits(restore, {path: edits.write[path] for path in tools & edits.write.keys()})

    def failing(ids: Collection[str]) -> dict[str, str]:
        results = change.probe({id: check_of(laws[id], diff.before.settings) for id in ids}, edits)
        return {id: how for id in ids if (how := breach(laws[id], results[id]))}

    with suppress(SetupFailed):  # `gates_needing_edits` and the suite's rule report that.
        for id, how in failing(failing(laws)).items():
            message = f'the law "{id}" holds only with this change to its checks ({listed(edits.paths)}).'
            yield Finding("edited-law-checks", "amendment", id, message, how, edits.paths[0])


def hidden_tests(change: Change) -> Iterator[Finding]:
    """What a gate file gains may not hide its old tests, or a failure. Open contracts count too."""
    diff = change.diff
    if not (gates := grown(diff)):
        return
    # Held-out tests are in no gate file, so they have nothing to add here.
    checks = {
        name: structs.replace(check_of(diff.after.contracts[name], diff.after.settings), holdout=None, lists_tests=True)
        for name in gates
    }
    undone = Edits(tuple(sorted({path for files in gates.values() for path in files})))
    old, new = change.probe(checks, following_renames(change, undone)), change.probe(checks)
    for name, files in sorted(gates.items()):
        for cause in _losses(old[name], new[name], is_unread="appended" in files.values()):
            message = f'with this addition to the gate of "{name}", {cause}.'
            yield Finding("hidden-tests", "amendment", name, message, path=min(files))


def edits_of(diff: Diff) -> Edits:
    """The tests of new contracts are no edit, as no earlier gate runs them. It may well read their other gate files.

    What is to be written is mixed from the base's tests and the change's work.
    """
    side, inside = diff.test_side, diff.inside
    held = holders(diff.frozen.values(), inside)
    published = [contract for name, contract in diff.after.contracts.items() if name not in diff.frozen]
    new = holders(published, list(filter(runs_only_if_asked, inside)))
    whole = [
        path
        for path, change in diff.changes.items()
        if not change.submodule
        if path in held or (path in side and (change.blob or not (path in new or is_named_by_the_work(path))))
    ]
    mixed = {
        path: data
        for path, text in diff.new.items()
        if text and is_manifest(path) and path not in whole and not diff.changes[path].submodule
        if (data := with_old_tests(path, diff.old[path], text)) != text
    }
    moved = [
        path for path in inside if not (diff.changes[path].blob and diff.changes[path].exists) and path not in side
    ]
    for path in [path for path in whole if is_makefile(path) and path not in held]:
        if (before := diff.old[path]) and (after := diff.new[path]):
            whole.remove(path)
            if (data := with_old_rules(before, after, moved)) != after:
                mixed[path] = data
    sources = {path: _text(data) for path, data in diff.new.items() if data and may_hold_tests(path)}
    for path in sources.keys() & set(inside).difference(whole):
        before, after = diff.old.get(path), diff.new.get(path)
        if not (before and after) or diff.changes[path].submodule:
            continue
        others = (text for other, text in sources.items() if other != path)
        if (data := _bytes(with_old_inline_tests(_text(before), sources[path], others))) != after:
            mixed[path] = data
    return Edits(tuple(whole), mixed)


def with_earlier_edits(change: Change, edits_in: Callable[[Diff], Edits]) -> Change | None:
    """The change together with agents' earlier landings, if those edited the test side.

    A new test that no gate runs does not count, or nearly every landing would pay for a further run.
    """
    if not (whole := change.with_earlier):
        return None
    own, contracts = change.diff.changes, whole.diff.before.contracts.values()
    for path in edits_in(whole.diff).paths:
        blob = whole.diff.changes[path].blob
        is_a_new_test = blob is None and is_a_test(path) and not holders(contracts, [path])
        if not is_a_new_test and (path not in own or own[path].blob != blob):
            return whole
    return None


def counting_earlier(whole: Change, finding: Finding) -> Finding:
    message = f"Counting what agents have landed since {whole.base[:10]}: {finding.message}"
    return structs.replace(finding, rule="earlier-edits", message=message)


def texts_of(change: Change, edits: Edits) -> tuple[Texts, Texts]:
    """The text of each edited file of tests with the base's tests, and as the change has it."""
    old = change.old(edits.restore) | {
        path: data for path, data in edits.write.items() if data and may_hold_tests(path)
    }
    new = change.new(sorted({*edits.restore, *old}))
    return {path: _text(data) for path, data in old.items()}, {path: _text(data) for path, data in new.items()}


def following_renames(change: Change, edits: Edits) -> Edits:
    """The same edits, but the base's tests and helpers call a module that the change moves by its new name."""
    if not (moves := [(old, new) for old, new in change.moves if old not in edits.restore]):
        return edits
    followed = {path: _bytes(text) for path, text in following(moves, *texts_of(change, edits)).items()}
    return Edits(edits.restore, {**edits.write, **followed})


def _needing_edits(change: Change, names: Collection[str], rule: str) -> Iterator[Finding]:
    """An amendment for each of some gates that passes only with the change's edits to the test side."""
    if not (names and (paths := (edits := edits_of(change.diff)).paths)):
        return
    edits, contracts = following_renames(change, edits), change.diff.after.contracts

    def failing(names: Collection[str], edits: Edits, together: Collection[str] = ()) -> dict[str, GateResult]:
        results = change.probe({name: contracts[name] for name in names}, edits, cached=True, together=together)
        return {name: result for name, result in sorted(results.items()) if not result.ok}

    try:
        # A gate that is only flaky must not accuse the change.
        failed = failing(failing(names, edits, change.verified.joint), edits)
        unfit = failing(failed, Edits()) if change.is_verified_elsewhere else {}
    except SetupFailed as failure:
        message = f"`setup` fails without this change to the checks ({listed(paths)})."
        yield Finding(rule, "amendment", SETTINGS, message, str(failure), paths[0])
        return
    for name, result in failed.items():
        message = f'the gate of "{name}" passes only with this change to its checks ({listed(paths)}).'
        if name in unfit:
            cause = f'The gate of "{name}" fails in a scratch checkout.'
            message = f"this change edits its checks, and cannot be tried without those edits. {cause}"
        yield Finding(rule, "amendment", name, message, result.output, paths[0])


def _may_run(contract: Contract, tests: Sequence[str]) -> bool:
    """A command that names no file, such as `make test`, may run any, whatever its contract lists under `gate`."""
    named, paths = gate_files(structs.replace(contract, gate=None)), sorted(tests)
    return not named.globs or bool(named.among(paths) or gate_files(contract).among(paths))


def _passing(change: Change) -> set[str]:
    """A ticket whose tests wait, or are the suite's, has rules of its own. They do not cover held-out tests."""
    diff, results = change.diff, change.verified.gates
    apart = {
        *diff.before.waiting_tests,
        *(name for name in diff.after.completions if not diff.after.contracts[name].holdout),
    }
    return {name for name in diff.frozen.keys() - apart if name in results and results[name].ok}


def _losses(old: GateResult, new: GateResult, is_unread: bool) -> Iterator[str]:
    before, after = old.tests or {}, new.tests or {}
    if new.ok and not old.ok:
        yield "it passes, and without it, it fails"
    elif is_unread and not (old.ok and before):
        yield "nothing shows that its old tests still run, as it does not pass yet"
    elif lost := [test for test in before if before[test] == "passed" and after.get(test) != "passed"]:
        yield f"tests that passed no longer do: {listed(lost)}"


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
