"""What landings and runs tell of themselves."""

from typing import Literal

from msgspec import Struct, field

from b2m.kernel.judging.judgement import Judgement

Outcome = Literal["landed", "refused", "gave-up", "held", "low-score", "conflict", "crashed", "stopped"]


class Landing(Struct, frozen=True):
    """What came of landing a change.

    `commit` is where the branch is afterwards. `conflicts` are the files that kept the change from merging, and
    `low_scores` has the judgement of each contract that the judge kept out. `already` says that the branch had all of
    the change before, so that nothing was checked or moved.
    """

    landed: bool
    branch: str
    commit: str | None
    closed: list[str]
    errors: list[str]
    warnings: list[str]
    conflicts: list[str] = field(default_factory=list)
    low_scores: dict[str, Judgement] = field(default_factory=dict, name="held")
    already: bool = False


class Trial(Struct, frozen=True):
    """How one attempt ended. `paid` is false if a bare submit did it with no agent. `branch` keeps its work."""

    contract: str
    outcome: Outcome
    detail: str
    branch: str | None
    seconds: float
    paid: bool


class Board(Struct, frozen=True):
    """A run at one moment: what just happened, what each contract is at, and how many are closed and still Open.

    `left` is None until the branch has been verified.
    """

    event: str
    working: dict[str, str]
    closed: int = 0
    left: int | None = None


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
