"""The project's own tests hold: each that passed at the base still passes, in its old form and in its new one.

The suite runs on three versions: the base, the change, and the change with the base's files of tests put back.

In a run, the third is cut short for tests that land just as they were drafted, before there was work to cover for: only
the files that they add to are tried in their old form. `deferred` tries the rest, once for a whole row of landings.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress

from b2m.core import waiting_tests
from b2m.core.brought_tests import group, verdicts
from b2m.core.checks import Check, GateResult, label_of_test, suite_check
from b2m.core.findings import Finding
from b2m.core.gate_files import holders
from b2m.core.map import Map
from b2m.core.records import SETTINGS, Contract
from b2m.core.status import structural
from b2m.guard.change import Change
from b2m.guard.diff import Diff, Edits
from b2m.guard.renamed import dropped, emptied, mentions, renamed_tests
from b2m.guard.rules.edited_checks import counting_earlier, edits_of, following_renames, texts_of, with_earlier_edits
from b2m.guard.suite_runs import WHOLE, Runs, Tests, having, tests_of
from b2m.guard.test_side import is_a_test, steers_a_runner
from b2m.guard.weakness import broken, possible_work
from b2m.system import globs
from b2m.system.errors import Refusal, SetupFailed, listed
from b2m.system.text import inline

_MOST_NAMED = 20
_SUITE = "the suite"


def suite(change: Change) -> Iterator[Finding]:
    """Refuses if the suite cannot be run with or without the change, as that is no fault of the change."""
    before, after = (each.settings.suite for each in (change.diff.before, change.diff.after))
    if before and before != after:
        yield Finding("suite-settings", "amendment", SETTINGS, "[suite] was changed.", path=SETTINGS)
    if head := _head(change):
        yield from head.findings()


def suspects(change: Change) -> Iterator[Finding]:
    if any(each.startswith(label_of_test("")) for each in change.suspected):
        yield from suite(change)


def earlier_edits(change: Change) -> Iterator[Finding]:
    """Else one change could weaken a test while it passes, and the next break the code."""
    if _may_differ(change) and (whole := with_earlier_edits(change, _edits)) and (head := _head(whole)):
        yield from (counting_earlier(whole, each) for each in head.old_forms(head.lost(), change.has_deferred))


def deferred(row: Change) -> Iterator[Finding]:
    """For a row of landings: no test that passed before it needs one that it brought."""
    if head := _head(row):
        yield from head.old_forms(head.lost(), may_defer=False)


def script_hears_tests(change: Change) -> Iterator[Finding]:
    """An edit to the suite's script must leave it able to fail: without the project's code, and with broken tests."""
    diff, side = change.diff, change.diff.test_side
    if not (_applies(diff) and (check := suite_check(diff.before.settings))):
        return
    edits = edits_of(diff)
    if not (scripts := [path for path in edits.paths if side.runs_the_suite(path)]):
        return
    old = change.old(scripts) | {path: edits.write[path] for path in scripts if path in edits.write}
    tests = change.new(
        path for path in change.files if path in side and not (side.runs_the_suite(path) or steers_a_runner(path))
    )
    harms: list[Mapping[str, bytes | None]] = [
        dict.fromkeys(possible_work(diff.after, change.files)),
        {path: broken(path, content) for path, content in tests.items()},
    ]

    def passes(files: Mapping[str, bytes | None]) -> bool:
        return change.probe({_SUITE: check}, Edits(write=files), keep_setup=True)[_SUITE].ok

    if any(passes(harm) and not passes({**harm, **old}) for harm in harms):
        message = "with this change, the suite passes where it used to fail: on broken tests, or with no code."
        yield Finding("suite-script", "amendment", scripts[0], message, path=scripts[0])


def mended_tickets(change: Change) -> Iterator[Finding]:
    """A red test may be removed or skipped. But if a ticket brought it, only a pass may make that ticket Done again."""
    diff = change.diff
    if not (diff.before.completions and change.suite_runs.all and (check := suite_check(diff.after.settings))):
        return
    passed, done = _Base(change, check).passed, change.verified.standing.done()
    brought = {name: each.tests for name, each in diff.before.completions.items() if name in done}
    doubted = [name for name in brought if not passed.issuperset(brought[name])]
    if not (mended := change.standing_at_base(doubted).failed.intersection(doubted)):
        return
    runs = change.suite_runs
    if (edits := _edits(diff)).paths:
        _run(change, check, runs := Runs(), following_renames(change, edits))
    tests = runs.all[-1]
    for name in sorted(mended):
        if unproved := [test for test, ended in verdicts(brought[name], tests).items() if ended != {"passed"}]:
            message = f'"{name}" would be Done again, but these do not pass in their old form: {_named(unproved)}.'
            yield Finding("edited-tests", "amendment", name, message)


def require_working(change: Change) -> None:
    """Refuse unless the suite runs at the base. The first change on top of it needs those results anyway."""
    if (check := suite_check(change.diff.before.settings)) and (base := _Base(change, check)).is_silent():
        raise base.refusal()


def _applies(diff: Diff) -> bool:
    return bool(diff.after.settings.suite) and not all(map(diff.layout.is_bookkeeping, diff.changes))


def _may_differ(change: Change) -> bool:
    """New gates of Open contracts count against no change, so a draft needs no run, unless it has had one."""
    diff = change.diff
    if not _applies(diff):
        return False
    paths = sorted(path for path in diff.changes if not diff.layout.is_bookkeeping(path))
    if any(diff.changes[path].blob for path in paths):
        return True
    return paths != _open_gate_files(diff.after, structural(diff.after).done(), paths) or bool(change.verified.suite)


def _head(change: Change) -> "_Head | None":
    check = suite_check(change.diff.after.settings)
    return _Head(change, _Base(change, check)) if check and _may_differ(change) else None


def _lands_as_drafted(change: Change, paths: Collection[str]) -> bool:
    """Whether some files hold, to the byte, what they do with only the waiting tests of the change's tickets put in."""
    diff, drafted = change.diff, dict[str, bytes]()
    for name in sorted(diff.submitted & diff.before.waiting_tests.keys()):
        tests = diff.before.waiting_tests[name]
        drafted |= waiting_tests.unpacked(tests, change.old(diff.changes.keys() & tests.files) | drafted)
    return drafted.keys() >= set(paths) and change.new(paths) == {path: drafted[path] for path in paths}


