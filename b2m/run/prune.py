"""`b2m prune`. Whatever it cannot show to be of no more use, it keeps."""

import shutil
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from b2m.checkout.keeping import SUBMODULE_WORK
from b2m.checkout.scratch import scratch_checkout
from b2m.checkout.side_work import SEPARATOR
from b2m.core.environment import refuse_reentry
from b2m.core.map import unaddressed
from b2m.core.project import Project, Where
from b2m.queue.branch import Branch, own_branch
from b2m.queue.history import CONTRACT, kept_branches, messages, work_at
from b2m.queue.land import Queue
from b2m.run import holds, journal
from b2m.run.appraisal import MARKED
from b2m.run.journal import OUTCOME
from b2m.run.ledger import Ledger
from b2m.run.recovery import left_by
from b2m.system.errors import Refusal
from b2m.system.git import GitFailed
from b2m.system.porcelain import Porcelain, is_ancestor, worktrees


class Removed(Struct, frozen=True):
    """A deleted branch. Until git collects it, `commit` can bring it back."""

    branch: str
    commit: str


class Pruned(Struct, frozen=True):
    """What `prune` removed, or would have in a `dry_run`. `runs` are those whose logs went."""

    dry_run: bool
    branches: list[Removed]
    runs: list[str]
    warnings: list[str]


def landed_anew(run: Ledger, commit: str, runs: Sequence[Ledger]) -> bool:
    """Whether all that a run put on its detour has since reached the real branch, in other commits.

    `commit` is the detour's tip. If the run did not make it, someone has added work that may be nowhere else.
    """
    own = {entry.landed.commit for entry in run.entries.values() if entry.landed}
    if commit not in own and not (run.tip and run.tip.commit == commit):
        return False
    arrived = {end.attempt for each in runs for end in each.ended if end.commit}
    landed = {id for id, entry in run.entries.items() if entry.landed}
    return bool(landed - {end.attempt for end in run.ended if end.commit}) and landed <= arrived


def still_needed(runs: Mapping[str, Ledger], branches: Mapping[str, str], pinned: Container[str]) -> Iterator[str]:
    """Of runs, oldest first, those that are `pinned` or whose journal the next run needs.

    A run that went on with a kept run's attempt stays too, or that attempt would seem to be waiting again.
    """
    waiting = {left.job.id for left in left_by(runs.values(), branches)}
    kept: set[str | None] = set()
    for id, run in runs.items():
        touched = run.entries.keys() | {entry.job.follows for entry in run.entries.values()}
        is_detoured = run.detour and run.detour.branch in branches
        if id in pinned or is_detoured or waiting & run.entries.keys() or kept & touched:
            kept.update(run.entries)
            yield id


_DAY = 24 * 3600


def prune(dir: Where = None, *, older_than: float = 14, dry_run: bool = False) -> Pruned:
    """Remove the branches that runs are finished with, and the logs that are `older_than` so many days."""
    project = Project.open(dir)
    refuse_reentry(project)
    remains = _Remains(project)
    removed = []
    for branch in remains.spent_branches():
        try:
            if not dry_run:
                Porcelain(project.require_repository().top).branch("--delete", "--force", branch)
            removed.append(Removed(branch, remains.branches.pop(branch)))
        except GitFailed as failure:
            remains.warnings.append(f'"{branch}" is kept: {failure}')
    runs = []
    for folder in remains.spent_logs(time.time() - older_than * _DAY):
        try:
            if not dry_run:
                shutil.rmtree(folder)
            runs.append(folder.name)
        except OSError as error:
            remains.warnings.append(f"Could not remove all of {folder}: {error.strerror}.")
    return Pruned(dry_run, removed, runs, remains.warnings)


