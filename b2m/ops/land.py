"""`b2m land`: the merge queue."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct, field, structs

from b2m.host import judgements, models
from b2m.host.base import BASE, diff_since
from b2m.host.branch import Branch
from b2m.host.commits import commit_files, merge
from b2m.host.environment import refuse_reentry
from b2m.host.gates import Gates
from b2m.host.history import History
from b2m.host.project import Project, Where
from b2m.host.scratch import Scratch, SetupFailed, scratch_checkout, set_up, tidy
from b2m.kernel import globs
from b2m.kernel.diff import Diff
from b2m.kernel.errors import Refusal, listed
from b2m.kernel.judgement import Judgement
from b2m.kernel.map import Map
from b2m.kernel.reports import Verification
from b2m.kernel.settings import Settings
from b2m.kernel.status import Standing, derive, structural
from b2m.kernel.swarm import Landing
from b2m.ops.audit import by_running, hollow
from b2m.ops.blame import standing_at
from b2m.ops.check_immutability import compare, refuse_agents
from b2m.ops.judge import frames, hear, prepare, shortfall
from b2m.ops.verify import verification

_MOST_TRIES = 20


class Candidate(Struct, frozen=True):
    """A change that waits to land: a commit, or some new records."""

    title: str
    commit: str | None = None
    records: Mapping[str, bytes] = field(default_factory=dict)


class Verified(Struct, frozen=True):
    """A commit whose gates have been run."""

    commit: str
    map: Map
    standing: Standing


def land(
    dir: Where = None,
    *,
    ref: str = "HEAD",
    onto: str | None = None,
    remote: str | None = None,
    allow_amendments: bool = False,
) -> Landing:
    """Merge `ref` with the main branch in a scratch checkout, check the result, and only then move the branch."""
    project = Project.open(dir)
    refuse_reentry(project)
    if allow_amendments:
        refuse_agents()
    if BASE in os.environ:
        raise Refusal("`b2m run` lands an agent's work itself.", "Leave your work in this worktree, and exit.")
    if (commit := project.history().commit(ref)) is None:
        raise Refusal(f'There is no commit "{ref}".', "Commit the work, and name its branch.")
    branch = Branch(project, onto, remote)
    with scratch_checkout(project) as scratch:
        title = (project.history().branch() or commit[:10]) if ref == "HEAD" else ref
        [landing] = Queue(scratch, branch, allow_amendments).land([Candidate(title, commit)])
    if ref == "HEAD" and project.history().ask("status", "--porcelain"):
        landing.warnings.append("Only commits land. What is uncommitted here was left out.")
    return landing


class Queue:
    """Lands changes on one branch through one scratch checkout.

    After `survey` it knows where the branch stands, and keeps knowing. It then needs no checkout of the base to tell
    what a change broke, and gates that were failing already hold nothing back.
    """

    def __init__(self, scratch: Scratch, branch: Branch, allow_amendments: bool = False) -> None:
        self._scratch, self._branch, self._allow_amendments = scratch, branch, allow_amendments
        self._known: Verified | None = None
        # So that splitting a batch buys nobody a second roll.
        self._heard: dict[tuple[object, ...], Judgement] = {}

    def survey(self) -> Verified:
        """Verify the branch, unless that is done. Refuses if its `setup`, a record or a law fails."""
        tip = self._branch.tip()
        if self._known is None or self._known.commit != tip:
            project = set_up(self._scratch.at(tip))
            if not project.map.contracts and not project.map.errors:
                raise Refusal(f'The branch "{self._branch.name}" has no contracts.', "Commit them there first.")
            if errors := (report := _verify(project, None)).errors:
                raise Refusal(f'The branch "{self._branch.name}" is broken.', "Mend it first.", details=errors)
            self._known = Verified(tip, project.map, _standing(report))
        return self._known

    def land(self, candidates: Sequence[Candidate]) -> list[Landing]:
        """Check the candidates as one batch, and if that is red, as two halves."""
        with self._branch.turn():
            for _ in range(_MOST_TRIES):
                tip = self.survey().commit if self._known else self._branch.tip()
                head, conflicts = self._merge(tip, candidates)
                landing, verified = self._check(tip, head) if head != tip else (self._landing(tip), None)
                if not verified or self._branch.advance(tip, verified.commit):
                    break
            else:
                raise Refusal(f'"{self._branch.name}" moved {_MOST_TRIES} times during the checks.', "Try again.")
            if self._known and verified:
                self._known = verified
        if landing.errors and len(candidates) > 1:
            half = len(candidates) // 2
            return self.land(candidates[:half]) + self.land(candidates[half:])
        return [self._conflict(tip, files) if files else landing for files in conflicts]

    def _merge(self, tip: str, candidates: Sequence[Candidate]) -> tuple[str, list[list[str]]]:
        """The commit that holds all that merges cleanly, and each candidate's files in conflict."""
        project = self._scratch.at(tip)
        repository = project.history()
        conflicts = []
        for candidate in candidates:
            if candidate.records:
                _record(project, candidate.records, candidate.title)
            conflicts.append(merge(repository, candidate.commit, f"Land {candidate.title}") if candidate.commit else [])
        return repository.commit("HEAD") or tip, conflicts

    def _check(self, tip: str, head: str) -> tuple[Landing, Verified | None]:
        project = self._scratch.at(head)
        diff = diff_since(project, tip)
        # The guard goes first: until it has passed, `setup` is the change's own word.
        comparison = compare(project, diff, tip, self._allow_amendments)
        if errors := comparison.errors or project.errors():
            return self._landing(tip, errors), None
        try:
            report = _verify(set_up(project), None if self._known else tip)
            if self._may_be_flaky(report, diff):
                # On a new checkout, as a gate may have rewritten what it failed on.
                report = _verify(set_up(self._scratch.at(head)), None)
        except SetupFailed as failure:
            return self._landing(tip, failure.errors), None

        blamed = self._blamed(report, diff)
        failures = [f'The gate of "{name}" fails with this change.\n{report.gates[name].output}' for name in blamed]
        if errors := [*report.errors, *failures] or _hollow(project, diff, report):
            return self._landing(tip, errors), None

        standing = _standing(report)
        closed = sorted(standing.done() - self._done_before(project, diff, tip, standing))
        if (least := diff.before.settings.judge.min_score) is not None:
            judged = self._judge(project, tip, diff.before.settings, closed)
            if held := {key.partition("/")[0]: each for key, each in judged.items() if each.score < least}:
                errors = [shortfall(name, each, least) for name, each in held.items()]
                return Landing(False, self._branch.name, tip, [], errors, [], held=held), None
            files = {
                path: data for key, each in judged.items() for path, data in judgements.file_for(key, each).items()
            }
            head = _record(self._scratch.at(head), files, "Record judgements") if files else head
        warnings = [*report.warnings, *(f"allowed: {amendment}" for amendment in comparison.amendments)]
        return Landing(True, self._branch.name, head, closed, [], warnings), Verified(head, project.map, standing)

    def _judge(self, project: Project, tip: str, settings: Settings, closed: list[str]) -> dict[str, Judgement]:
        """By submission. The model and its frames come from the base, so a change cannot brief its own judge."""
        names = [name for name in closed if project.map.contracts[name].criteria]
        prepared = [prepare(project, name, settings.file_checks, gate_passes=True) for name in names]
        cases = {(case.attempt.contract, case.work, case.failed_checks): case for case in prepared}
        if unheard := {key: case for key, case in cases.items() if key not in self._heard}:
            base = set_up(self._scratch.at(tip))
            model = models.choose(settings.model, None, base)
            for key, case in unheard.items():
                old = base.map.contracts.get(name := case.attempt.contract)
                briefed = (
                    structs.replace(case, frames=frames(base, name)) if old and old.criteria == case.criteria else case
                )
                self._heard[key] = hear(briefed, model)
        return {case.attempt.key: self._heard[key] for key, case in cases.items()}

    def _may_be_flaky(self, report: Verification, diff: Diff) -> bool:
        """Whether some gates have turned red, and all of them are other contracts'."""
        if not self._known or not diff.submitted.isdisjoint(report.failed):
            return False
        return not self._known.standing.failed.issuperset(report.failed)

    def _blamed(self, report: Verification, diff: Diff) -> list[str]:
        if not self._known:
            return report.failed
        before = self._known.standing.status
        return [name for name in report.failed if name in diff.submitted or before.get(name) == "done"]

    def _done_before(self, project: Project, diff: Diff, tip: str, now: Standing) -> set[str]:
        """Where the change touches work that looked Done, only its gates at the base can tell whether it was.

        Any file may mend a gate, so what the judge would have to see always counts as touched.
        """
        if self._known:
            return self._known.standing.done()
        changed, judging = list(diff.changes), diff.before.settings.judge.min_score is not None
        touched = [
            name
            for name in structural(diff.before).done() & now.done()
            if name in diff.submitted
            or (judging and diff.before.contracts[name].criteria)
            or any(globs.within(changed, path) for path in diff.before.in_play[name][-1].files)
        ]
        try:
            failed = standing_at(project, tip, touched, "landing")[0].failed if touched else set()
        except SetupFailed:
            failed = set(touched)
        return derive(diff.before, lambda name: name not in failed).done()

    def _landing(self, tip: str, errors: Sequence[str] = (), conflicts: Sequence[str] = ()) -> Landing:
        """One that leaves the branch at `tip`: refused if there are errors, and else there already."""
        warnings = [] if errors else [f'There was nothing to land: "{self._branch.name}" has it all.']
        return Landing(not errors, self._branch.name, tip, [], list(errors), warnings, list(conflicts))

    def _conflict(self, tip: str, files: list[str]) -> Landing:
        name = self._branch.name
        return self._landing(
            tip, [f'It conflicts with "{name}" in {listed(files)}. Merge {name} into it first.'], files
        )


def _record(project: Project, files: Mapping[str, bytes], message: str) -> str:
    """Commit some records in a scratch checkout."""
    project.write(files)
    commit = commit_files(project, "HEAD", message, files)
    History(project.root).reset("--quiet", commit)
    return commit


def _verify(project: Project, base: str | None) -> Verification:
    with tidy(project):
        return verification(project, Gates(project, caching="landing"), base=base)


def _standing(report: Verification) -> Standing:
    return Standing(report.status, report.verdicts, {name for name, result in report.gates.items() if not result.ok})


def _hollow(project: Project, diff: Diff, report: Verification) -> list[str]:
    """The gates of sketches have yet to be tried. The others have just passed."""
    tried = [attempt for attempt in diff.new_attempts() if attempt.contract in report.gates]
    sketches = [attempt for attempt in diff.new_attempts() if attempt.contract not in report.gates]
    findings = [*hollow(project, tried), *(by_running(project, sketches) if sketches else ())]
    return [f'"{found.contract}" is hollow. {found.message}' for found in findings if found.severity == "error"]