def _only_grows(old: str, new: str) -> bool:
    words = iter(re.findall(r"\w+|\S", new))
    return all(word in words for word in re.findall(r"\w+|\S", old))


class _Base:
    """The suite at the commit that a change is measured against."""

    def __init__(self, change: Change, check: Check) -> None:
        self._change, self.check = change, check
        self.runs = change.suite_runs_at_base(check)
        self._is_confirmed = False
        if not self.runs.all:
            self._add(self._listing())

    @property
    def passed(self) -> set[str]:
        """The tests that passed each time."""
        return set.intersection(*(having("passed", run) for run in self.runs.all))

    def confirm(self) -> None:
        """Run it again now, unless that is done. Only then may its tests be held against the change."""
        if self._is_confirmed or self.is_silent():
            return
        self._is_confirmed, runs = True, self._listing()
        if not self.check.wants_report and self.passed and not runs.ever_passed:
            # With no report it is all one test. To take that for red would let anything in.
            cause = f"The suite has passed at {self._change.base[:10]}, and now fails there, so it can hold nothing."
            raise Refusal(cause, "Mend it first.", details=[runs.output])
        self._add(runs)
        if runs.is_silent(self.check):
            # It ran here before, so this is a fault of the machine. To take every test for red would let anything in.
            raise self.refusal()

    def is_silent(self) -> bool:
        return self.runs.is_silent(self.check)

    def refusal(self) -> Refusal:
        self.runs.all.clear()
        return Refusal(
            f"The suite lists no test in a fresh checkout of {self._change.base[:10]}, so it can hold nothing.",
            f"A person must mend [suite] or `setup` in {SETTINGS}.",
            details=[self.runs.output],
        )

    def _add(self, runs: Runs) -> None:
        self.runs.all.append(runs.summary())
        self.runs.output = runs.output

    def _listing(self) -> Runs:
        """One result. It gets a second try if it lists no test."""
        runs = self._run()
        return self._run() if runs.is_silent(self.check) else runs

    def _run(self) -> Runs:
        change, runs = self._change, Runs()
        tests = _run(change, self.check, runs, Edits(), at_base=True)
        if not runs.ever_failed:
            return runs
        before = change.diff.before
        gates = _open_gate_files(before, structural(before).done(), change.files_at_base)
        # A red gate that does not even load can keep other tests from running.
        if gates and (globs.select(_files(change.diff), gates) or having("passed", tests) <= {WHOLE}):
            _run_without_gates(change, self.check, runs, Edits(write=dict.fromkeys(gates)), at_base=True)
        return runs


