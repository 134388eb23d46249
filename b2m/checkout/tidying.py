"""Deleting what a check has built in a scratch checkout, so that no later gate can pass on it."""

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from msgspec import Struct

from b2m.core.project import Project
from b2m.system.files import delete
from b2m.system.stamps import ONE_AT_A_TIME, UNSETTLED, before_reading


class _Folder(Struct, frozen=True):
    """Its `entries` are joined by slashes, to save memory."""

    mode: int
    entries: str


@contextmanager
def tidy(project: Project) -> Iterator[None]:
    """Afterwards, delete whatever the block has added to a folder that git tracks, and unlock that folder.

    A link in the place of a file, or the like, counts as added. What it adds to any other folder stays.
    """
    repository = project.require_repository()
    paths = (f"{repository.top}/{inside}".removesuffix("/") for inside in sorted(repository.tracked().folders))
    with ONE_AT_A_TIME:
        before = {path: folder for path in paths if (folder := _look_at(path))}
    try:
        yield
    finally:
        for path, old in before.items():
            # Nothing is deleted through a link.
            if _look_at(path) != old and os.path.isdir(path) and os.path.realpath(path) == path:
                os.chmod(path, stat.S_IMODE(old.mode) | stat.S_IRWXU)
                for entry in set(_entries(path)).difference(old.entries.split("/")):
                    delete(f"{path}/{entry[1:]}")


def _look_at(path: str) -> _Folder | None:
    """None if it is gone or locked. A folder's stamp changes with its entries, so few are read twice."""
    stamp = before_reading(path)
    try:
        return _read(path) if stamp == UNSETTLED else _read_once(path, stamp)
    except OSError:
        return None


@lru_cache(maxsize=20_000)
def _read_once(path: str, _stamp: int) -> _Folder:
    return _read(path)


def _read(path: str) -> _Folder:
    return _Folder(os.lstat(path).st_mode, "/".join(_entries(path)))


def _entries(path: str) -> list[str]:
    """Each name, after a letter for its kind."""
    with os.scandir(path) as found:
        return [("l" if each.is_symlink() else "d" if each.is_dir() else "f") + each.name for each in found]
