"""`b2m land`: the merge queue."""

import os
from collections.abc import Mapping, Sequence

from msgspec import Struct, field

from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.commits import commit_records, merge
from b2m.host.checkouts.scratch import Scratch, scratch_checkout
from b2m.host.project.base import BASE
from b2m.host.project.environment import refuse_reentry
from b2m.host.project.project import Project, Where
from b2m.kernel.agents.outcomes import Landing
from b2m.kernel.messages.errors import Refusal, listed
from b2m.ops.check_immutability import refuse_agents
from b2m.ops.merge_queue.gatekeeper import Verified, Vetter

_MOST_TRIES = 20


class Candidate(Struct, frozen=True):
    """A change that waits to land: a commit, or some new records."""

    title: str
    commit: str | None = None
    records: Mapping[str, bytes] = field(default_factory=dict)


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
    if (commit := project.require_repository().commit(ref)) is None:
        raise Refusal(f'There is no commit "{ref}".', "Commit the work, and name its branch.")
    branch = Branch(project, onto, remote)
    with scratch_checkout(project) as scratch:
        title = (project.require_repository().branch() or commit[:10]) if ref == "HEAD" else ref
        [landing] = Queue(scratch, branch, allow_amendments).land([Candidate(title, commit)])
    if ref == "HEAD" and project.require_repository().ask("status", "--porcelain"):
        landing.warnings.append("Only commits land. What is uncommitted here was left out.")
    return landing


class Queue:
    """Lands changes on one branch through one scratch checkout. After `survey` it keeps track of where that stands."""

    def __init__(self, scratch: Scratch, branch: Branch, allow_amendments: bool = False) -> None:
        self._scratch, self._branch = scratch, branch
        self._vetter = Vetter(scratch, branch.name, allow_amendments)

    def survey(self) -> Verified:
        return self._vetter.survey(self._branch.tip())

    def land(self, candidates: Sequence[Candidate]) -> list[Landing]:
        """Check the candidates as one batch, and if that is red, as two halves."""
        with self._branch.turn():
            for _ in range(_MOST_TRIES):
                tip = self.survey().commit if self._vetter.known else self._branch.tip()
                head, conflicts = self._merge(tip, candidates)
                # A refusal ends a whole run, so there it waits until the change has proved good.
                if not self._vetter.known:
                    self._branch.check_the_way(tip, head)
                landing, verified = self._vetter.check(tip, head) if head != tip else (self._nothing_new(tip), None)
                if not verified or self._branch.advance(tip, verified.commit):
                    break
            else:
                raise Refusal(f'"{self._branch.name}" moved {_MOST_TRIES} times during the checks.', "Try again.")
            if self._vetter.known and verified:
                self._vetter.known = verified
        if landing.errors and len(candidates) > 1:
            half = len(candidates) // 2
            return self.land(candidates[:half]) + self.land(candidates[half:])
        return [self._conflict(tip, files) if files else landing for files in conflicts]

    def _merge(self, tip: str, candidates: Sequence[Candidate]) -> tuple[str, list[list[str]]]:
        """The commit that holds all that merges cleanly, and each candidate's files in conflict."""
        project = self._scratch.at(tip)
        repository = project.require_repository()
        conflicts = []
        for candidate in candidates:
            if candidate.records:
                commit_records(project, candidate.records, candidate.title)
            conflicts.append(merge(repository, candidate.commit, f"Land {candidate.title}") if candidate.commit else [])
        return repository.commit("HEAD") or tip, conflicts

    def _nothing_new(self, tip: str) -> Landing:
        return Landing(True, self._branch.name, tip, [], [], [], already=True)

    def _conflict(self, tip: str, files: list[str]) -> Landing:
        name = self._branch.name
        error = f'It conflicts with "{name}" in {listed(files)}. Merge {name} into it first.'
        return Landing(False, name, tip, [], [error], [], files)
