"""Which contracts an unattended run takes up, and what landings and runs tell of themselves."""

from collections.abc import Container
from typing import Literal

from msgspec import Struct, field

from b2m.kernel.frontier import Task, frontier
from b2m.kernel.judgement import Judgement
from b2m.kernel.map import Map
from b2m.kernel.status import Standing

Outcome = Literal["landed", "refused", "gave-up", "held", "low-score", "conflict", "crashed", "stopped"]


class Landing(Struct, frozen=True):
    """`commit` is where the branch is afterwards. `conflicts` are the files that kept the change from merging.

    `held` has the judgement of each contract whose score kept it out.
    """

    landed: bool
    branch: str
    commit: str | None
    closed: list[str]
    errors: list[str]
    warnings: list[str]
    conflicts: list[str] = field(default_factory=list)
    held: dict[str, Judgement] = field(default_factory=dict)


class Trial(Struct, frozen=True):
    """How one attempt ended. `paid` is false if a bare submit did it with no agent. `branch` keeps its work."""

    contract: str
    outcome: Outcome
    detail: str
    branch: str | None
    seconds: float
    paid: bool


class Board(Struct, frozen=True):
    """A run at one moment: what just happened, who is doing what, what has been closed and how much is left."""

    event: str
    working: dict[str, str]
    closed: list[str]
    left: int


class Run(Struct, frozen=True):
    """`attempts` counts those that an agent was paid for. `skipped` says why each Open contract was left."""

    ok: bool
    closed: list[str]
    open: list[str]
    attempts: int
    for_review: list[str]
    skipped: dict[str, str]
    history: list[Trial]
    would_start: list[str] | None
    logs: str | None
    errors: list[str]


def unwanted(map_: Map) -> set[str]:
    """The contracts that only submissions out of play import."""
    imported = {name for attempts in map_.attempts.values() for attempt in attempts for name in attempt.imports}
    return {name for name in imported.difference(map_.dependents) if not map_.contracts[name].is_root}


def dead_ends(map_: Map, name: str) -> int:
    """Counted along a contract's versions, so that revising it buys no more attempts."""
    return sum(bool(attempt.dead_end) for version in map_.versions(name) for attempt in map_.attempts.get(version, ()))


def agenda(map_: Map, standing: Standing, scope: Container[str]) -> tuple[list[Task], dict[str, str]]:
    """The part of the frontier that agents may take, and why the rest of it is left."""
    tasks, waiting = frontier(map_, standing)
    needless = unwanted(map_)
    skipped = {held.name: f"it waits for {held.waits_for[0]}" for held in waiting}
    for task in tasks:
        if task.blocked:
            skipped[task.name] = "it is blocked"
        elif map_.contracts[task.name].is_placeholder:
            skipped[task.name] = "it is a placeholder, which a person must write"
    chosen = [task for task in tasks if task.name in scope and task.name not in skipped and task.name not in needless]
    return chosen, {name: why for name, why in skipped.items() if name in scope and name not in needless}


def is_broken_leaf(map_: Map, task: Task) -> bool:
    return task.reason == "gate-failed" and any(not attempt.imports for attempt in map_.in_play[task.name])
