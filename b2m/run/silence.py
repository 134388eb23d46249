"""Telling a call that hangs from one that works."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path


class Silence:
    """It `is_too_long` once a call has neither printed nor changed anything in `folder` for so many `seconds`."""

    def __init__(self, seconds: float, folder: Path) -> None:
        self.seconds, self._folder = seconds, folder
        self._since = time.monotonic()
        self.is_too_long = False

    def end(self) -> None:
        self._since = time.monotonic()

    def check(self) -> bool:
        """The files are looked at only when nothing else speaks for the call, so this can be asked often."""
        now = time.monotonic()
        if now - self._since >= self.seconds:
            age = time.time() - max(_change_times(self._folder), default=0)
            self._since, self.is_too_long = now - max(age, 0), age >= self.seconds
        return self.is_too_long


def _change_times(top: Path) -> Iterator[float]:
    """Those of ignored files too, as a long build may write nothing else. A folder's tells of a deletion in it."""
    for folder, _, files in os.walk(top):
        for name in (os.curdir, *files):
            with suppress(OSError):  # It has just been deleted, or is out of reach.
                yield os.lstat(os.path.join(folder, name)).st_ctime
