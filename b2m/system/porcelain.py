"""Git's history, refs, objects and merges, through GitPython. It is slow to import, so hot paths do without it.

Only GitPython's command layer is used. Its `Repo` reads refs and objects by itself, and fails on SHA-256 repositories.
"""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from git import Git, GitCommandError

from b2m.system.files import write_lock
from b2m.system.git import LOCATING_VARIABLES, OWN_VARIABLES, SETTINGS, GitFailed, Repository


class Porcelain(Git):
    """Git's commands as methods: `Porcelain(folder).merge("--no-ff", commit)`. One that fails raises `GitFailed`."""

    def __init__(self, folder: Path, *settings: str) -> None:
        super().__init__(folder)
        self.update_environment(**OWN_VARIABLES)
        # If the folder is gone, GitPython runs the command in this process's own, which is a person's checkout.
        self.set_persistent_git_options(C=str(folder.absolute()), c=[*SETTINGS, *settings])

    @classmethod
    def with_hooks(cls, folder: Path, *settings: str) -> Self:
        """Git that runs the repository's hooks. They would inherit b2m's usual settings, so it has none of those."""
        git = cls(folder)
        git.set_persistent_git_options(C=str(folder.absolute()), c=list(settings))
        return git

    def store_objects_in(self, folder: Path) -> None:
        """Read and write objects there, and not in the repository's own store."""
        self.update_environment(GIT_OBJECT_DIRECTORY=str(folder))

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        # GitPython can add to the environment but not take from it.
        inherited = LOCATING_VARIABLES.intersection(os.environ).difference(self.environment())
        unset = ["env", *(word for name in sorted(inherited) for word in ("-u", name))] if inherited else []
        try:
            # In a session of its own, git finishes even if b2m's is killed. Only the network may need the terminal.
            apart = "fetch" not in command and "push" not in command
            return super().execute([*unset, *command], start_new_session=apart, **options)
        except GitCommandError as error:
            # GitPython gives each stream as "stderr: 'TEXT'". A hook says what is wrong on either.
            streams = (text.partition("'")[2].removesuffix("'") for text in (error.stdout, error.stderr))
            said = "\n".join(filter(None, streams))
            raise GitFailed(f"git failed in {self.working_dir}: {said}") from None


def is_ancestor(repository: Repository, older: str, newer: str) -> bool:
    return repository.ask("merge-base", "--is-ancestor", older, newer) is not None


def worktrees(repository: Repository) -> dict[Path, str | None]:
    """Every worktree of the repository, with the ref of the branch that it has checked out."""
    # Listing fails while another process is halfway through adding one.
    with write_lock(repository.common_folder):
        listing = os.fsdecode(Porcelain(repository.top).worktree("list", "--porcelain", "-z", stdout_as_string=False))
    entries = [dict(line.partition(" ")[::2] for line in entry.split("\0")) for entry in listing.split("\0\0") if entry]
    return {Path(entry["worktree"]).resolve(): entry.get("branch") for entry in entries}
