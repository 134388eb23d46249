"""The project's own tests hold: each that passed at the base still passes, in its old form and in its new one.

The suite runs on three versions: the base, the change, and the change with the base's files of tests put back.
"""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct, field, structs

from b2m.checkout.scratch import Scratch
from b2m.checkout.setup import SetupFailed
from b2m.core.checks import Check
from b2m.core.gate_files import holders
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import SETTINGS, Contract
from b2m.core.settings import Settings
from b2m.core.status import structural
from b2m.gates.gates import Gates
from b2m.guard.diff import Diff
from b2m.guard.edited_checks import CheckedChange, Edits, edits_of, put_back, texts_of
from b2m.guard.renamed import dropped, emptied, mentions, renamed_tests
from b2m.guard.suite_runs import WHOLE, Runs, SuiteMemory, Tests, check_of, having, is_bookkeeping, tests_of
from b2m.guard.test_side import steers_a_runner
from b2m.system import globs
from b2m.system.errors import Refusal, listed
from b2m.system.text import inline

_MOST_NAMED = 20


class Findings(Struct, frozen=True):
    """Nothing allows the `errors`. A person may allow the `amendments`. `passed` are the tests that did, if it ran."""

    errors: list[str] = field(default_factory=list)
    amendments: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    passed: set[str] | None = None


def applies(diff: Diff, allow_amendments: bool) -> bool:
    return bool(_settings(diff, allow_amendments).suite) and not all(map(is_bookkeeping, diff.changes))


def hold(
    change: CheckedChange, done: Collection[str], memory: SuiteMemory, allow_amendments: bool, head: str | None = None
) -> Findings:
    """What the suite says of a change after which the contracts `done` are Done. `head` is its commit, if it has one.

    Refuses if the suite cannot be run with or without the change, as that is no fault of the change.
    """
    settings = _settings(change.diff, allow_amendments)
    if not applies(change.diff, allow_amendments) or not (check := check_of(settings)):
        return Findings()
    base = _Base(change.scratch, change.base, change.diff.before, settings, check, memory)
    trial = _Trial(change, base, done)
    findings = trial.findings(allow_amendments)
    if head:
        memory.note(change.scratch.clone.repository, head, check, trial.now)
    return structs.replace(findings, passed=trial.now.ever_passed)


def require_working(scratch: Scratch, commit: str, map_: Map, memory: SuiteMemory) -> None:
    """Refuse unless the suite runs at a commit. The first change on top of it needs those results anyway."""
    if check := check_of(map_.settings):
        base = _Base(scratch, commit, map_, map_.settings, check, memory)
        if base.is_silent():
            raise base.refusal()


def _settings(diff: Diff, allow_amendments: bool) -> Settings:
    """The base's, unless a person allows the change to set others, or it is the first to name a suite."""
    return diff.after.settings if allow_amendments or not diff.before.settings.suite else diff.before.settings


