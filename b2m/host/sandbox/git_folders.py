"""Keeping a clone's `.git` folders as b2m wrote them.

b2m's own git runs in the clone outside the sandbox, and would obey a config or a hook that was left there. So a command
inside sees each `.git` read-only, or works on a copy that is mounted in its place.
"""

import os
import shutil
import stat
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from b2m.host.git.repository import Repository
from b2m.host.sandbox.bwrap import Mount
from b2m.host.system.deleting import delete


def mounts(top: Path, root: Path, copies: Path | None) -> dict[Path, Mount]:
    """For the clone in `top`, whose project is in `root`. With `copies`, each `.git` is copied anew to that folder."""
    if copies:
        delete(copies)
    trees = list(_working_trees(top))
    # A mount cannot be renamed, so nothing can take the place of a folder that leads to a `.git` or to the project.
    ways = {folder for end in (*trees, root) if _is_real(end) for folder in (end, *end.parents)}
    found = {folder: Mount(folder, writable=True) for folder in ways if folder.is_relative_to(top)}
    for number, tree in enumerate(trees):
        if not _is_real(git := tree / ".git"):
            found[tree] = Mount(tree)
        elif copies and git.is_dir():
            found[git] = Mount(shutil.copytree(git, copies / str(number), symlinks=True), writable=True)
        else:
            found[git] = Mount(git)
    return found


def borrowed_objects(top: Path) -> set[Path]:
    """The stores of objects that git reads in a clone and its submodules."""
    pending = [tree / ".git/objects" for tree in _working_trees(top)]
    found: set[Path] = set()
    for store in pending:
        if (listing := store / "info/alternates").is_file():
            lenders = {(store / os.fsdecode(line)).resolve() for line in listing.read_bytes().splitlines()}
            pending += lenders - found
            found |= lenders
    return found


def take_back(top: Path, copies: Path, head: str) -> None:
    """Give the clone the two things that the keeping of an agent's work asks of it: its HEAD and its index."""
    (top / ".git/HEAD").write_text(f"{head}\n")
    if os.path.lexists(index := copies / "0/index") and stat.S_ISREG(index.lstat().st_mode):
        shutil.move(index, top / ".git/index")


def _working_trees(top: Path) -> Iterator[Path]:
    """`top`, then the folder of each submodule at any depth."""
    yield top
    if _is_real(git := top / ".git"):
        status = (git / "index" if (git / "index").exists() else git).stat()
        for path in _gitlinks(top, (status.st_ino, status.st_ctime_ns)):
            if _is_real(folder := top / path) and folder.is_dir():
                yield from _working_trees(folder)


@lru_cache(maxsize=256)
def _gitlinks(top: Path, _index_stamp: object) -> list[str]:
    entries = Repository(top, "", top / ".git", top / ".git").fields("ls-files", "-z", "--stage")
    return [entry.partition("\t")[2] for entry in entries if entry.startswith("160000")]


def _is_real(path: Path) -> bool:
    """Whether it exists, and no link leads to it. To mount a link would open up whatever it points at."""
    return os.path.exists(path) and path.resolve() == path
