"""The only code that says Done.

A contract is Done when a submission in play has all its imports Done, and the contract's gate passed. `Cascade`
finds the least fixpoint of that rule. It names the gates that are due and is told how each ended; it neither knows
nor cares how they are run, or in which order. A chore is not due until its criteria have been ruled on.
"""

from collections import deque
from collections.abc import Callable, Container, Iterator
from typing import Literal

from msgspec import Struct

from b2m.core.map import Map

Status = Literal["done", "open", "deprecated"]
Verdict = Literal["RETIRED", "ABANDONED", "SKETCH_ACCEPTED", "GATE_FAILED", "PENDING", "ACCEPTED", "DUPLICATE"]


class Standing(Struct, frozen=True):
    """Where a map stands: a status for each contract, a verdict for each attempt, and whose gates failed."""

    status: dict[str, Status]
    verdicts: dict[str, Verdict]
    failed: set[str]

    def having(self, wanted: Status) -> list[str]:
        return [name for name, status in self.status.items() if status == wanted]

    def done(self) -> set[str]:
        return set(self.having("done"))


class Cascade:
    def __init__(self, map_: Map, scope: Container[str] | None = None) -> None:
        """`scope`, if given, must hold all that its members import."""
        self._map = map_
        self._names = [name for name in map_.contracts if scope is None or name in scope]
        self._done: set[str] = set()
        self._failed: set[str] = set()
        self._called: set[str] = set()
        self._due: deque[str] = deque()
        # A submission waits on one import at a time: its contract, and the imports that it has yet to check.
        self._waiting: dict[str, list[tuple[str, Iterator[str]]]] = {}
        for name in self._names:
            for attempt in () if name in map_.unruled else map_.in_play.get(name, ()):
                self._advance(name, iter(attempt.imports))

    def due(self) -> Iterator[str]:
        """The gates that can run now. Each is named once."""
        while self._due:
            yield self._due.popleft()

    def settle(self, name: str, passed: bool) -> None:
        assert name in self._called, f"the gate of {name} was not due"
        if not passed:
            self._failed.add(name)
            return
        self._done.add(name)
        for parent, imports in self._waiting.pop(name, ()):
            self._advance(parent, imports)

    def _advance(self, name: str, imports: Iterator[str]) -> None:
        for needed in imports:
            if needed not in self._done:
                self._waiting.setdefault(needed, []).append((name, imports))
                return
        if name not in self._called:
            self._called.add(name)
            self._due.append(name)

    def standing(self) -> Standing:
        """A gate that is due and not settled has neither passed nor failed: its submissions are PENDING."""
        status: dict[str, Status] = {}
        verdicts: dict[str, Verdict] = {}
        for name in self._names:
            deprecated, credited = name in self._map.deprecations, False
            for attempt in self._map.attempts.get(name, ()):
                if deprecated:
                    verdicts[attempt.key] = "RETIRED"
                elif attempt.dead_end:
                    verdicts[attempt.key] = "ABANDONED"
                elif not self._done.issuperset(attempt.imports):
                    verdicts[attempt.key] = "SKETCH_ACCEPTED"
                elif name not in self._done:
                    verdicts[attempt.key] = "GATE_FAILED" if name in self._failed else "PENDING"
                else:
                    verdicts[attempt.key] = "DUPLICATE" if credited else "ACCEPTED"
                    credited = True
            status[name] = "deprecated" if deprecated else "done" if credited else "open"
        return Standing(status, verdicts, self._failed)


def derive(map_: Map, passes: Callable[[str], bool | None], scope: Container[str] | None = None) -> Standing:
    """The standing, from outcomes that are already known. `passes` gives None for a gate that has none yet."""
    cascade = Cascade(map_, scope)
    for name in cascade.due():
        if (passed := passes(name)) is not None:
            cascade.settle(name, passed)
    return cascade.standing()


def structural(map_: Map, scope: Container[str] | None = None) -> Standing:
    """The standing if every gate were to pass."""
    return derive(map_, lambda _: True, scope)