class _Remains:
    """What a project's runs have left in its repository."""

    def __init__(self, project: Project) -> None:
        self._project, self._repository = project, project.require_repository()
        # Branches are listed first, so that the journals which are read next know of each.
        self.branches = kept_branches(self._repository)
        self.warnings: list[str] = []
        folders = journal.runs_of(self._repository)
        self._live = {folder.name for folder in folders if journal.is_live(folder)}
        self._runs = {folder.name: run for folder in folders if (run := journal.ledger_of(folder)).start}
        entries = (entry for run in self._runs.values() for entry in run.entries.values())
        self._results = {each.job.branch: each.result.commit for each in entries if each.result and each.result.commit}
        self._main = Branch(project)
        self._held = {hold.branch: hold for hold in holds.waiting(self._repository, self._main.name)}

    def spent_branches(self) -> list[str]:
        in_use = self._held.keys() | {
            ref.removeprefix("refs/heads/") for ref in worktrees(self._repository).values() if ref
        }
        # The branch that each attempt was to land on, and its contract. A dead end tells of it once its logs are gone.
        owners = {
            attempt.dead_end.ref: (self._main.name, name)
            for name, attempts in self._project.map.attempts.items()
            for attempt in attempts
            if attempt.dead_end
        }
        spent = []
        for id, run in self._runs.items():
            assert run.start
            target = run.start.branch if self._repository.commit(f"refs/heads/{run.start.branch}") else self._main.name
            owners |= {entry.job.branch: (target, entry.job.contract) for entry in run.entries.values()}
            if id in self._live:
                in_use.update(entry.job.branch for entry in run.entries.values())
            elif commit := self.branches.get(own := own_branch(id)):
                is_merged = is_ancestor(self._repository, commit, Branch(self._project, target).tip())
                # With no detour, a kill came in the middle of a landing, whose attempts still have their branches.
                is_stray = not run.detour and not self._is_a_persons(commit)
                if is_merged or is_stray or landed_anew(run, commit, list(self._runs.values())):
                    spent.append(own)
        by_target: defaultdict[str, dict[str, str]] = defaultdict(dict)
        for branch in self.branches.keys() - in_use:
            if (attempt := branch.partition(SEPARATOR)[0]) in owners and attempt not in in_use:
                target, contract = owners[attempt]
                if not self._has_a_persons_work(branch, target, contract):
                    by_target[target][branch] = contract
        for target, contracts in by_target.items():
            spent += self._of_done_contracts(target, contracts)
        return sorted(set(spent) - in_use)

    def _has_a_persons_work(self, branch: str, target: str, contract: str) -> bool:
        """Whether an attempt's branch is not as b2m left it, and `target` lacks it.

        With no journal to say, b2m's own commits are told by their subjects, and by not having been amended.
        """
        work, _ = work_at(self._repository, self.branches[branch])
        if branch in self._results:
            is_own = work == self._results[branch]
        else:
            shown = self._repository.text("rev-list", "-1", "--no-commit-header", "--format=%at %ct %s", work, "--")
            written, committed, subject = f"{shown} ".split(" ", 2)
            subjects = [f"{words} {contract}" for words in ("Work on", "Submit", "Draft of")]
            is_own = written == committed and subject.strip() in (*subjects, MARKED)
        return not (is_own or is_ancestor(self._repository, work, Branch(self._project, target).tip()))

    def _is_a_persons(self, commit: str) -> bool:
        return not messages(self._repository, CONTRACT, f"{commit}^!")

    def spent_logs(self, before: float) -> Iterator[Path]:
        top = journal.runs_folder(self._repository)
        pinned = {*self._live, *list(self._runs)[-1:]}
        pinned.update(id for id, run in self._runs.items() if run.time > before or self._holds_work(top / id))
        needed = set(still_needed(self._runs, self.branches, pinned))
        yield from (top / id for id in self._runs if id not in needed)
        # Release 0.1 kept no journal.
        for folder in sorted({file.parent.parent for file in journal.files(self._repository, f"*/*/{OUTCOME}")}):
            is_old = not (folder / journal.JOURNAL).exists() and folder.stat().st_mtime <= before
            if is_old and not self._holds_work(folder):
                yield folder

    def _of_done_contracts(self, target: str, contracts: dict[str, str]) -> list[str]:
        """Done is decided as a run decides it: by the gates, on the branch as committed."""
        try:
            with scratch_checkout(self._project) as scratch:
                tip = Queue(scratch, Branch(self._project, target)).verify_tip()
        except Refusal as refusal:
            self.warnings.append(f'Could not verify "{target}", so its attempts are kept: {refusal}')
            return []
        done = {name for name in tip.standing.done() if not unaddressed(tip.map, name)}  # Rework keeps its attempts.
        known = {branch: name for branch, name in contracts.items() if name in tip.map.contracts}
        return [branch for branch, name in known.items() if tip.map.live_version(name) in done]

    def _holds_work(self, run: Path) -> bool:
        """Whether it has files that git could not keep, or the logs of an attempt that waits for a person."""
        if any(run.glob("*/files")) or any(run.glob(f"*/{SUBMODULE_WORK}")):
            return True
        return any(hold.folder and hold.folder.parent == run for hold in self._held.values())
