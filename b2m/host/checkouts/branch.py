"""The branch that work lands on, here or on a remote."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from b2m.host.checkouts.branch_names import check_branch_name
from b2m.host.checkouts.occupant import Busy, Locked, idle_checkout
from b2m.host.checkouts.remote import Remote, Unreachable
from b2m.host.checkouts.swap import swap
from b2m.host.git.moves import landing_folder, note_landing
from b2m.host.git.porcelain import Porcelain, is_ancestor
from b2m.host.git.repository import GitFailed
from b2m.host.project.base import main_branch
from b2m.host.project.project import Project
from b2m.host.system import interrupts
from b2m.host.system.writes import write_lock
from b2m.kernel.messages.errors import Refusal

# An editor's `git status` holds the index for a moment.
_LOCK_PAUSES = (0.2, 1.0)
# What `git read-tree` says of a person's work that got in the way at the last moment.
_IN_THE_WAY = ("would be overwritten", "would be removed", "not uptodate", "would lose", "index.lock': File exists")


class NotPushed(Refusal):
    """The remote can be reached, and yet a push to it has failed."""


class Branch:
    """A branch to land on: the main one, or `name`. One that does not exist yet starts where the main branch is."""

    def __init__(self, project: Project, name: str | None = None, remote: str | None = None) -> None:
        self._repository = project.require_repository()
        self._main = main_branch(self._repository, project.records.settings.main)
        self.name = self._main if name is None else name
        self.is_main = self.name == self._main
        self._ref, self._git = f"refs/heads/{self.name}", Porcelain(self._repository.top)
        if not self.is_main:
            check_branch_name(self._repository, self.name)
        elif self.name.startswith("-") or self._repository.ask("check-ref-format", self._ref) is None:
            raise Refusal(f'"{self.name}" cannot name a branch.')
        self.remote = None if remote is None else Remote(self._repository, remote)

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Queue behind this repository's other landings, which would otherwise keep undoing each other's checks."""
        with write_lock(landing_folder(self._repository)):
            yield

    def tip(self) -> str:
        for name in dict.fromkeys([self.name, self._main]):
            if tip := self._tip_of(name):
                return tip
        remedy = 'Commit first, or name the main branch in b2m.toml: main = "NAME".'
        raise Refusal(f'There is no branch "{self._main}"{f" on {self.remote.name}" if self.remote else ""}.', remedy)

    def main_tip(self) -> tuple[str, str | None]:
        """The main branch's name, and its commit."""
        return self._main, self._tip_of(self._main)

    def lag(self) -> str | None:
        """A warning, if the main branch that agents start from lacks commits of its twin, here or upstream."""
        main = f"refs/heads/{self._main}"
        if self.remote:
            tip = self.remote.tip(self._main)
            commits = tip and self._commits(f"{tip}..{main}")
            ahead = f'"{self._main}" has {commits} that {self.remote.name} lacks, so agents do not see that work.'
            return f"{ahead} Push it." if commits else None
        upstream = self._repository.ask("for-each-ref", "--format=%(upstream)", main)
        if not (upstream and (commits := self._commits(f"{main}..{upstream}"))):
            return None
        name = upstream.split("/", 2)[-1]
        return f'"{self._main}" is {commits} behind "{name}", so agents may redo work. Update it with `git pull`.'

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
        count = self._repository.ask("rev-list", "--count", span, "--")
        return None if count in (None, "0") else "1 commit" if count == "1" else f"{count} commits"

    def _refusal(self, failure: GitFailed) -> Refusal:
        cause = f'Could not move "{self.name}", so nothing landed.'
        if self.remote:
            remedy = "If it takes only pull requests, land on another branch with --onto."
            if "[remote rejected]" not in str(failure):
                remedy = "The pre-push hook or the connection failed."
            return NotPushed(cause, f"{remedy}\n{failure}")
        if any(sign in str(failure) for sign in _IN_THE_WAY):
            return Busy(cause, f"Uncommitted work is in the way. Its owner must commit it or move it.\n{failure}")
        return Refusal(cause, str(failure))
