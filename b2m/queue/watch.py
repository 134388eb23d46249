"""Putting through the guard what reaches a run's branch without landing.

An agent outside the sandbox can find the repository by its path.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from b2m.checkout.landings import landing_folder, other_moves
from b2m.checkout.scratch import scratch_checkout
from b2m.core.project import Project
from b2m.guard.change import Change
from b2m.guard.decide import FROZEN, decide
from b2m.queue.branch import Branch
from b2m.system.errors import Refusal, command, listed
from b2m.system.stamps import digest_of


class Unguarded(Refusal):
    """The branch has gained commits that would not have landed."""


class Watch:
    """Follows a branch from the last commit that is trusted. Any thread may `check`.

    That commit is kept in a file while agents run, and for as long as the branch is past it. So neither a kill nor
    another run makes a finding go away.
    """

    def __init__(self, project: Project, branch: Branch) -> None:
        self._project, self._branch, self._repository = project, branch, project.require_repository()
        self._lock, self._is_on = threading.Lock(), False
        self._file = landing_folder(self._repository) / digest_of((self._repository.prefix, branch.name))
        self._trusted = self._repository.commit(self._file.read_text()) if self._file.exists() else None

    @contextmanager
    def during_run(self, agents_can_reach: bool) -> Iterator[None]:
        """Refuses at once if an earlier run has left a finding that still stands."""
        self.check()
        self._is_on = agents_can_reach
        self._trust(self._trusted or self._branch.tip())
        try:
            yield
        finally:
            if self._trusted and not other_moves(self._repository, self._trusted, self._branch.tip()):
                self.forget()

    def check(self) -> None:
        """Raise `Unguarded` if the guard has a finding in what the branch has gained."""
        with self._lock:
            if self._trusted and (tip := self._branch.tip()) != self._trusted:
                for old, new in other_moves(self._repository, self._trusted, tip):
                    if errors := self._findings(old, new):
                        raise self._refusal(old, new, errors)
                self._trust(tip)

    def forget(self) -> None:
        """Take the branch as it is."""
        self._trusted = None
        self._file.unlink(missing_ok=True)

    def _trust(self, commit: str) -> None:
        if self._is_on:
            self._trusted = commit
            draft = self._file.with_suffix(f".{os.getpid()}")
            draft.write_text(commit)
            draft.replace(self._file)
        else:
            self.forget()

    def _findings(self, old: str, new: str) -> list[str]:
        with scratch_checkout(self._project) as scratch:
            return decide(Change(scratch.at(new), old), rules=FROZEN).errors()

    def _refusal(self, old: str, new: str, errors: list[str]) -> Unguarded:
        name, plain = self._branch.name, ("--no-commit-header", "--encoding=UTF-8", "--format=%h (%s)")
        commits = self._repository.run("rev-list", *plain, new, f"^{old}", "--").decode(errors="replace").splitlines()
        accept = command("land", new[:12], *(() if self._branch.is_main else ("--onto", name)), "--allow-amendments")
        return Unguarded(
            f'"{name}" has gained commits that did not land, and that the guard refuses: {listed(commits)}.',
            f"No run goes on from them. Undo them, or a person can accept them with {accept}.",
            details=errors,
        )
