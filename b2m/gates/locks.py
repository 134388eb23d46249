"""The locks by which passes over the gates keep out of each other's way."""

import fcntl
import os
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal

from b2m.core.project import Project
from b2m.system import interrupts, progress

_POLL_SECONDS = 0.02


class ExclusiveLock:
    """One pass's hold on the lock in `folder`, by which an `exclusive` gate runs alone among all checkouts.

    Other gates share it. Whoever waits for it holds a second lock, the queue, so a stream of them cannot starve anyone.
    """

    def __init__(self, folder: Path) -> None:
        self._folder, self._held = folder, ExitStack()

    def take(self, alone: bool) -> None:
        """Let go of it, and wait for it anew."""
        self.close()
        queue = self._folder / "queue"
        with suppress(OSError):  # Where the repository is read-only, the folders that exist have to do.
            queue.mkdir(parents=True, exist_ok=True)
        with ExitStack() as waiting:
            _lock(queue, fcntl.LOCK_EX, waiting)
            _lock(self._folder, fcntl.LOCK_EX if alone else fcntl.LOCK_SH, self._held)

    def close(self) -> None:
        self._held.close()


class CheckoutLock:
    """One pass's hold on a project. It locks `contracts/`: writers lock the root, and wait for no gate."""

    def __init__(self, project: Project) -> None:
        self._root, self._layout, self._held = project.root, project.layout, ExitStack()
        self._holding: Literal["nothing", "one gate", "all"] = "nothing"

    def take(self, only: str | None = None) -> bool:
        """Keep other passes out, and return whether one had to be waited for.

        Passes that each need `only` one contract's gate go side by side, if the contracts differ. One that comes to
        need more lets go before it waits, so that no two wait for each other.
        """
        if self._holding == "all":
            return False
        folder, holder = self._root / self._layout.contracts, "another b2m in this checkout"
        if only and self._holding == "nothing":
            self._holding = "one gate"
            waited = _lock(self._root / self._layout.contract_path(only), fcntl.LOCK_EX, self._held, holder)
            return _lock(folder, fcntl.LOCK_SH, self._held, holder) or waited
        self.close()
        self._holding = "all"
        return _lock(folder, fcntl.LOCK_EX, self._held, holder)

    def close(self) -> None:
        self._held.close()


def _lock(path: Path, kind: int, stack: ExitStack, holder: str = "another checkout") -> bool:
    """Returns whether it waited. It polls, as a thread that blocks on a lock cannot be interrupted."""
    if not path.exists():
        return False
    descriptor = os.open(path, os.O_RDONLY)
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
