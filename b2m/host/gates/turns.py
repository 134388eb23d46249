"""The lock by which an `exclusive` gate runs alone among all the clones and worktrees of a repository.

Other gates share it. Whoever waits for it holds a second lock, the queue, so a stream of them cannot starve anyone.
"""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from b2m.host.system import interrupts, progress

_POLL_SECONDS = 0.02


class Turns:
    """One pass's hold on the lock in `folder`."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._held = folder, ExitStack()

    def take(self, alone: bool) -> None:
        """Give up the last turn, and wait for the next."""
        self.close()
        queue = self._folder / "queue"
        with suppress(OSError):  # Where the repository is read-only, the folders that exist have to do.
            queue.mkdir(parents=True, exist_ok=True)
        with ExitStack() as waiting:
            _lock(queue, fcntl.LOCK_EX, waiting)
            _lock(self._folder, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, self._held)

    def close(self) -> None:
        self._held.close()


def _lock(folder: Path, kind: int, stack: ExitStack) -> None:
    """It polls, as a thread that blocks on a lock cannot be interrupted."""
    if not folder.is_dir():
        return
    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    if not _try(descriptor, kind):
        progress.tell(["waiting for the gates of another checkout"])
        while not _try(descriptor, kind):
            interrupts.check()
            time.sleep(_POLL_SECONDS)


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
