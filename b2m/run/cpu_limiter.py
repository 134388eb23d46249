"""Letting only a few attempts at a time do b2m's own work, such as a checkout or a commit.

If dozens did that at once, each would finish late, and the merge queue would get as little of the machine as any one of
them. In turns, the first agents start while the others' clones are still being made, and the queue keeps up.
"""

import os
import threading
import time

from b2m.system import interrupts

# Whoever takes longer is likely to be waiting for `setup`, a gate or a lock, and must not keep the others waiting too.
LONGEST_SECONDS = 1.0


class CpuLimiter:
    """It gives one more turn than there are cores. A turn guards nothing, so a thread may outlast its own."""

    def __init__(self) -> None:
        self.count = (os.cpu_count() or 1) + 1
        self._next, self._change = threading.Lock(), threading.Condition()
        self._newcomer = threading.Lock()
        self._until: dict[int, float] = {}  # When each thread loses its turn.

    def take_first(self) -> None:
        """Only one new attempt waits beside those that have begun, so that they free their clones for it."""
        with self._newcomer:
            self.take()

    def take(self) -> None:
        """Wait for a turn. All but the next thread wait on a lock, so that the end of a turn wakes only one."""
        self.leave()
        with self._next, self._change:
            while (wait := self._seconds_until_free()) > 0:
                interrupts.check()
                self._change.wait(wait)
            self._until[threading.get_ident()] = time.monotonic() + LONGEST_SECONDS

    def leave(self) -> None:
        with self._change:
            self._until.pop(threading.get_ident(), None)
            self._change.notify()

    def _seconds_until_free(self) -> float:
        ends = sorted(self._until.values())
        return ends[-self.count] - time.monotonic() if len(ends) >= self.count else 0
