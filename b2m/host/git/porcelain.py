"""Git for worktrees, merges, refs and history, through GitPython. It is slow to import, so hot paths use `git.py`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from git import Git, GitCommandError

from b2m.host.git.repository import LOCATING_VARIABLES, OWN_VARIABLES, GitFailed

# The user's hooks and habits are for the user's own commands, and a scratch checkout must be whole.
_SETTINGS = (
    "core.hooksPath=/dev/null",
    "core.sparseCheckout=false",
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
)


class Porcelain(Git):
    """`Porcelain(folder).merge("--no-ff", commit)` runs that git command there, and raises `GitFailed`."""

    def __init__(self, folder: Path, *settings: str) -> None:
        super().__init__(folder)
        self.update_environment(**OWN_VARIABLES)
        # If the folder is gone, GitPython runs the command in this process's own, which is a person's checkout.
        self.set_persistent_git_options(C=str(folder.absolute()), c=[*_SETTINGS, *settings])

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        # GitPython can add to the environment but not take from it.
        unset = [word for name in sorted(LOCATING_VARIABLES) for word in ("-u", name)]
        try:
            # In a session of its own, git finishes even if b2m's is killed. Only the network may need the terminal.
            apart = "fetch" not in command and "push" not in command
            return super().execute(["env", *unset, *command], start_new_session=apart, **options)
        except GitCommandError as error:
            said = f"{error.stderr}{error.stdout}".strip().removeprefix("stderr: '").removesuffix("'")
            raise GitFailed(f"git failed in {self.working_dir}: {said}") from None
