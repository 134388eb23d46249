"""Telling what a check has done to a scratch checkout, also where git cannot: in modes, and in ignored files."""

import os
from collections.abc import Iterable
from contextlib import suppress

from b2m.system import stamps
from b2m.system.git import Repository

# Git and Python write there as a matter of course.
_UNWATCHED = frozenset({".git", "__pycache__"})


class Snapshot:
    """The stamps of all of a checkout's files at one moment. Paths are from the project."""

    def __init__(self, repository: Repository) -> None:
        self._repository = repository
        self._stamps = self._take()

    def touched(self) -> set[str]:
        """What has since been added, deleted or written to, even with the bytes that it had."""
        now = self._take()
        differing = () if now == self._stamps else now.items() ^ self._stamps.items()
        return {self._repository.from_project(path) for path, _ in differing}

    def overlook(self, paths: Iterable[str]) -> None:
        """b2m itself has just put these files back."""
        known = self._stamps.keys() & (os.path.normpath(self._repository.prefix + path) for path in paths)
        self._stamps |= zip(known, stamps.take(str(self._repository.top), known), strict=True)

    def _take(self) -> dict[str, int]:
        """A folder's times say nothing that its entries do not."""
        top, folders, files = str(self._repository.top), [""], list[str]()
        with stamps.ONE_AT_A_TIME:
            for folder in folders:
                # The files of one that is locked or gone then count as deleted.
                with suppress(OSError), os.scandir(f"{top}/{folder}") as entries:
                    for each in entries:
                        if each.name in _UNWATCHED:
                            continue
                        if each.is_dir(follow_symlinks=False):
                            folders.append(f"{folder}{each.name}/")
                        else:
                            files.append(folder + each.name)
            return dict.fromkeys(folders, 0) | dict(zip(files, stamps.take(top, files), strict=True))
