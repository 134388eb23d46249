"""What a merged tree must pass before a branch may move to it."""

from msgspec import Struct, structs

from b2m.host.checkouts.commits import commit_records
from b2m.host.checkouts.scratch import Scratch, SetupFailed, set_up, tidy
from b2m.host.gates.gates import Gates
from b2m.host.models import models
from b2m.host.project import judgements
from b2m.host.project.base import diff_since
from b2m.host.project.project import Project
from b2m.kernel.agents.outcomes import Landing
from b2m.kernel.guard.diff import Diff
from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records import globs
from b2m.kernel.records.settings import Settings
from b2m.kernel.results import Verification
from b2m.kernel.status import Standing, derive, structural
from b2m.ops.audit import by_running, hollow
from b2m.ops.check_immutability import compare
from b2m.ops.judge import frames, prepare, put_to_vote, shortfall
from b2m.ops.shared.blame import standing_at
from b2m.ops.verify import verification


class Verified(Struct, frozen=True):
    """A commit whose gates have been run."""

    commit: str
    map: Map
    standing: Standing


class Vetter:
    """Checks commits for one branch in one scratch checkout.

    Once `known` says where the branch stands, it needs no checkout of the base to tell what a change broke, and gates
    that were failing already hold nothing back.
    """

    def __init__(self, scratch: Scratch, branch: str, allow_amendments: bool) -> None:
        self._scratch, self._branch, self._allow_amendments = scratch, branch, allow_amendments
        self.known: Verified | None = None
        # So that splitting a batch buys nobody a second roll.
        self._heard: dict[tuple[object, ...], Judgement] = {}

    def survey(self, tip: str) -> Verified:
        """Verify the branch, unless that is done. Refuses if its `setup`, a record or a law fails."""
        if self.known is None or self.known.commit != tip:
            project = set_up(self._scratch.at(tip))
            if not project.map.contracts and not project.map.errors:
                raise Refusal(f'The branch "{self._branch}" has no contracts.', "Commit them there first.")
            if errors := (report := _verify(project, None)).errors:
                raise Refusal(f'The branch "{self._branch}" is broken.', "Mend it first.", details=errors)
            self.known = Verified(tip, project.map, _standing(report))
        return self.known

    def check(self, tip: str, head: str) -> tuple[Landing, Verified | None]:
        """What landing `head` on `tip` would report and, unless it is refused, where the branch is to move."""
        project = self._scratch.at(head)
        diff = diff_since(project, tip)
        # The guard goes first: until it has passed, `setup` is the change's own word.
        comparison = compare(project, diff, tip, self._allow_amendments)
        if errors := comparison.errors or project.errors():
            return self._refused(tip, errors), None
        try:
            report = _verify(set_up(project), None if self.known else tip)
            if self._may_be_flaky(report, diff):
                # On a new checkout, as a gate may have rewritten what it failed on.
                report = _verify(set_up(self._scratch.at(head)), None)
        except SetupFailed as failure:
            return self._refused(tip, failure.errors), None

        blamed = self._blamed(report, diff)
        failures = [f'The gate of "{name}" fails with this change.\n{report.gates[name].output}' for name in blamed]
        if errors := [*report.errors, *failures] or _hollow(project, diff, report):
            return self._refused(tip, errors), None

        standing = _standing(report)
        closed = sorted(standing.done() - self._done_before(project, diff, tip, standing))
        if (least := diff.before.settings.judge.min_score) is not None:
            judged = self._judge(project, tip, diff.before.settings, closed)
            if held := {key.partition("/")[0]: each for key, each in judged.items() if each.score < least}:
                errors = [shortfall(name, each, least) for name, each in held.items()]
                return Landing(False, self._branch, tip, [], errors, [], held=held), None
            files = {
                path: data for key, each in judged.items() for path, data in judgements.file_for(key, each).items()
            }
            head = commit_records(self._scratch.at(head), files, "Record judgements") if files else head
        warnings = [*report.warnings, *(f"allowed: {amendment}" for amendment in comparison.amendments)]
        return Landing(True, self._branch, head, closed, [], warnings), Verified(head, project.map, standing)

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
                self._heard[key] = put_to_vote(briefed, model)
        return {case.attempt.key: self._heard[key] for key, case in cases.items()}

    def _may_be_flaky(self, report: Verification, diff: Diff) -> bool:
        """Whether some gates have turned red, and all of them are other contracts'."""
        if not self.known or not diff.submitted.isdisjoint(report.failed):
            return False
        return not self.known.standing.failed.issuperset(report.failed)

    def _blamed(self, report: Verification, diff: Diff) -> list[str]:
        if not self.known:
            return report.failed
        before = self.known.standing.status
        return [name for name in report.failed if name in diff.submitted or before.get(name) == "done"]

    def _done_before(self, project: Project, diff: Diff, tip: str, now: Standing) -> set[str]:
        """Where the change touches work that looked Done, only its gates at the base can tell whether it was.

        Any file may mend a gate, so what the judge would have to see always counts as touched.
        """
        if self.known:
            return self.known.standing.done()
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

    def _refused(self, tip: str, errors: list[str]) -> Landing:
        return Landing(False, self._branch, tip, [], errors, [])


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
