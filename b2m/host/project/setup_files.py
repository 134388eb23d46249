"""What `setup` left in an agent's worktree without git ignoring it. It is no part of anyone's work."""

import os
from pathlib import Path

from b2m.host.git.repository import Repository
from b2m.kernel.records import globs

# A new folder with more files holds installed packages, and is noted whole. A smaller one may be meant for work.
_MOST_FILES = 100
LIST = "b2m-setup-files"


def note(repository: Repository) -> list[str]:
    """Note all that is untracked now as left by `setup`. Returns the paths from the top, a folder's with a slash."""
    untracked = ("ls-files", "-z", "--others", "--exclude-standard")
    files = sorted(repository.fields(*untracked))
    paths: list[str] = []
    for entry in repository.fields(*untracked, "--directory"):
        inside = globs.within(files, entry.rstrip("/"))
        paths += [entry] if len(inside) > _MOST_FILES else inside
    _list(repository).write_bytes(os.fsencode("\0".join(paths)))
    return paths


def among(repository: Repository, paths: list[str]) -> set[str]:
    """Those of a project's sorted `paths` that `setup` left."""
    noted = os.fsdecode(file.read_bytes()).split("\0") if (file := _list(repository)).exists() else []
    own = (entry.removeprefix(repository.prefix) for entry in noted if entry.startswith(repository.prefix))
    return {path for entry in own for path in globs.within(paths, entry.rstrip("/"))}


def _list(repository: Repository) -> Path:
    return repository.own_folder / LIST
