"""`b2m land`: the merge queue."""

import os
import re
from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct, field, structs

from b2m.checkout.landings import note_agents
from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.core.base import BASE, BRANCHES
from b2m.core.environment import refuse_agents, refuse_reentry
from b2m.core.judgement import Judgement
from b2m.core.map import Map
from b2m.core.project import Project, Where
from b2m.core.status import Standing
from b2m.guard.decide import Baseline, Judgements, Policy, Rejected, decide, outputs, verify_checkout
from b2m.guard.proof import Proof
from b2m.guard.suite_runs import SuiteMemory
from b2m.queue.batch import Candidate, Line, culprits
from b2m.queue.branch import Branch
from b2m.queue.history import work_at
from b2m.queue.watch import Watch
from b2m.system.errors import Refusal, listed


class Landing(Struct, frozen=True):
    """What came of landing a change.

    `commit` is where the branch is afterwards. `conflicts` are the files that kept the change from merging, and
    `low_scores` has the judgement of each contract that the judge kept out. `already` says that the branch had all of
    the change before, so that nothing was checked or moved. `needs_person` says that all it lacks is consent.
    """

    landed: bool
    branch: str
    commit: str | None
    closed: list[str]
    errors: list[str]
    warnings: list[str]
    conflicts: list[str] = field(default_factory=list)
    low_scores: dict[str, Judgement] = field(default_factory=dict, name="held")
    already: bool = False
    needs_person: bool = False


_MOST_TRIES = 20


def land(
    dir: Where = None,
    *,
    ref: str = "HEAD",
    onto: str | None = None,
    remote: str | None = None,
    cluster: str | None = None,
    allow_amendments: bool = False,
    by_agent: bool = False,
    sandbox: bool | None = None,
) -> Landing:
    """Merge `ref` with the main branch in a scratch checkout, check the result, and only then move the branch.

    `by_agent` says that the change is an agent's. That is known of the branches on which a run keeps its attempts.
    """
    project = sandboxing(Project.open(dir), sandbox)
    refuse_reentry(project)
    if allow_amendments:
        refuse_agents()
    if BASE in os.environ:
        raise Refusal("`b2m run` lands an agent's work itself.", "Leave your work in this checkout, and exit.")
    if (commit := project.require_repository().commit(ref)) is None:
        raise Refusal(f'There is no commit "{ref}".', "Commit the work, and name its branch.")
    branch = Branch(project, onto, remote)
    with scratch_checkout(project) as scratch:
        title = (project.require_repository().branch() or commit[:10]) if ref == "HEAD" else ref
        kept = title.removeprefix("refs/heads/")
        is_an_attempt = re.match(rf"((refs/remotes/)?[^/]+/)?{BRANCHES}/", kept) is not None
        commit, origin = work_at(project.require_repository(), commit) if is_an_attempt else (commit, None)
        queue = Queue(scratch, branch, Policy(allow_amendments, by_agent or is_an_attempt, cluster=cluster))
        [landing] = queue.land([Candidate(title, commit, origin=origin)])
    landing.warnings.extend(beyond_the_sandbox(project, cluster))
    if landing.already and allow_amendments and not remote:
        Watch(project, branch).forget()
    if ref == "HEAD" and project.require_repository().ask("status", "--porcelain", "--untracked-files=normal"):
        landing.warnings.append("Only commits land. What is uncommitted here was left out.")
    return landing


def beyond_the_sandbox(project: Project, cluster: str | None) -> list[str]:
    return ["The cluster's workers run gates with no sandbox."] if project.policy and cluster else []


class Overtaken(Exception):
    """Another runner has moved the branch, so what waits to land may be needless now."""


class Verified(Struct, frozen=True):
    """A commit whose gates have all been run. `failures` has the last output of each that has failed so far."""

    commit: str
    map: Map
    standing: Standing
    failures: dict[str, str]


