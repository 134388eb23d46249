"""The records of an earlier attempt, made fit for the one that goes on from its work."""

import os

from b2m.host.checkouts.workspace import Workspace
from b2m.kernel.records import codec
from b2m.kernel.records.paths import kind_at
from b2m.kernel.runs.jobs import Job


def refresh_records(space: Workspace, job: Job) -> None:
    """A question goes, with the records that it overruled, so that it is not asked again.

    A submission stops listing the files that newer work has removed, as it would be refused for them.
    """
    own, project = new_records(space, job, space.tree()), space.project()
    if any(kind_at(path) == "question" for path in own):
        for path in own:
            (project.root / path).unlink()
        return
    for path in project.records.submissions.keys() & own:
        files = project.records.submissions[path].files
        if len(present := [file for file in files if os.path.lexists(project.root / file)]) < len(files):
            project.write({path: codec.encode(project.records.fields(path) | {"files": present})})


def new_records(space: Workspace, job: Job, tree: str) -> list[str]:
    """The paths of the records that a tree adds to the contract's folder."""
    repository = space.project().require_repository()
    folder = f":(literal){repository.prefix}impl/{job.contract}"
    added = repository.fields("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", job.base, tree, "--", folder)
    return list(filter(kind_at, (path.removeprefix(repository.prefix) for path in added)))
