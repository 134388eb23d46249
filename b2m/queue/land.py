"""`b2m land`: the merge queue."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec import Struct, field, structs

from b2m.checkout.landings import before_agents, deferral, note_agents
from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import Scratch, scratch_checkout
from b2m.checkout.tidying import tidy
from b2m.core.base import BASE, BRANCHES
from b2m.core.checks import label_of, lacking, suite_check
from b2m.core.environment import refuse_agents, refuse_reentry
from b2m.core.findings import Finding
from b2m.core.judgement import Judgement, file_for
from b2m.core.map import Map
from b2m.core.project import Project, Where, layout_of
from b2m.core.records import MESSAGES
from b2m.core.status import Standing, derive
from b2m.gates.gates import Gates
from b2m.gates.store import Store
from b2m.gates.verify import Pass, full_pass
from b2m.guard.change import Change, Known
from b2m.guard.decide import SUSPECTS, Consent, Decision, decide
from b2m.guard.evidence import Evidence, evidence_of
from b2m.guard.rules.suite import deferred, require_working
from b2m.guard.suite_runs import SuiteMemory
from b2m.queue import completions
from b2m.queue.batch import Candidate, Line
from b2m.queue.branch import Branch
from b2m.queue.culprits import Red, culprits, parts, red_of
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
    findings: list[Finding] = field(default_factory=list)

    @property
    def is_blameless(self) -> bool:
        """Whether it was kept out by the base or the machine alone."""
        causes = {each.cause for each in self.findings if each.level == "error"}
        return bool(causes) and "change" not in causes


_MOST_TRIES = 20
# The errors that newer work can bring about, with no conflict that git could see.
_CHECKS = ("setup", "gate", "law", "suite")
_REMARKS = ("dead-end", "judgement", *MESSAGES)
_Item = TypeVar("_Item")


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
        attempt = re.match(rf"(?:(?:refs/remotes/)?[^/]+/)?{BRANCHES}/([^/]*)", kept)
        is_an_attempt = attempt is not None
        commit, origin = work_at(project.require_repository(), commit) if is_an_attempt else (commit, None)
        # To land a run's branch by its name is one way to accept the revision that it holds.
        consent = Consent(rules=frozenset(["revision"] if is_an_attempt else []), all=allow_amendments)
        queue = Queue(scratch, branch, consent, by_agent or is_an_attempt, cluster)
        [landing] = queue.land([Candidate(title, commit, origin=origin, work_on=attempt[1] if attempt else None)])
    landing.warnings.extend(beyond_the_sandbox(project, cluster))
    if landing.already and allow_amendments and not remote:
        Watch(project, branch).forget()
    if ref == "HEAD" and project.require_repository().ask("status", "--porcelain", "--untracked-files=normal"):
        landing.warnings.append("Only commits land. What is uncommitted here was left out.")
    return landing


def beyond_the_sandbox(project: Project, cluster: str | None) -> list[str]:
    if project.unconfined:
        return [project.unconfined]
    return ["The cluster's workers run gates with no sandbox."] if project.policy and cluster else []


class Overtaken(Exception):
    """Another runner has moved the branch, so what waits to land may be needless now."""


class Verified(Struct, frozen=True):
    """A commit whose gates have all been run. `failures` has the last output of each that has failed so far.

    `lacks` says what the machine lacks for those that cannot run, which no agent can mend.
    `has_joint_passes` says that some gates have passed there only in a process that they shared.
    """

    commit: str
    map: Map
    standing: Standing
    failures: dict[str, str]
    lacks: dict[str, str]
    has_joint_passes: bool = False


class Queue:
    """Lands changes on one branch through one scratch checkout, and remembers what it has verified of that branch.

    `consent` holds for every change. `vet` is called before a tip is verified, and may refuse it.
    An `unattended` queue is that of a run.
    """

    def __init__(
        self,
        scratch: Scratch,
        branch: Branch,
        consent: Consent = Consent(),  # noqa: B008 (frozen)
        by_agents: bool = False,
        cluster: str | None = None,
        *,
        vet: Callable[[], None] = lambda: None,
        unattended: bool = False,
    ) -> None:
        self._scratch, self._branch, self._vet, self._unattended = scratch, branch, vet, unattended
        self._consent, self._by_agents, self._cluster = consent, by_agents, cluster
        self.verified: Verified | None = None
        self.evidence = Evidence()  # That of the newest landing.
        self._red = "", Red()  # The tip of the newest rejection, and its causes.
        self.is_tip_in_doubt = False  # Whether the suspects of the newest `split` may owe their failures to the branch.
        self._sound_alone: str | None = None  # The last work that passed on its own base.
        self._known = Known(suites=SuiteMemory(scratch.source, landing=True), may_defer=unattended)
        self._deferred: set[str] = set()  # The end of each row of landings that has left some of the suite untried.

    def verify_tip(self, each_alone: bool = False) -> Verified:
        """Verify the branch, unless that is done. Refuses if its `setup`, a record or a law fails.

        With `each_alone`, a landing in which gates shared a process does not count.
        """
        tip, name = self._branch.tip(), self._branch.name
        self._vet()
        if self.verified is None or self.verified.commit != tip or (each_alone and self.verified.has_joint_passes):
            project = self._scratch.ready(tip)
            if not project.map.contracts and not project.map.errors:
                raise Refusal(f'The branch "{name}" has no contracts.', "Commit them there first.")
            done = self._full_pass(project)
            if self._failed_by_chance(tip, done):
                done = self._full_pass(project := self._scratch.ready(tip))
            if errors := [*project.errors(), *done.breaches.values()]:
                raise Refusal(f'The branch "{name}" is broken.', "Mend it first.", details=errors)
            self._remember(tip, project.map, done, {})
            if self._unattended and self._deferral(tip).exists():  # A run was cut short here.
                self._deferred.add(tip)
        assert self.verified
        return self.verified

    def _full_pass(self, project: Project) -> Pass:
        with tidy(project):
            return full_pass(project, Gates(project, caching="landing", cluster=self._cluster))

    def _failed_by_chance(self, tip: str, done: Pass) -> bool:
        """Whether a gate that has failed passes on a new checkout. No agent is to be paid for mending that."""
        if not (failed := done.standing.failed):
            return False
        project = self._scratch.ready(tip)
        with tidy(project), Gates(project, cluster=self._cluster) as gates:
            return any(each.ok for each in gates.try_early(*map(project.map.contract, sorted(failed))).values())

    def require_working_suite(self, tip: Verified) -> None:
        if tip.map.settings.suite:
            require_working(self._change(tip.commit, tip.commit))

    def deferred_findings(self, but: str | None = None) -> list[Finding]:
        """Try what landings have deferred, `but` not for the row that ends at that commit, and so may go on."""
        findings: list[Finding] = []
        for end in sorted(self._deferred - {but}):
            self._deferred.remove(end)
            row = self._change(before_agents(self._scratch.source.require_repository(), end), end)
            if check := suite_check(row.diff.after.settings):
                row.suite_runs = self._known.suites.runs_at(end, check)
                findings += deferred(row)
            self._deferral(end).unlink(missing_ok=True)
        return findings

    def _deferral(self, commit: str) -> Path:
        return deferral(self._scratch.source.require_repository(), commit)

    def land(self, candidates: Sequence[Candidate], suspected: Iterable[str] = ()) -> list[Landing]:
        """Check the candidates as one batch. All that merge cleanly share its verdict.

        A person is told at once of files in the way. A run has the change checked first. The checks that they are
        `suspected` to break are tried first.
        """
        with self._branch.turn():
            for _ in range(_MOST_TRIES):
                tip = self._base() if self._unattended else self._branch.tip()
                line = Line(self._scratch, tip, candidates)
                if not self._unattended:
                    self._branch.check_the_way(tip, line.head)
                if landing := self._try(tip, line, suspected):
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

    def split(self, batch: Sequence[_Item], candidates: Sequence[Candidate]) -> list[tuple[Sequence[_Item], set[str]]]:
        """The parts in which to try again the batch that `land` has just turned down, each with its suspects."""
        tip, red = self._red
        # A whole run of the suite is dear, and to land the rest shows as well that the branch was not red by itself.
        try_tip, self.is_tip_in_doubt = self.is_tip_in_doubt or not red.is_whole, red.is_whole
        try:
            change_to = partial(self._change, tip)
            found = culprits(red, tip, candidates, lambda some: Line(self._scratch, tip, some).ends, change_to, try_tip)
        except (Refusal, OSError):
            found = {}  # The halves are tried instead. A fault that lasts meets those too, and is told then.
        return parts(batch, found)

    def refusal_on_own_base(self, candidate: Candidate, suspected: Iterable[str]) -> Landing | None:
        """Work that broke a check in a batch, and breaks it on its own base too, needs no further try."""
        change, decision = self._on_own_base(candidate, suspected)
        is_guilty = not red_of(change, decision.obstacles).checks.isdisjoint(suspected)
        return self._refusal(self._branch.tip(), change, decision) if is_guilty else None

    def fails_only_beside_newer_work(self, candidate: Candidate, landing: Landing) -> bool:
        """Whether an attempt's work, which `land` has just turned down, passes the same checks on its own base."""
        assert candidate.origin
        if {each.rule for each in landing.findings if each.level == "error"}.isdisjoint(_CHECKS):
            return False
        (tip, red), base = self._red, candidate.origin.base
        repository = self._scratch.source.require_repository()
        kind_at = layout_of(repository, tip).kind_at
        newer = repository.changed(base, tip)
        if all(kind_at(path.removeprefix(repository.prefix)) in _REMARKS for path in newer):
            return False
        return self._sound_alone == candidate.commit or not self._on_own_base(candidate, red.checks)[1].obstacles

    def _on_own_base(self, candidate: Candidate, suspected: Iterable[str]) -> tuple[Change, Decision]:
        assert candidate.origin
        assert candidate.commit
        change = self._change(candidate.origin.base, candidate.commit, suspected)
        decision = decide(change, Consent(all=True), SUSPECTS)
        self._sound_alone = None if decision.obstacles else candidate.commit
        return change, decision

    def _change(self, tip: str, head: str, suspected: Iterable[str] = (), line: Line | None = None) -> Change:
        standing = self.verified.standing if self.verified and self.verified.commit == tip else None
        return Change(
            self._scratch.source,
            tip,
            head,
            by_agents=self._by_agents,
            scratch=lambda: self._scratch,
            known=structs.replace(self._known, base=standing),
            cluster=self._cluster,
            suspected=suspected,
            challenges=line.challenges if line else (),
            is_a_batch=line is not None and len(line.merged) > 1,
            together=True,
        )

    def _try(self, tip: str, line: Line, suspected: Iterable[str]) -> Landing | None:
        """Move the branch to the end of the line if `decide` agrees. None means that it has moved meanwhile."""
        name, self.evidence, self._red = self._branch.name, Evidence(), (tip, Red())
        if line.head == tip:
            return Landing(True, name, tip, [], [], [], already=True)
        change = self._change(tip, line.head, suspected, line)
        if chores := completions.of_chores(change.diff):
            line.add_records(chores, "Record completions")
            change = self._change(tip, line.head, suspected, line)
        consent = structs.replace(self._consent, findings=self._consent.findings | line.consent)
        decision = decide(change, consent)
        if change.turned_red:
            self._forget(change)
        if decision.obstacles:
            self._red = tip, red_of(change, decision.obstacles)
            return self._refusal(tip, change, decision)
        closed, judged = (change.closed, change.judgements) if change.was_verified else ([], {})
        line.add_records(completions.of_tickets(change), "Record completions")
        line.add_records(
            {path: data for key in judged for path, data in file_for(change.diff.layout, key, judged[key]).items()},
            "Record judgements",
        )
        if self._by_agents and (self._unattended or not decision.allowed):
            for end in set(line.ends) - {tip}:
                note_agents(self._scratch.source.require_repository(), tip, end)
        if not self._branch.advance(tip, line.head):
            return None
        self._note_landing(change, line.head)
        return Landing(True, name, line.head, closed, [], decision.warnings(consent), findings=decision.findings)

    def _refusal(self, tip: str, change: Change, decision: Decision) -> Landing:
        errors = decision.errors(for_an_agent=self._unattended and not decision.is_held)
        low = {each.subject for each in decision.obstacles if each.rule == "criteria"}
        scores = {key.partition("/")[0]: each for key, each in change.judgements.items()} if low else {}
        refused = Landing(
            False, self._branch.name, tip, [], errors, [], needs_person=decision.is_held, findings=decision.findings
        )
        return structs.replace(refused, low_scores={each: scores[each] for each in low})

    def _forget(self, change: Change) -> None:
        """The branch has turned red by itself, so it is to be verified anew."""
        self.verified = None
        with closing(Store(self._scratch.source.require_repository().common_folder)) as store:
            store.evict([label_of(each) for each in change.turned_red])

    def _note_landing(self, change: Change, commit: str) -> None:
        after, suites, self.is_tip_in_doubt = change.diff.after, self._known.suites, False
        earlier = self.verified if self.verified and self.verified.commit == change.base else None
        if change.has_deferred or change.base in self._deferred:
            self._deferred = self._deferred - {change.base} | {commit}
            self._deferral(commit).touch()
            self._deferral(change.base).unlink(missing_ok=True)
        if change.suite_runs.all and (check := suite_check(after.settings)):
            suites.note(commit, check, change.suite_runs)
        elif not all(map(after.layout.is_bookkeeping, change.diff.changes)) and (check := suite_check(after.settings)):
            suites.carry(change.base, commit, check)  # It adds only gates, which are not held against it.
        suites.store(commit, after.settings)
        if change.was_verified:
            done = change.verified
            if done.earned:
                done = structs.replace(done, earned=done.earned.with_finished(completions.passed_checks(change)))
            self.evidence = evidence_of(change)
            self._remember(commit, after, done, self.verified.failures if self.verified else {})
        elif earlier:
            failed = earlier.standing.failed
            standing = derive(after, lambda name: name not in failed)
            self.verified = structs.replace(earlier, commit=commit, map=after, standing=standing)
        else:
            self.verified = None

    def _remember(self, commit: str, map_: Map, done: Pass, earlier: dict[str, str]) -> None:
        if done.earned:
            done.earned.store()
        outputs = {name: done.gates[name].output for name in done.standing.failed}
        failures = earlier | (self._scratch.source.secrets().redact(outputs) if outputs else {})
        lacks = {name: lacking(map_.contracts[name], done.gates[name]) for name in done.standing.failed}
        self.verified = Verified(
            commit, map_, done.standing, failures, {name: why for name, why in lacks.items() if why}, bool(done.joint)
        )

    def _conflict(self, tip: str, files: list[str]) -> Landing:
        name = self._branch.name
        error = f'It conflicts with "{name}" in {listed(files)}. Merge {name} into it first.'
        return Landing(False, name, tip, [], [error], [], files)
