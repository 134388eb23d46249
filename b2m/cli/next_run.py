"""The `b2m run` that a hint suggests."""

from b2m.core.project import Project, Where
from b2m.system.git import RUNS


def next_run(where: Where, draft: bool) -> str:
    """The command that goes on from the project's newest run."""
    if (repository := Project.open(where).repository) and (repository.common_folder / RUNS).is_dir():
        from b2m.run.agenda import run_again
        from b2m.run.journal import runs_of

        if runs := list(runs_of(repository).values()):
            return run_again(runs[-1], draft=draft)
    return "b2m run --draft" if draft else "b2m run"
