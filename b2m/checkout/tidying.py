"""Deleting what a check has built in a scratch checkout, so that no later gate can pass on it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

from b2m.core.project import Project
from b2m.system.files import delete
from b2m.system.stamps import ONE_AT_A_TIME, UNSETTLED, before_reading


@contextmanager
def tidy(project: Project) -> Iterator[None]:
    """Afterwards, delete whatever the block has added to a folder that git tracks.

    What it adds to any other folder, such as one that `setup` has made, stays.
    """
    repository = project.require_repository()
    folders = (f"{repository.top}/{inside}".removesuffix("/") for inside in repository.tracked().folders)
    with ONE_AT_A_TIME:
        before = {folder: names for folder in folders if (names := _names_in(folder)) is not None}
    try:
        yield
    finally:
        for folder, old in before.items():
            # The block may have put a link in the place of a folder. Nothing is deleted through one.
            if (new := _names_in(folder)) and new != old and os.path.realpath(folder) == folder:
                for name in set(new.split("/")).difference(old.split("/")):
                    delete(f"{folder}/{name}")


def _names_in(folder: str) -> str | None:
    """Its entries, joined by slashes to save memory. A folder's stamp changes with them, so few are read twice."""
    stamp = before_reading(folder)
    try:
        return _read(folder) if stamp == UNSETTLED else _read_once(folder, stamp)
    except OSError:  # It is gone or locked, so no gate finds anything there.
        return None


def _read(folder: str) -> str:
    return "/".join(os.listdir(folder))


@lru_cache(maxsize=20_000)
def _read_once(folder: str, _stamp: int) -> str:
    return _read(folder)
