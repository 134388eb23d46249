"""The branch that work lands on, here or on a remote."""

import os
import re
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from b2m.checkout.commits import commit_staged, head_of, merge, part_of, pick, pick_alone, set_branch, with_parents
from b2m.checkout.landings import landing_folder, note_landing
from b2m.checkout.scratch import Scratch
from b2m.core.base import BRANCHES, main_branch, tips
from b2m.core.project import Project, layout_of
from b2m.queue.history import CONTRACT, WORK, messages, trailer
from b2m.queue.manner import Manner
from b2m.queue.occupant import IN_THE_WAY, Busy, Locked, idle_checkout, swap
from b2m.queue.remote import Remote, Unreachable
from b2m.system import interrupts
from b2m.system.errors import Refusal, listed
from b2m.system.files import write_lock
from b2m.system.git import GitFailed, Repository
from b2m.system.porcelain import Porcelain, is_ancestor

_HEADS = re.compile(r"@|(?i:head)|[A-Z_]+_HEAD|AUTO_MERGE")


def check_branch_name(repository: Repository, name: str) -> None:
    if objection := _objection(repository, name):
        remedy = "Give --onto the plain name of a branch, or a new name, such as `night`."
        raise Refusal(f'"{name}" cannot name a branch to land on: {objection}.', remedy)


def _objection(repository: Repository, name: str) -> str | None:
    first, slash, _ = name.partition("/")
    if name.startswith("-") or repository.ask("check-ref-format", f"refs/heads/{name}") is None:
        return "git does not allow it"
    if _HEADS.fullmatch(name):
        return "git has its own meaning for it"
    if first == BRANCHES:
        return f"b2m keeps the work of attempts under {BRANCHES}/"
    if slash and first in ("refs", "heads", "tags", "remotes"):
        return "it is the path of a ref"
    if slash and first in (repository.ask("remote") or "").split():
        return f'it stands for a branch of the remote "{first}"'
    if not tips(repository, name) and repository.ask("rev-parse", "--verify", "--quiet", name):
        return "it already names a tag, a commit or another ref"
    for other in (repository.ask("for-each-ref", "--format=%(refname:lstrip=2)", f"refs/heads/{first}") or "").split():
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            return f'git cannot have it beside the branch "{other}"'
    return None


# An editor's `git status` holds the index for a moment.
_LOCK_PAUSES = (0.2, 1.0)


Following = Literal["level", "behind", "overtaken"]


class NotPushed(Refusal):
    """The remote can be reached, and yet a push to it has failed."""


