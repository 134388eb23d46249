"""`b2m misalign`: find where git's history disagrees with the map."""

from msgspec import structs

from b2m.host.git import log as changes
from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.reading.misalign import Misalignment, misalignment

_SHALLOW = "This clone is shallow, so older commits are missing. `git fetch --unshallow` gets them."


def misalign(dir: Where = None, *, since: str | None = None) -> Misalignment:
    """Files that changed together, after `since` if given, although neither's contract imports the other's."""
    project = Project.open(dir)
    repository = project.require_repository()
    start = None
    if since is not None and not (start := repository.commit(since)):
        raise Refusal(f'--since "{since}" names no commit.', "`git log --oneline` lists them.")
    head = repository.commit("HEAD")
    commits = changes.commits(project.root, f"{start}..{head}" if start else head) if head else []
    earlier = changes.commits(project.root, "--diff-filter=R", start) if start else []
    found = misalignment(project.map, set(project.files), commits, earlier)
    is_shallow = repository.ask("rev-parse", "--is-shallow-repository") == "true"
    return structs.replace(found, warnings=[_SHALLOW] if is_shallow else [], errors=project.errors())
