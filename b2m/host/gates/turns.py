"""The locks by which gates take turns. Each is on a folder, so none leaves a file behind."""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path

from b2m.host.system import interrupts, progress

_POLL_SECONDS = 0.02


class Turns:
    """One pass's hold on the lock in `folder`, by which an `exclusive` gate runs alone among all checkouts.

    Other gates share it. Whoever waits for it holds a second lock, the queue, so a stream of them cannot starve anyone.
    """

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


def hold_checkout(root: Path, stack: ExitStack) -> bool:
    """Keep other passes out of the project in `root` until `stack` closes. Returns whether one had to be waited for.

    Writers lock `root` itself, and need not wait for a gate.
    """
    return _lock(root / "contracts", fcntl.LOCK_EX, stack, "another b2m in this checkout")


def _lock(folder: Path, kind: int, stack: ExitStack, holder: str = "another checkout") -> bool:
    """Returns whether it waited. It polls, as a thread that blocks on a lock cannot be interrupted."""
    if not folder.is_dir():
        return False
    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    if _try(descriptor, kind):
        return False
    progress.tell([f"waiting for the gates of {holder}"])
    while not _try(descriptor, kind):
        interrupts.check()
        time.sleep(_POLL_SECONDS)
    return True


def _try(descriptor: int, kind: int) -> bool:
    try:
        fcntl.flock(descriptor, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