class Branch:
    """A branch to land on: the main one, or `name`. One that does not exist yet starts where the main branch is."""

    def __init__(self, project: Project, name: str | None = None, remote: str | None = None) -> None:
        self._repository = project.require_repository()
        self.main = main_branch(self._repository, project.records.settings.main)
        self.name = self.main if name is None else name
        self.is_main = self.name == self.main
        self._ref, self._git = f"refs/heads/{self.name}", Porcelain(self._repository.top)
        if not self.is_main:
            check_branch_name(self._repository, self.name)
        elif self.name.startswith("-") or self._repository.ask("check-ref-format", self._ref) is None:
            raise Refusal(f'"{self.name}" cannot name a branch.')
        self.remote = None if remote is None else Remote(project, remote)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Queue behind this repository's other landings, which would otherwise keep undoing each other's checks."""
        with write_lock(landing_folder(self._repository)):
            yield

    def tip(self) -> str:
        for name in dict.fromkeys([self.name, self.main]):
            if tip := self._tip_of(name):
                return tip
        remedy = 'Commit first, or name the main branch in b2m.toml: main = "NAME".'
        raise Refusal(f'There is no branch "{self.main}"{f" on {self.remote.name}" if self.remote else ""}.', remedy)

    def main_tip(self) -> tuple[str, str | None]:
        """The main branch's name, and its commit."""
        return self.main, self._tip_of(self.main)

    def lag(self) -> str | None:
        """A warning, if the main branch that agents start from lacks commits of its twin, here or upstream."""
        main = f"refs/heads/{self.main}"
        if self.remote:
            tip = self.remote.tip(self.main)
            commits = tip and self._commits(f"{tip}..{main}")
            ahead = f'"{self.main}" has {commits} that {self.remote.name} lacks, so agents do not see that work.'
            return f"{ahead} Push it." if commits else None
        upstream = self._repository.ask("for-each-ref", "--format=%(upstream)", main)
        if not (upstream and (commits := self._commits(f"{main}..{upstream}"))):
            return None
        name = upstream.split("/", 2)[-1]
        return f'"{self.main}" is {commits} behind "{name}", so agents may redo work. Update it with `git pull`.'

    def bring_here(self, commit: str, create: bool = False) -> None:
        """Move the local twin of a remote's branch forward to one of its commits, where nothing is in the way."""
        local = self._repository.commit(self._ref)
        if local != commit and (is_ancestor(self._repository, local, commit) if local else create):
            with suppress(Refusal):  # The work has landed, and `git pull` brings it here.
                self._move(local or commit, commit)

    def check_the_way(self, old: str, new: str) -> None:
        """Raise `Busy` at once if a person's checkout would stop `advance`."""
        if self.remote or old == new:
            return
        for pause in _LOCK_PAUSES:
            with suppress(Locked):
                idle_checkout(self._repository, self.name, old, new)
                return
            time.sleep(pause)
        idle_checkout(self._repository, self.name, old, new)

    def advance(self, old: str, new: str) -> bool:
        """Move the branch from `old` to `new`. False means that it had moved meanwhile, and nothing was done.

        Raises `Busy` if a person's checkout of it must not be moved for now.
        """
        for pause in (*_LOCK_PAUSES, None):
            try:
                return self._push(self.remote, old, new) if self.remote else self._move(old, new)
            except Locked:
                if pause is None:
                    raise
            except Unreachable:
                raise
            except GitFailed as failure:
                tip = self.tip()
                if self.remote and is_ancestor(self._repository, new, tip):
                    return True  # The push got through, and only its answer was lost.
                if tip != old:
                    return False
                if pause is None or not any(sign in str(failure) for sign in (".lock", "been switched")):
                    raise self._refusal(failure) from None
            time.sleep(pause)
        raise AssertionError

    def _move(self, old: str, new: str) -> bool:
        current = self._repository.commit(self._ref)
        if current not in (old, None):
            return False
        checkout = idle_checkout(self._repository, self.name, old, new)
        note_landing(self._repository, old, new)
        with interrupts.deferred():
            if checkout:
                swap(checkout, self._ref, current, new)
            else:
                self._git.update_ref("-m", "b2m land", self._ref, new, current or "")
        # A person may already have committed on top of it.
        if not is_ancestor(self._repository, new, self._ref):
            raise Refusal(f'"{self.name}" was moved to {new}, but does not hold it.', "See `git reflog` for why.")
        return True

    def _push(self, remote: Remote, old: str, new: str) -> bool:
        current = remote.tip(self.name)
        if (current or self.tip()) != old:
            return False
        remote.push(self.name, current, old, new)
        remote.confirm(self.name, new)
        self.bring_here(new)
        return True

    def _tip_of(self, name: str) -> str | None:
        if self.remote:
            return self.remote.tip(name)
        return self._repository.commit(f"refs/heads/{name}") or self._repository.commit(f"refs/remotes/origin/{name}")

    def _commits(self, span: str) -> str | None:
        count = self._repository.text("rev-list", "--count", "--ignore-missing", span, "--")
        return None if count == "0" else "1 commit" if count == "1" else f"{count} commits"

    def _refusal(self, failure: GitFailed) -> Refusal:
        cause = f'Could not move "{self.name}", so nothing landed.'
        if self.remote:
            remedy = "If it takes only pull requests, land on another branch with --onto."
            if "[remote rejected]" not in str(failure):
                remedy = "The pre-push hook or the connection failed."
            return NotPushed(cause, f"{remedy}\n{failure}")
        if any(sign in str(failure) for sign in IN_THE_WAY):
            return Busy(cause, f"Uncommitted work is in the way. Its owner must commit it or move it.\n{failure}")
        return Refusal(cause, str(failure))


def own_branch(run: str) -> str:
    return f"{BRANCHES}/_landed/{run}"


class RunBranch(Branch):
    """A branch as a run lands on it. Work always lands on the run's `own` branch, and the real one follows when it can.

    The run's own exists only while the real one `is_behind` it. `obstacle` then says why.
    """

    def __init__(self, project: Project, name: str | None, run: str, remote: str | None = None) -> None:
        super().__init__(project, name, remote)
        self.own, self.obstacle = own_branch(run), ""
        # Where the real branch was left, and where the run's own is.
        self._lead: tuple[str, str] | None = None
        self._supposed: str | None = None

    @property
    def is_behind(self) -> bool:
        return self._lead is not None

    def tip(self) -> str:
        return self._supposed or (self._lead[1] if self._lead else super().tip())

    @contextmanager
    def supposing(self, commit: str) -> Iterator[None]:
        """Give `commit` as the tip for the length of the block, so that it can be verified before any ref moves."""
        self._supposed = commit
        try:
            yield
        finally:
            self._supposed = None

    def advance(self, old: str, new: str) -> bool:
        """A branch that is behind already waits for the next `follow`, as dropping its lead undoes earlier landings."""
        set_branch(self._repository, self.own, new)
        if self._lead:
            self._lead = self._lead[0], new
            return True
        try:
            return self._follow(old, new) != "overtaken"
        finally:
            self._tidy()

    def follow(self) -> Following:
        """Bring the real branch up to the run's own. If a person has moved it, the run is `overtaken`."""
        lead, self._lead = self._lead, None
        try:
            how = self._follow(*lead) if lead else "level"
        except BaseException:
            self._lead = lead
            raise
        if lead:
            self._tidy()
        return how

    def _follow(self, fork: str, ahead: str) -> Following:
        try:
            # A person may have merged the run's own branch by hand.
            is_level = super().advance(fork, ahead) or is_ancestor(self._repository, ahead, super().tip())
        except Busy as busy:
            self._lead, self.obstacle = (fork, ahead), str(busy)
            return "behind"
        return "level" if is_level else "overtaken"

    def _tidy(self) -> None:
        if not self._lead:
            set_branch(self._repository, self.own, None)


