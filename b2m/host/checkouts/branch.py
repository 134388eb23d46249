"""The branch that work lands on, here or on a remote."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from b2m.host.git.porcelain import Porcelain, is_ancestor, worktrees
from b2m.host.git.repository import GitFailed, Repository
from b2m.host.project.base import main_branch
from b2m.host.project.project import Project
from b2m.host.system import interrupts
from b2m.host.system.writes import write_lock
from b2m.kernel.messages.errors import Refusal, listed

_FETCHED = "refs/b2m/fetched"
_NETWORK_SECONDS = 600


class Busy(Refusal):
    """The branch cannot be moved for now, as a person's checkout of it is in use."""


class Branch:
    """A branch to land on: the main one, or `name`. One that does not exist yet starts where the main branch is."""

    def __init__(self, project: Project, name: str | None = None, remote: str | None = None) -> None:
        self._repository = project.require_repository()
        self._main = main_branch(self._repository, project.records.settings.main)
        self.name, self._remote = self._main if name is None else name, remote
        self.is_main = self.name == self._main
        self._ref, self._git = f"refs/heads/{self.name}", Porcelain(self._repository.top)
        if self.name.startswith("-") or self._repository.ask("check-ref-format", self._ref) is None:
            raise Refusal(f'"{self.name}" cannot name a branch.')
        if remote is not None and remote not in self._git.remote().split():
            raise Refusal(f'There is no remote "{remote}".', "`git remote -v` lists them.")

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Queue behind this repository's other landings, which would otherwise keep undoing each other's checks."""
        queue = self._repository.common_folder / "b2m-landing"
        queue.mkdir(exist_ok=True)
        with write_lock(queue):
            yield

    def tip(self) -> str:
        for name in dict.fromkeys([self.name, self._main]):
            if tip := self._remote_tip(name) if self._remote else self._local_tip(name):
                return tip
        remedy = 'Commit first, or name the main branch in b2m.toml: main = "NAME".'
        raise Refusal(f'There is no branch "{self._main}"{f" on {self._remote}" if self._remote else ""}.', remedy)

    def check_the_way(self, old: str, new: str) -> None:
        """Refuse at once if uncommitted work would stop `advance`. Only git's own merge has the last word."""
        if self._remote or old == new or not (worktree := self._checkout()):
            return
        if (checkout := Repository.find(worktree)) and (paths := _in_the_way(checkout, old, new)):
            cause = f'Uncommitted work in {worktree} is in the way of "{self.name}": {listed(paths)}.'
            raise Refusal(cause, "Its owner must commit it or move it. Then land again.")

    def advance(self, old: str, new: str) -> bool:
        """Move the branch from `old` to `new`. False means that it had moved meanwhile, and nothing was done."""
        for pause in (0.2, 1.0, None):
            try:
                return self._push(new) if self._remote else self._move(old, new)
            except GitFailed as failure:
                if self.tip() != old:
                    return False
                # An editor's `git status` holds the index for a moment.
                if pause is None or ".lock" not in str(failure):
                    refusal = Refusal if self._remote else Busy
                    raise refusal(f'Could not move "{self.name}", so nothing landed.', self._remedy(failure)) from None
                time.sleep(pause)
        raise AssertionError

    def _move(self, old: str, new: str) -> bool:
        current = self._repository.commit(self._ref)
        if current not in (old, None):
            return False
        with interrupts.deferred():
            if worktree := self._checkout():
                Porcelain(worktree).merge("--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", new)
            else:
                self._git.update_ref("-m", "b2m land", self._ref, new, current or "")
        return True

    def _push(self, new: str) -> bool:
        self._git.push("--quiet", self._remote, f"{new}:{self._ref}", kill_after_timeout=_NETWORK_SECONDS)
        local = self._repository.commit(self._ref)
        if local and is_ancestor(self._repository, local, new):
            with suppress(GitFailed):
                self._move(local, new)
        return True

    def _checkout(self) -> Path | None:
        checkouts = worktrees(self._repository).items()
        return next((path for path, ref in checkouts if ref == self._ref and (path / ".git").exists()), None)

    def _local_tip(self, name: str) -> str | None:
        return self._repository.commit(f"refs/heads/{name}") or self._repository.commit(f"refs/remotes/origin/{name}")

    def _remote_tip(self, name: str) -> str | None:
        try:
            self._git.fetch(
                "--quiet",
                "--no-tags",
                self._remote,
                f"+refs/heads/{name}:{_FETCHED}",
                kill_after_timeout=_NETWORK_SECONDS,
            )
        except GitFailed as failure:
            if "couldn't find remote ref" in str(failure):
                return None
            raise
        tip = self._repository.commit(_FETCHED)
        self._git.update_ref("-d", _FETCHED)
        return tip

    def _remedy(self, failure: GitFailed) -> str:
        if self._remote:
            return f"If it takes only pull requests, land on another branch with --onto.\n{failure}"
        return f"If uncommitted work is in the way, its owner must commit it or move it first.\n{failure}"


def _in_the_way(checkout: Repository, old: str, new: str) -> list[str]:
    """The files that going from `old` to `new` would overwrite: edited, untracked or ignored."""
    diff = ("-c", "diff.autoRefreshIndex=true", "diff", "-z", "--name-only", "--no-renames", "--ignore-submodules")
    edited = set(checkout.fields(*diff, "--diff-filter=M"))
    # A folder with nothing tracked in it is one entry.
    untracked = set(checkout.fields("ls-files", "-z", "--others", "--directory"))
    return [
        path
        for path in checkout.fields(*diff, old, new, "--")
        if path in edited
        or path in untracked
        or (any(f"{folder}/" in untracked for folder in Path(path).parents) and (checkout.top / path).is_file())
    ]