class _Base:
    """The suite at the commit that a change is measured against."""

    def __init__(
        self, scratch: Scratch, commit: str, map_: Map, settings: Settings, check: Check, memory: SuiteMemory
    ) -> None:
        self._scratch, self._commit, self._map, self.check = scratch, commit, map_, check
        self.files = settings.suite.files if settings.suite else ()
        self.runs = memory.runs_at(scratch.clone.repository, commit, check)
        if not self.runs.all:
            self._add(self._listing())

    @property
    def passed(self) -> set[str]:
        """The tests that passed each time."""
        return set.intersection(*(having("passed", run) for run in self.runs.all))

    def confirm(self) -> None:
        """Run it a second time, unless that is done. Only then may its tests be held against a change."""
        if len(self.runs.all) > 1 or self.is_silent():
            return
        self._add(runs := self._listing())
        if runs.is_silent(self.check):
            # It ran here before, so this is a fault of the machine. To take every test for red would let anything in.
            raise self.refusal()

    def is_silent(self) -> bool:
        return self.runs.is_silent(self.check)

    def refusal(self) -> Refusal:
        self.runs.all.clear()
        return Refusal(
            f"The suite lists no test in a fresh checkout of {self._commit[:10]}, so it can hold nothing.",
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
        scratch = self._scratch
        project, runs = scratch.ready(self._commit), Runs()
        gates = _open_gate_files(self._map, structural(self._map).done(), project.files)
        tests = _run(project, self.check, runs)
        # A red gate that does not even load can keep other tests from running.
        may_hide = globs.select(self.files, gates) or having("passed", tests) <= {WHOLE}
        if gates and may_hide and runs.ever_failed:
            scratch.at(self._commit)
            _run_without_gates(
                scratch.set_up(scratch.put_back(self._commit, {}, dict.fromkeys(gates))), self.check, runs
            )
        return runs


class _Trial:
    """The suite on one change. `now` has the runs from its own files."""

    def __init__(self, change: CheckedChange, base: _Base, done: Collection[str]) -> None:
        self._change, self._base = change, base
        self.now = Runs()
        project = change.check_out()
        self._edits = _edits(change.diff, base.files)
        self._old_texts, self._new_texts = texts_of(change, project, self._edits)
        self._gates = _open_gate_files(change.diff.after, done, project.files)
        _run(change.scratch.set_up(project), base.check, self.now)

    def findings(self, allow_amendments: bool) -> Findings:
        base = self._base
        self._settle(self.now, Edits([], {}), lambda: self._failing() | self._lost())
        if base.is_silent():
            if self.now.is_silent(base.check):
                raise base.refusal()
            return Findings(warnings=["The suite listed no test at the base, so it held nothing for this change."])
        if failing := self._failing():
            return Findings(errors=[self._failure(failing)])
        amendments = []
        if lost := self._lost():
            amendments.append(f"The suite no longer runs tests that passed at the base: {_named(lost)}.")
        if not allow_amendments and self._edits.paths:
            amendments += self._try_old_forms(lost)
        warnings = []
        if flaky := (self.now.ever_failed & self.now.ever_passed) - base.runs.ever_failed - {WHOLE}:
            warnings.append(f"In the suite, these failed and then passed: {_named(flaky)}.")
        if base.passed <= ({WHOLE} if base.check.wants_report else set()):
            warnings.append("Nothing in the suite passed at the base, so it held nothing for this change.")
        if allow_amendments:
            return Findings(warnings=[*warnings, *(f"allowed: {amendment}" for amendment in amendments)])
        return Findings(amendments=[_with_remedy(amendment) for amendment in amendments], warnings=warnings)

    def _settle(self, runs: Runs, undone: Edits, doubts: Callable[[], set[str]]) -> None:
        """Run the change again, with the edits `undone`, while there are doubts.

        First the gates of Open contracts are left out. Then the base and the change are repeated, in case of flakiness.
        """
        if self._gates and doubts():
            gates = dict.fromkeys(self._gates)
            without = Edits([path for path in undone.whole if path not in gates], undone.mixed | gates)
            _run_without_gates(put_back(self._change, without), self._base.check, runs)
        if doubts():
            self._base.confirm()
        failed_twice = runs.always_failed if len(runs.all) > 1 else set()
        if doubts() - failed_twice:
            _run(put_back(self._change, undone), self._base.check, runs)

    def _failing(self) -> set[str]:
        """The tests that the change broke, and those of its own that fail."""
        base, now = self._base, self.now
        broken = (now.ever_failed - now.ever_passed) & base.passed
        red = base.runs.ever_failed
        own = now.always_failed - red - {new for old, new in self._renamed().items() if old in red}
        if red - now.listed - self._renamed().keys():
            # What did not load at the base hid its tests. They are not the change's own.
            own = {name for name in own if name in base.runs.listed or self._is_added(name)}
        return broken | own

    def _is_added(self, test: str) -> bool:
        return mentions(self._new_texts, test) and not mentions(self._old_texts, test)

    def _lost(self) -> set[str]:
        """The tests that passed at the base, and now pass neither under their names nor under new ones."""
        passing, renamed = self.now.ever_passed, self._renamed()
        passed, texts = self._base.passed, (self._old_texts, self._new_texts)
        gone = {name for name in passed - passing if renamed.get(name) not in passing}
        return (gone - dropped(gone, *texts)) | emptied(passed, *texts)

    def _renamed(self) -> dict[str, str]:
        before, now = self._base.runs.listed, self.now.listed
        return renamed_tests(before - now, now - before, self._old_texts, self._new_texts) if before - now else {}

    def _try_old_forms(self, reported: set[str]) -> list[str]:
        """An amendment if a test that passed at the base does not when it is run from the base's files."""
        runs, edited = Runs(), listed(self._edits.paths)

        def failing() -> set[str]:
            # A test whose code has moved cannot be put back, so it may have its new name here too.
            passing, renamed = runs.ever_passed, self._renamed()
            unlisted = self._base.passed - runs.listed
            moved = {name for name in unlisted if renamed.get(name) in passing}
            return self._base.passed - passing - moved - reported

        try:
            _run(put_back(self._change, self._edits), self._base.check, runs)
            self._settle(runs, self._edits, failing)
        except SetupFailed as failure:
            return [f"`setup` works only with this change to the suite ({edited}).\n{failure}"]
        if not (names := failing()):
            return []
        return [f"In the suite, these pass only with this change to {edited}: {_named(names)}.\n{_shown(runs, names)}"]

    def _failure(self, failing: set[str]) -> str:
        broken, lost = failing & self._base.passed, self._lost() - failing
        parts = {"Passed at the base, and fail now": broken, "New, and fail": failing - broken, "No longer run": lost}
        told = " ".join(f"{label}: {_named(names)}." for label, names in parts.items() if names)
        return f"The suite fails with this change. {told}\n{_shown(self.now, failing)}"


def _run(project: Project, check: Check, runs: Runs) -> Tests:
    """Add one run to `runs`, which keep the output of the last that failed."""
    with Gates(project) as gates:
        result = gates.alone("the suite", check)
    runs.all.append(tests := tests_of(check, result, str(project.root)))
    if "failed" in tests.values():
        runs.output = result.output
    return tests


def _run_without_gates(project: Project, check: Check, runs: Runs) -> None:
    """Repeat the last run in a project that lacks some gate files. What passes now had only them to blame."""
    tests = _run(project, check, runs)
    runs.all[-2] = {**runs.all[-2], **dict.fromkeys(having("passed", tests), "passed")}


def _edits(diff: Diff, files: globs.Globs) -> Edits:
    """The edits to the test side, and to the suite's own `files`."""
    edits = edits_of(diff)
    own = [path for path in diff.inside if not diff.changes[path].submodule]
    whole = {*edits.whole, *globs.select(files, own)}
    return Edits(sorted(whole), {path: data for path, data in edits.mixed.items() if path not in whole})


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


def _with_remedy(amendment: str) -> str:
    first, _, output = amendment.partition("\n")
    return f"{first} Undo it, unless the contract calls for it: then it is for a person to allow.\n{output}".rstrip()