def caught_up(scratch: Scratch, name: str, tip: str, main_name: str, main: str) -> str:
    """A commit that holds both the branch's `tip` and `main`. No ref moves. Refuses if they conflict."""
    source = scratch.source.require_repository()
    if is_ancestor(source, main, tip):
        return tip
    if is_ancestor(source, tip, main):
        return main
    clone, message = scratch.clone, f"Merge {main_name} into {name}"
    squashed, taken = _squashed(scratch, tip, main), _taken(source, tip, main)
    is_piecemeal = taken and not (squashed and is_ancestor(source, taken[-1], squashed))
    common = _with_landings(scratch, source.text("merge-base", tip, main), taken) if is_piecemeal else None
    scratch.at(tip)
    theirs, worded = _joined(scratch, main, squashed), Manner(scratch).worded
    if conflicts := pick(clone, common, main) if common else merge(clone, theirs, message, worded):
        commands = f"`git switch {shlex.quote(name)} && git merge {theirs}`"
        raise Refusal(
            f'"{name}" cannot take in what "{main_name}" has gained: they conflict in {listed(conflicts)}.',
            f"Run {commands}, mend those files, `git add` them and `git commit`. Then run again.",
        )
    return commit_staged(clone, worded(message), theirs) if common else head_of(clone)


def _taken(repository: Repository, tip: str, main: str) -> list[str]:
    """The branch's landings whose records the main branch has gained, with the earlier ones of the same contracts."""
    held = set[str]().union(*_added_records(repository, tip, main).values())
    added, taken, names = _added_records(repository, main, tip), [], set()
    for commit, text in reversed(messages(repository, WORK, tip, f"^{main}").items()):
        if (name := trailer(text, CONTRACT)) in names or not held.isdisjoint(added.get(commit, ())):
            names.add(name)
            taken.append(commit)
    return taken[::-1]


def _with_landings(scratch: Scratch, fork: str, landings: list[str]) -> str:
    """What both branches have had, though git cannot know it. Against that, later edits to it are no conflict."""
    clone, source = scratch.clone, scratch.source.require_repository()
    scratch.at(fork)
    for commit in landings:
        parent = source.text("rev-parse", f"{commit}^")
        if conflicts := pick_alone(clone, parent, commit):
            changed = source.changed(parent, commit)
            pick_alone(clone, parent, part_of(clone, parent, commit, set(changed).difference(conflicts)))
        commit_staged(clone, "Compare")
    return head_of(clone)


def _squashed(scratch: Scratch, tip: str, main: str) -> str | None:
    """The last commit of the branch whose work the main branch has taken in without its history.

    Each landing adds a record with a name of its own, so the records say which commits to compare. They prove nothing
    of other files, though. The test is that merging the branch's commit into the main branch's changes nothing.
    """
    source, found = scratch.source.require_repository(), None
    ours, held = list(_added_records(source, main, tip).items()), set[str]()
    for squash, records in _added_records(source, tip, main).items():
        held |= records
        end = next((place for place, (_, added) in enumerate(ours) if not added <= held), len(ours))
        matches = [place for place, (_, added) in enumerate(ours[:end]) if added & records]
        # Commits with no record may have gone into the squash too, or have come after it.
        for commit, _ in reversed(ours[matches[-1] : end] if matches else []):
            if _holds(scratch, _joined(scratch, squash, found), commit):
                found = commit
                break
    return found


def _joined(scratch: Scratch, commit: str, squashed: str | None) -> str:
    """`commit`, with the parent that a squash left out. Git then merges only what came after that."""
    if not squashed:
        return commit
    return with_parents(scratch.clone, commit, squashed, Manner(scratch).worded("Note a squash merge"))


def _holds(scratch: Scratch, whole: str, part: str) -> bool:
    repository = scratch.at(whole).require_repository()
    return not merge(scratch.clone, part, "Compare") and not repository.changed(whole, "HEAD")


def _added_records(repository: Repository, since: str, until: str) -> dict[str, set[str]]:
    """The files that each commit adds under `impl/`, along first parents and oldest first."""
    lines = repository.run(
        "rev-list", "--first-parent", "--parents", "--reverse", f"{since}..{until}", "--"
    ).splitlines()
    added: dict[str, set[str]] = {line.split()[0].decode(): set() for line in lines}
    pairs = b"".join(b" ".join(line.split()[:2]) + b"\n" for line in lines)
    compare = ("diff-tree", "--stdin", "-r", "-z", "--name-only", "--diff-filter=A")
    impl = repository.prefix + layout_of(repository, until).impl
    listing = repository.run(*compare, "--", f":(literal){impl}", stdin=pairs)
    commit = ""
    for field in os.fsdecode(listing).split("\0")[:-1]:
        if field in added:
            commit = field
        else:
            added[commit].add(field)
    return added
