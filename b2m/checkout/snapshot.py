"""Telling what a check has done to a scratch checkout, also where git cannot: in modes, and in ignored files."""

import os
from collections.abc import Iterable
from contextlib import suppress

from b2m.core.holdout import BY_PRODUCTS
from b2m.system import stamps
from b2m.system.files import delete
from b2m.system.git import Repository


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

    def restore(self) -> bool:
        """Delete what has since been added, if that is all that has happened. Returns whether it was."""
        now = self._take()
        if not self._stamps.items() <= now.items():
            return False
        try:
            for path in sorted(now.keys() - self._stamps.keys()):
                delete(self._repository.top / path)
        except OSError:
            return False
        return True

    def overlook(self, paths: Iterable[str]) -> None:
        """b2m itself has just put these files back."""
        known = self._stamps.keys() & (os.path.normpath(self._repository.prefix + path) for path in paths)
        self._stamps |= zip(known, stamps.take(str(self._repository.top), known), strict=True)

    def _take(self) -> dict[str, int]:
        """A folder has its mode for a stamp, as its times say nothing that its entries do not."""
        top, folders, files, modes = str(self._repository.top), [""], list[str](), dict[str, int]()
        with stamps.ONE_AT_A_TIME:
            for folder in folders:
                # One that is locked then counts as deleted.
                with suppress(OSError), os.scandir(f"{top}/{folder}") as entries:
                    modes[folder] = os.stat(f"{top}/{folder}").st_mode
                    for each in entries:
                        if each.name in BY_PRODUCTS:
                            continue
                        if each.is_dir(follow_symlinks=False):
                            folders.append(f"{folder}{each.name}/")
                        else:
                            files.append(folder + each.name)
            return modes | dict(zip(files, stamps.take(top, files), strict=True))
