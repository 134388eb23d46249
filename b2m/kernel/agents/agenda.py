"""Which contracts an unattended run takes up next, and for which of them an agent may still be paid."""

from collections import Counter
from collections.abc import Container

from b2m.kernel.frontier import Task, frontier
from b2m.kernel.map.map import Map
from b2m.kernel.status import Standing


class Agenda:
    """It follows the branch from commit to commit. `held` has the branch of each attempt that waits for a person."""

    def __init__(self, under: str | None, attempts: int, held: dict[str, str]) -> None:
        self._under, self._attempts, self.held = under, attempts, held
        self.out_of_calls = False
        # The commit on which each contract was last taken up. Until the branch moves, a bare submit would end the same.
        self._tried_at: dict[str, str] = {}
        # The attempts that landed and yet left their contract on the frontier, by its first version.
        self._futile: Counter[str] = Counter()

    def follow(self, commit: str, map_: Map, standing: Standing) -> None:
        """Go on from where the branch stands now. `open` is then all that keeps the run from success."""
        self._commit, self._map = commit, map_
        scope: Container[str] = map_.contracts if self._under is None else map_.scope_of(self._under)
        needless = _unwanted(map_)
        self.open = [name for name in standing.having("open") if name in scope and name not in needless]
        wanted = set(self.open)
        tasks, waiting = frontier(map_, standing)
        skipped = {each.name: f"it waits for {each.waits_for[0]}" for each in waiting}
        for task in tasks:
            if task.blocked:
                skipped[task.name] = "it is blocked"
            elif map_.contracts[task.name].is_placeholder:
                skipped[task.name] = "it is a placeholder, which a person must write"
        self._skipped = {name: why for name, why in skipped.items() if name in wanted}
        self._tasks = [task for task in tasks if task.name in wanted and task.name not in skipped]

    def due(self) -> list[Task]:
        """What is worth an attempt, best first."""
        tasks = [task for task in self._tasks if self.is_worth_a_bare_submit(task) or not self.obstacle(task.name)]
        # While a gate with no imports fails, the ground under all else is unsure.
        return [task for task in tasks if self._is_broken_leaf(task)] or tasks

    def left(self) -> dict[str, str]:
        """Why no agent takes the rest of the frontier."""
        return self._skipped | {task.name: why for task in self._tasks if (why := self.obstacle(task.name))}

    def is_worth_a_bare_submit(self, task: Task) -> bool:
        """Once no agent can follow it, only where there is work to carry."""
        fresh = task.reason in ("unstarted", "reopened") and self._tried_at.get(task.name) != self._commit
        carries = task.reason == "reopened" or task.name in self._map.predecessors
        return fresh and (carries or not self.obstacle(task.name))

    def obstacle(self, name: str) -> str | None:
        """Why no agent may be paid for a contract."""
        if name in self.held:
            return "its attempt waits for a person"
        if dead_ends(self._map, name) + self._futile[self._map.versions(name)[0]] >= self._attempts:
            return "it has used all its attempts (--attempts)"
        return "the calls ran out (--max-calls)" if self.out_of_calls else None

    def taken_up(self, name: str) -> None:
        self._tried_at[name] = self._commit

    def paid_work_landed(self, name: str) -> None:
        """It costs an attempt if the contract, or its successor, is still on the frontier."""
        if any(task.name == self._map.live_version(name) for task in self._tasks):
            self._futile[self._map.versions(name)[0]] += 1

    def _is_broken_leaf(self, task: Task) -> bool:
        return task.reason == "gate-failed" and any(not attempt.imports for attempt in self._map.in_play[task.name])


def dead_ends(map_: Map, name: str) -> int:
    """Counted along a contract's versions, so that revising it buys no more attempts."""
    return sum(bool(attempt.dead_end) for version in map_.versions(name) for attempt in map_.attempts.get(version, ()))


def _unwanted(map_: Map) -> set[str]:
    """The contracts that only submissions out of play import."""
    imported = {name for attempts in map_.attempts.values() for attempt in attempts for name in attempt.imports}
    return {name for name in imported.difference(map_.dependents) if not map_.contracts[name].is_root}
