"""How long a run waits after a fault before it tries the same thing again, and when it gives up."""

from collections import Counter

MOST_FAULTS = 5
LONGEST_OFFLINE_REST = 60
# It stands for the run's branch, where a contract's name is expected.
BRANCH = None


class Rests:
    """The faults of each contract, and of the branch. The rest after each doubles from one second."""

    def __init__(self) -> None:
        self._faults: Counter[str | None] = Counter()
        self._until: dict[str | None, float] = {}
        self._offline_since: float | None = None

    def fault(self, name: str | None, now: float) -> bool:
        """Count a fault, and put off the next try. Returns whether there is to be one."""
        self._faults[name] += 1
        if self.is_given_up(name):
            return False
        self._until[name] = now + 2 ** (self._faults[name] - 1)
        return True

    def offline(self, now: float, patience: float) -> bool:
        """The branch's remote is out of reach, which may last. Returns whether there is to be another try."""
        self._offline_since = self._offline_since or now
        if (waited := now - self._offline_since) >= patience:
            self._faults[BRANCH] = MOST_FAULTS
        self._until[BRANCH] = now + min(max(waited, 1), LONGEST_OFFLINE_REST)
        return not self.is_given_up(BRANCH)

    def worked(self, name: str | None) -> None:
        del self._faults[name]
        if name is BRANCH:
            self._offline_since = None

    def until(self, name: str | None) -> float:
        """When it may be tried again, which may be long ago."""
        return self._until.get(name, 0)

    def is_given_up(self, name: str | None) -> bool:
        return self._faults[name] >= MOST_FAULTS
