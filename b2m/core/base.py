"""A change's base, and what has changed since."""

import os
import posixpath
from collections.abc import Callable

from msgspec import Struct, structs

from b2m.core.project import Project
from b2m.system.errors import Refusal
from b2m.system.git import GITLINK, Repository

# `b2m run` tells an agent's commands where its work began, which with --onto is not on the main branch.
BASE = "B2M_BASE"


# The branches that keep agents' work have names under this one.
BRANCHES = "attempts"


class FileChange(Struct, frozen=True):
    """One file that differs from the base.

    `blob` names the file at the base, and is None if it had none. `exists` says whether there is one now.

    `submodule` is the one that holds the blob, from the repository's top. `opaque` marks a whole submodule whose files
    could not be compared.
    """

    blob: str | None
    exists: bool
    submodule: str = ""
    opaque: bool = False


class NoBase(Refusal):
    """There is no commit to compare the change with."""


def find_base(repository: Repository, ref: str | None, configured_main: str | None) -> str:
    """The merge base of HEAD and `ref`, or of HEAD and the main branch, local or origin's, whichever is later."""
    if ref is None and (given := os.environ.get(BASE)) and repository.commit(given):
        ref = given
    if ref is None:
        ref = main_branch(repository, configured_main)
        ends, remedy = tips(repository, ref), 'Fetch it, or name the main branch in b2m.toml: main = "NAME".'
    else:
        ends, remedy = list(filter(None, [repository.commit(ref)])), "Fetch it, or name another ref."
    head = repository.commit("HEAD")
    bases = {base for tip in ends if head and (base := repository.ask("merge-base", head, tip))}
    if len(bases) > 1:
        return repository.run("rev-list", "--date-order", "--max-count=1", *bases, "--").decode().strip()
    if bases:
        return bases.pop()
    cause = f'"{ref}" shares no history with HEAD' if ends else f'there is no ref "{ref}"'
    if head is None:
        cause, remedy = f'"{ref}" and HEAD have no commit yet', "Make the first commit."
    elif repository.text("rev-parse", "--is-shallow-repository") == "true":
        remedy = "This clone is shallow: run `git fetch --unshallow`, or set `fetch-depth: 0` in the workflow."
    raise NoBase(f"Cannot find the base: {cause}.", remedy)


def local_base(project: Project) -> str | None:
    """The commit that the work in the project's folder started from, or None if it has no base."""
    try:
        return find_base(project.repository, None, project.records.settings.main) if project.repository else None
    except NoBase:
        return None


def main_branch(repository: Repository, configured: str | None) -> str:
    if configured:
        return configured
    if default := repository.ask("symbolic-ref", "--quiet", "refs/remotes/origin/HEAD"):
        return default.removeprefix("refs/remotes/origin/")
    return "master" if not tips(repository, "main") and tips(repository, "master") else "main"


def tips(repository: Repository, branch: str) -> list[str]:
    """Where a branch is, here and on origin."""
    refs = (f"refs/heads/{branch}", f"refs/remotes/origin/{branch}")
    return [tip for ref in refs if (tip := repository.commit(ref))]


def is_null(ref: str | None) -> bool:
    """GitHub names the commit before a branch's first push with zeros."""
    return ref in ("0" * 40, "0" * 64)


def changes_since(
    repository: Repository, base: str, meanwhile: Callable[[], object] = lambda: None
) -> dict[str, FileChange]:
    """Every file of the working tree that differs from `base`, by its path from the project: `../x` outside it."""
    return _from_project(repository, _changes(repository, base, meanwhile))


def local_changes(project: Project) -> dict[str, FileChange] | None:
    """What changed in the project since its base, or None if it has no base."""
    if (repository := project.repository) is None:
        return None
    if (base := local_base(project)) is None:
        return None if repository.commit("HEAD") else {path: FileChange(None, True) for path in project.files}
    changes = changes_since(repository, base)
    return {path: change for path, change in changes.items() if not path.startswith("../")}


def is_new(project: Project, path: str) -> bool:
    """Whether a file was added since the project's base."""
    change = (local_changes(project) or {}).get(path)
    return change is not None and change.blob is None


def changes_listed_by(repository: Repository, command: str, *arguments: str) -> dict[str, FileChange]:
    """The changes that one of git's raw diffs gives, by their paths from the project. No file is looked at."""
    fields = repository.fields(command, "-z", "--no-renames", "--ignore-submodules=none", *arguments, "--")
    return _from_project(repository, dict(zip(fields[1::2], map(_change, fields[::2]), strict=True)))


def _from_project(repository: Repository, changes: dict[str, FileChange]) -> dict[str, FileChange]:
    if repository.prefix:
        changes = {repository.from_project(path): change for path, change in changes.items()}
    return dict(sorted(changes.items()))


def _change(header: str) -> FileChange:
    old_mode, new_mode, old, _, status = header[1:].split()
    return FileChange(None if status == "A" else old, status != "D", opaque=GITLINK in (old_mode, new_mode))


def _changes(
    repository: Repository, base: str, meanwhile: Callable[[], object] = lambda: None
) -> dict[str, FileChange]:
    plain = ("--no-renames", "--no-relative", "--no-abbrev", "--no-ext-diff", "--ignore-submodules=none")
    listing = repository.start("ls-files", "-z", "-v", "--cached", "--others", "--exclude-standard")
    comparison = repository.start("-c", "diff.autoRefreshIndex=true", "diff", "--raw", "-z", *plain, base, "--")
    meanwhile()
    entries, diff = listing.fields(), comparison.fields()
    changes = {}
    for header, path in zip(diff[::2], diff[1::2], strict=True):
        old_mode, new_mode, old, _, _ = header[1:].split()
        if GITLINK not in (old_mode, new_mode):
            changes[path] = _change(header)
        else:
            changes |= _submodule_changes(repository, path, old if old_mode == GITLINK else None)
    for entry in [entry for entry in entries if entry[0] != "H"]:
        tag, path = entry[0], entry[2:].rstrip("/")
        if tag == "?" and path not in changes:
            changes[path] = FileChange(None, True)
        # `git diff` looks past files that were taken out of the index, or marked assume-unchanged or skip-worktree.
        elif (repository.top / path).is_file() and (old_blob := repository.object_at(base, path)):
            changes.pop(path, None)
            if old_blob != repository.text("hash-object", "--", path):
                changes[path] = FileChange(old_blob, True)
        # A file that is gone under skip-worktree is only outside a sparse checkout.
        elif tag == "h" and not os.path.lexists(repository.top / path):
            changes[path] = FileChange(repository.object_at(base, path), False)
    return changes


def _submodule_changes(repository: Repository, path: str, commit: str | None) -> dict[str, FileChange]:
    """The files that changed inside a submodule or, where that cannot be known, the submodule as one file."""
    folder = repository.top / path
    inner = Repository.find(folder) if commit and os.path.lexists(folder / ".git") else None
    if inner and commit and inner.commit(commit):
        return {
            f"{path}/{name}": structs.replace(change, submodule=posixpath.join(path, change.submodule))
            for name, change in _changes(inner, commit).items()
        }
    # As one file, it counts as changed for every gate that reaches into it.
    return {path: FileChange(commit, folder.exists(), opaque=True)}
