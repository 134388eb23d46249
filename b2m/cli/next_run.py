"""The `b2m run` that a hint suggests, and the one that is going."""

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


def live_elsewhere(project: Project) -> str | None:
    """The branch of a run that is going, if none is going on the branch that is checked out."""
    from b2m.run.journal import is_live, runs_of

    if not (repository := project.repository):
        return None
    branches = [start.branch for folder, start in runs_of(repository).items() if is_live(folder)]
    return branches[-1] if branches and repository.branch() not in branches else None