class _Head:
    """The suite on one change. `now` has the runs from its own files."""

    def __init__(self, change: Change, base: _Base) -> None:
        self._change, self._base, self.now = change, base, change.suite_runs
        self._edits = _edits(change.diff)
        self._old_texts, self._new_texts = texts_of(change, self._edits)
        # With no report, a run with red gates in it may show nothing. A batch that fails is tried again in parts.
        self._starts_without_gates = change.is_a_batch and not base.check.wants_report
        if self.now.all:
            return
        if not change.is_verified_elsewhere and (result := change.verified.suite):
            _add(base.check, self.now, result)
        elif self._starts_without_gates:
            _run(change, base.check, self.now, Edits(write=dict.fromkeys(self._open_gates())))
        else:
            _run(change, base.check, self.now, Edits())

    def findings(self) -> Iterator[Finding]:
        change, base = self._change, self._base
        self._settle(self.now, Edits(), lambda: self._failing() | self.lost())
        if base.is_silent():
            if self.now.is_silent(base.check):
                raise base.refusal()
            yield _warning("base", "The suite listed no test at the base, so it held nothing for this change.")
            return
        if failing := self._failing():
            yield self._failure(failing)
            return
        if lost := self.lost():
            message = f"The suite no longer runs tests that passed at the base: {_named(lost)}."
            yield Finding("lost-tests", "amendment", _named(lost), message)
        yield from self.old_forms(lost, change.may_defer and _lands_as_drafted(change, self._edits.paths))
        if flaky := (self.now.ever_failed & self.now.ever_passed) - base.runs.ever_failed - {WHOLE}:
            yield _warning(_named(flaky), f"In the suite, these failed and then passed: {_named(flaky)}.")
        if base.passed <= ({WHOLE} if base.check.wants_report else set()):
            yield _warning("base", "Nothing in the suite passed at the base, so it held nothing for this change.")

    def _settle(self, runs: Runs, undone: Edits, doubts: Callable[[], set[str]]) -> None:
        """Run the change again, with the edits `undone`, while there are doubts.

        First the gates of Open contracts are left out. Then the base and the change are repeated, in case of flakiness.
        """
        change, check = self._change, self._base.check
        if change.suspected.issuperset(map(label_of_test, doubts())):
            return  # A batch has just shown that these pass without the change, and fail with it.
        if not (self._starts_without_gates and runs is self.now) and (gates := self._open_gates()):
            _run_without_gates(change, check, runs, Edits(undone.restore, {**undone.write, **dict.fromkeys(gates)}))
        if change.is_a_batch:
            return
        if doubts():
            self._base.confirm()
        failed_twice = runs.always_failed if len(runs.all) > 1 else set()
        if doubts() - failed_twice:
            _run(change, check, runs, undone)

    def _open_gates(self) -> list[str]:
        return _open_gate_files(self._change.diff.after, self._change.verified.standing.done(), self._change.files)

    def _failing(self) -> set[str]:
        """The tests that the change broke, and those of its own that fail."""
        base, now = self._base, self.now
        regressed = (now.ever_failed - now.ever_passed) & base.passed
        red = base.runs.ever_failed
        own = now.always_failed - red - {new for old, new in self._renamed().items() if old in red}
        if red - now.listed - self._renamed().keys():
            # What did not load at the base hid its tests. They are not the change's own.
            own = {name for name in own if name in base.runs.listed or self._is_added(name)}
        return regressed | own

    def _is_added(self, test: str) -> bool:
        return mentions(self._new_texts, test) and not mentions(self._old_texts, test)

    def lost(self) -> set[str]:
        """The tests that passed at the base, and now pass neither under their names nor under new ones."""
        passing, renamed = self.now.ever_passed, self._renamed()
        passed, texts = self._base.passed, (self._old_texts, self._new_texts)
        gone = {name for name in passed - passing if renamed.get(name) not in passing}
        return (gone - dropped(gone, *texts)) | emptied(passed, *texts)

    def _renamed(self) -> dict[str, str]:
        before, now = self._base.runs.listed, self.now.listed
        return renamed_tests(before - now, now - before, self._old_texts, self._new_texts) if before - now else {}

    def old_forms(self, reported: set[str], may_defer: bool) -> Iterator[Finding]:
        """An amendment if a test that passed at the base does not when it is run from the base's files."""
        runs, edited = Runs(), listed(self._edits.paths)

        def failing() -> set[str]:
            # A test whose code has moved cannot be put back, so it may have its new name here too.
            passing, renamed = runs.ever_passed, self._renamed()
            unlisted = self._base.passed - runs.listed
            moved = {name for name in unlisted if renamed.get(name) in passing}
            return self._base.passed - passing - moved - reported

        if not self._edits.paths or self._base.is_silent():
            return
        undone = following_renames(self._change, self._edits)
        if may_defer and self._old_files_pass_alone(undone):
            self._change.has_deferred = True
            return
        try:
            _run(self._change, self._base.check, runs, undone)
            self._settle(runs, undone, failing)
        except SetupFailed as failure:
            message = f"`setup` works only with this change to the suite ({edited})."
            yield Finding("edited-tests", "amendment", SETTINGS, message, str(failure))
            return
        if names := failing():
            message = f"In the suite, these pass only with this change to {edited}: {_named(names)}."
            yield Finding("edited-tests", "amendment", _named(names), message, _shown(runs, names))

    def _old_files_pass_alone(self, undone: Edits) -> bool:
        """Whether the edits only add to files of tests, whose old forms pass with no other such file beside them.

        It accuses nobody: in any doubt, the whole suite is run.
        """
        change, base, old = self._change, self._base, self._old_texts
        only_adds = all(_only_grows(text, self._new_texts.get(path, "")) for path, text in old.items())
        if not (only_adds and base.check.wants_report and all(map(is_a_test, undone.paths))):
            return False
        if not old:
            return True
        others = (path for path in change.files if is_a_test(path) and path not in old)
        with suppress(SetupFailed):
            tests = _run(change, base.check, Runs(), Edits(undone.restore, {**undone.write, **dict.fromkeys(others)}))
            passed, groups = base.passed, set(map(group, tests))
            unlisted = {name for name in passed - tests.keys() if group(name) in groups and mentions(old, name)}
            return tests.keys() - having("passed", tests) <= base.runs.listed - passed and not unlisted
        return False

    def _failure(self, failing: set[str]) -> Finding:
        regressed, lost = failing & self._base.passed, self.lost() - failing
        parts = {
            "Passed at the base, and fail now": regressed,
            "New, and fail": failing - regressed,
            "No longer run": lost,
        }
        told = " ".join(f"{label}: {_named(names)}." for label, names in parts.items() if names)
        message = f"The suite fails with this change. {told}"
        return Finding("suite", "error", _named(failing), message, _shown(self.now, failing))


