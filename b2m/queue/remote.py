"""Fetching and pushing branches, whatever git's settings would add to that."""

import os
from contextlib import AbstractContextManager

from b2m.checkout.sandbox import policy_for
from b2m.checkout.submodules import unpushed
from b2m.core.base import BRANCHES
from b2m.core.carried import known_secrets
from b2m.core.project import Project
from b2m.guard.unwanted import leaks
from b2m.queue import hooks
from b2m.system.errors import Refusal, listed
from b2m.system.files import write_lock
from b2m.system.git import GitFailed
from b2m.system.porcelain import Porcelain, is_ancestor

_FETCHED = "refs/b2m/fetched"
_NETWORK_SECONDS = 600
_WORKFLOWS = ".github/workflows/"


class Unreachable(GitFailed):
    """A fetch has failed, as it does while the network is down."""


class Remote:
    """One of a repository's remotes."""

    def __init__(self, project: Project, name: str) -> None:
        self._project, self._repository, self.name = project, project.require_repository(), name
        self._git = Porcelain(self._repository.top)
        self._no_mirror = f"remote.{name}.mirror=false"
        if name not in self._git.remote().split():
            raise Refusal(f'There is no remote "{name}".', "`git remote -v` lists them.")

    def tip(self, branch: str) -> str | None:
        """Fetch a branch, and return its commit."""
        return self._fetch(self.name, branch)

    def track(self, folder: str) -> None:
        """Make the remote branches in a folder here just what the remote has."""
        with self._fetching():
            self._get(self.name, f"+refs/heads/{folder}/*:refs/remotes/{self.name}/{folder}/*", "--prune", "--refmap=")

    def delete(self, branch: str, expected: str) -> None:
        """Delete a branch, unless it has left `expected`. That sends no code, so no hook is asked."""
        self._send(Porcelain(self._repository.top, self._no_mirror), branch, expected, "")

    def push(self, branch: str, expected: str | None, old: str, new: str) -> None:
        """Move a branch to `new`, which builds on `old`. Raises `GitFailed` unless the branch is at `expected`."""
        secrets, is_checked = known_secrets(self._repository), not branch.startswith(f"{BRANCHES}/")
        if found := leaks(self._repository, old, new, self.name, secrets, is_checked):
            raise Refusal(f"Nothing was pushed. {found[0]}", "Take it out of every commit, or push them yourself.")
        if not is_checked and (paths := self._repository.changed(old, new, _WORKFLOWS)):
            cause = f"Nothing was pushed. GitHub would run {listed(paths)} with your secrets, and it is unread."
            raise Refusal(cause, "Review it in this clone.")
        if paths := unpushed(self._repository, old, new):
            cause = f"No remote is known to have the commit that this pins in {listed(paths)}, so nothing landed."
            raise Refusal(cause, "Run `git push` in that submodule, or `git fetch` if it is pushed already.")
        if policy_for(self._project):
            update = f"{new} {new} refs/heads/{branch} {expected or '0' * len(new)}"
            hooks.ask_pre_push(self._project, self.name, self._git.remote("get-url", "--push", self.name), update)
            git = Porcelain(self._repository.top, self._no_mirror)
        else:
            git = Porcelain.with_hooks(self._repository.top, self._no_mirror)
        if self._lacks_lfs_hook(git, new):
            git.lfs("push", self.name, new, kill_after_timeout=_NETWORK_SECONDS)
        # The lease forces nothing, as `new` builds on what it expects. A plain push would undo a rewind.
        self._send(git, branch, expected, new)

    def _send(self, git: Porcelain, branch: str, expected: str | None, new: str) -> None:
        """Push to one branch, if it is at `expected`. An empty `new` deletes it."""
        ref = f"refs/heads/{branch}"
        options = (f"--force-with-lease={ref}:{expected or ''}", "--no-follow-tags", "--recurse-submodules=no")
        git.push("--quiet", *options, self.name, f"{new}:{ref}", kill_after_timeout=_NETWORK_SECONDS)

    def confirm(self, branch: str, commit: str) -> None:
        """Refuse unless the branch holds a commit that was just pushed. A server may put one elsewhere."""
        pushed_to = self._git.remote("get-url", "--push", self.name)
        source = self.name if pushed_to == self._git.remote("get-url", self.name) else pushed_to
        cause = f"{self.name} accepted {commit}, but"
        try:
            tip = self._fetch(source, branch)
        except GitFailed as failure:
            raise Unreachable(f"{cause} could not be asked if it kept that.", f"Land again.\n{failure}") from None
        if not tip or not is_ancestor(self._repository, commit, tip):
            raise Refusal(f'{cause} its "{branch}" does not hold it.', "See what the server's hooks do with a push.")

    def _fetch(self, source: str, branch: str) -> str | None:
        # A fetch also updates what `remote.NAME.fetch` maps the branch to, which in a mirror is the local branch.
        configured = (self._repository.ask("config", "--get-all", f"remote.{source}.fetch") or "").split()
        maps = [f"--refmap={each}" for each in configured if ":refs/remotes/" in each] or ["--refmap="]
        with self._fetching():
            try:
                self._get(source, f"+refs/heads/{branch}:{_FETCHED}", "--no-prune", *maps)
            except Unreachable as failure:
                if "couldn't find remote ref" in str(failure):
                    return None
                raise
            tip = self._repository.commit(_FETCHED)
            self._git.update_ref("-d", _FETCHED)
        return tip

    def _get(self, source: str, refspec: str, *options: str) -> None:
        plain = ("--quiet", "--no-tags", "--no-prune-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        try:
            self._git.fetch(*plain, *options, source, refspec, kill_after_timeout=_NETWORK_SECONDS)
        except GitFailed as failure:
            raise Unreachable(str(failure)) from None

    def _fetching(self) -> AbstractContextManager[None]:
        """Fetches take turns, as two that write the same ref would fail."""
        folder = self._repository.common_folder / "b2m-fetching"
        folder.mkdir(exist_ok=True)
        return write_lock(folder)

    def _lacks_lfs_hook(self, git: Porcelain, commit: str) -> bool:
        """Whether a commit uses Git LFS, and no hook is seen to upload its files. A hook manager often displaces it."""
        ask = self._repository.ask
        if not ask("config", "--get-regexp", r"^filter\.lfs\."):
            return False
        hook = self._repository.top / git.rev_parse("--git-path", "hooks/pre-push")
        if os.access(hook, os.X_OK) and b"git lfs pre-push" in hook.read_bytes():
            return False
        return bool(ask("grep", "-l", "filter=lfs", commit, "--", ":(glob)**/.gitattributes"))


class KeptBranches:
    """The branches of attempts on a remote, where any clone can read them."""

    def __init__(self, project: Project, name: str) -> None:
        self._repository, self.remote = project.require_repository(), Remote(project, name)

    def fetch(self) -> None:
        self.remote.track(BRANCHES)

    def tip(self, branch: str) -> str | None:
        """Where a branch was at the last fetch."""
        return self._repository.commit(f"refs/remotes/{self.remote.name}/{branch}")

    def push(self, branch: str, base: str, commit: str) -> None:
        self.remote.push(branch, self.tip(branch), base, commit)
        self.fetch()

    def delete(self, branch: str) -> None:
        if commit := self.tip(branch):
            self.remote.delete(branch, commit)
            self.fetch()
