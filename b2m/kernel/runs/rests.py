"""How long a run waits after a fault before it tries the same thing again, and when it gives up."""

from collections import Counter

MOST_FAULTS = 5
# It stands for the run's branch, where a contract's name is expected.
BRANCH = None


class Rests:
    """The faults of each contract, and of the branch. The rest after each doubles from one second."""

    def __init__(self) -> None:
        self._faults: Counter[str | None] = Counter()
        self._until: dict[str | None, float] = {}

    def fault(self, name: str | None, now: float) -> bool:
        """Count a fault, and put off the next try. Returns whether there is to be one."""
        self._faults[name] += 1
        if self.is_given_up(name):
            return False
        self._until[name] = now + 2 ** (self._faults[name] - 1)
        return True

    def worked(self, name: str | None) -> None:
        del self._faults[name]

    def until(self, name: str | None) -> float:
        """When it may be tried again, which may be long ago."""
        return self._until.get(name, 0)

    def is_given_up(self, name: str | None) -> bool:
        return self._faults[name] >= MOST_FAULTS