def _run(change: Change, check: Check, runs: Runs, edits: Edits, at_base: bool = False) -> Tests:
    return _add(check, runs, change.probe({_SUITE: check}, edits, at_base=at_base)[_SUITE])


def _add(check: Check, runs: Runs, result: GateResult) -> Tests:
    """Add one run to `runs`, which keep the output of the last that failed."""
    runs.all.append(tests := tests_of(check, result))
    if "failed" in tests.values():
        runs.output = result.output
    return tests


def _run_without_gates(change: Change, check: Check, runs: Runs, edits: Edits, at_base: bool = False) -> None:
    """Repeat the last run with `edits` that take out some gate files. What passes now had only them to blame."""
    tests = _run(change, check, runs, edits, at_base)
    runs.all[-2] = {**runs.all[-2], **dict.fromkeys(having("passed", tests), "passed")}


def _files(diff: Diff) -> globs.Globs:
    return tuple(
        glob for map_ in (diff.before, diff.after) if map_.settings.suite for glob in map_.settings.suite.files
    )


def _edits(diff: Diff) -> Edits:
    """The edits to the test side, and to the suite's own `files`."""
    edits = edits_of(diff)
    own = [path for path in diff.inside if not diff.changes[path].submodule]
    whole = {*edits.restore, *globs.select(_files(diff), own)}
    return Edits(tuple(sorted(whole)), {path: data for path, data in edits.write.items() if path not in whole})


def _warning(subject: str, message: str) -> Finding:
    return Finding("suite", "warning", subject, message)


def _open_gate_files(map_: Map, done: Collection[str], paths: list[str]) -> list[str]:
    """Those of the sorted `paths` that are gate files of Open contracts, and of no Done one.

    A runner's settings never count: they decide which of all the tests run, and how.
    """
    paths = [path for path in paths if not steers_a_runner(path)]
    held = holders(map_.live.values(), paths)
    names = {path: [record.name for record in held[path] if isinstance(record, Contract)] for path in held}
    return sorted(path for path in held if not any(name in done for name in names[path]))


def _named(tests: Iterable[str]) -> str:
    return listed(map(inline, sorted(tests)), _MOST_NAMED)


def _shown(runs: Runs, blamed: set[str]) -> str:
    """The output of a run. Agents set about mending every failure that they are shown."""
    others = runs.ever_failed - blamed - {WHOLE}
    return f"Only the tests named above count against this change.\n{runs.output}" if others else runs.output