class Queue:
    """Lands changes on one branch through one scratch checkout, and remembers what it has verified of that branch.

    `vet` is called before a tip is verified, and may refuse it. An `unattended` queue is that of a run.
    """

    def __init__(
        self,
        scratch: Scratch,
        branch: Branch,
        policy: Policy,
        vet: Callable[[], None] = lambda: None,
        *,
        unattended: bool = False,
    ) -> None:
        self._scratch, self._branch, self._policy, self._vet = scratch, branch, policy, vet
        self._unattended = unattended
        self.verified: Verified | None = None
        self.proof = Proof()  # That of the newest landing.
        self._red: tuple[str, set[str]] = "", set()  # The tip of the newest rejection, and the gates that it broke.
        self._judged: Judgements = {}
        self.suites = SuiteMemory(scratch.source, landing=True)

    def verify_tip(self) -> Verified:
        """Verify the branch, unless that is done. Refuses if its `setup`, a record or a law fails."""
        tip, name = self._branch.tip(), self._branch.name
        self._vet()
        if self.verified is None or self.verified.commit != tip:
            project = self._scratch.ready(tip)
            if not project.map.contracts and not project.map.errors:
                raise Refusal(f'The branch "{name}" has no contracts.', "Commit them there first.")
            report, standing, earned = verify_checkout(project, self._policy.cluster)
            if report.errors:
                raise Refusal(f'The branch "{name}" is broken.', "Mend it first.", details=report.errors)
            if earned:
                earned.store()
            self.verified = Verified(tip, project.map, standing, outputs(report, standing))
        return self.verified

    def land(
        self, candidates: Sequence[Candidate], are_drafts: bool = False, suspected: Iterable[str] = ()
    ) -> list[Landing]:
        """Check the candidates as one batch. All that merge cleanly share its verdict.

        A person is told at once of files in the way. A run has the change checked first. If they `are_drafts`, a
        person has trusted them to state tickets. The gates that they are `suspected` to break are tried first.
        """
        policy = structs.replace(self._policy, trusts_drafts=are_drafts, suspected=frozenset(suspected))
        with self._branch.turn():
            for _ in range(_MOST_TRIES):
                tip = self._base() if self._unattended else self._branch.tip()
                line = Line(self._scratch, tip, candidates)
                if not self._unattended:
                    self._branch.check_the_way(tip, line.head)
                if landing := self._try(tip, line, policy):
                    break
            else:
                raise Refusal(f'"{self._branch.name}" moved {_MOST_TRIES} times during the checks.', "Try again.")
        landings = (structs.replace(landing, commit=end) if landing.landed else landing for end in line.ends)
        return [
            self._conflict(tip, files) if files else each for files, each in zip(line.conflicts, landings, strict=True)
        ]

    def _base(self) -> str:
        """A run checks a change only against a verified commit."""
        if not self._branch.remote:
            return self.verify_tip().commit
        if not self.verified or self.verified.commit != self._branch.tip():
            raise Overtaken
        return self.verified.commit

    def culprits(self, candidates: Sequence[Candidate]) -> dict[int, set[str]]:
        """The places of the suspects in the batch that `land` has just rejected, with the gates that each breaks."""
        tip, broken = self._red
        return culprits(self._scratch, tip, candidates, broken, self._policy.cluster)

    def _try(self, tip: str, line: Line, policy: Policy) -> Landing | None:
        """Move the branch to the end of the line if the gatekeeper agrees. None means that it has moved meanwhile."""
        name, head, self.proof = self._branch.name, line.head, Proof()
        if head == tip:
            return Landing(True, name, tip, [], [], [], already=True)
        known = self.verified.standing if self.verified and self.verified.commit == tip else None
        decision = decide(self._scratch, Baseline(tip, known, self.suites), head, policy, self._judged)
        if isinstance(decision, Rejected):
            self._red = tip, decision.broken
            return Landing(
                False,
                name,
                tip,
                [],
                decision.errors,
                [],
                low_scores=decision.low_scores,
                needs_person=decision.for_review,
            )
        line.add_judgements(decision.judgements)
        if self._policy.by_agents:
            for end in set(line.ends) - {tip}:
                note_agents(self._scratch.source.require_repository(), tip, end)
        if not self._branch.advance(tip, line.head):
            return None
        self.proof = decision.proof
        if decision.earned:
            decision.earned.store()
        self.suites.store(self._scratch.clone.repository, line.head, decision.map.settings)
        failures = (self.verified.failures if self.verified else {}) | decision.failures
        self.verified = Verified(line.head, decision.map, decision.standing, failures) if decision.standing else None
        return Landing(True, name, line.head, decision.closed, [], decision.warnings)

    def _conflict(self, tip: str, files: list[str]) -> Landing:
        name = self._branch.name
        error = f'It conflicts with "{name}" in {listed(files)}. Merge {name} into it first.'
        return Landing(False, name, tip, [], [error], [], files)
