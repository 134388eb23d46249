"""What landings and runs tell of themselves."""

from typing import Literal

from msgspec import Struct, field

from b2m.kernel.judging.judgement import Judgement
from b2m.kernel.programs.usage import Usage

Outcome = Literal[
    "landed",
    "refused",
    "gave-up",
    "low-score",
    "asked",
    "held",
    "conflict",
    "crashed",
    "idle",
    "limited",
    "fault",
    "stopped",
    "dropped",
]
# The outcomes that put something on the branch: the work, or a dead end.
VERDICTS = ("landed", "refused", "gave-up", "low-score")


class Landing(Struct, frozen=True):
    """What came of landing a change.

    `commit` is where the branch is afterwards. `conflicts` are the files that kept the change from merging, and
    `low_scores` has the judgement of each contract that the judge kept out. `already` says that the branch had all of
    the change before, so that nothing was checked or moved. `needs_person` says that all it lacks is consent.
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
    needs_person: bool = False


class Trial(Struct, frozen=True):
    """How one attempt ended. `paid` is false if a bare submit did it with no agent. `branch` keeps its work."""

    contract: str
    outcome: Outcome
    detail: str
    branch: str | None
    seconds: float
    paid: bool
    agent: str | None = None


class Need(Struct, frozen=True):
    """Something that waits for a person, and the shell `command` that answers it. `branch` holds the work, if any.

    `contract` is None for a fault of the whole run.
    """

    contract: str | None
    kind: Literal["review", "question", "blocked", "out-of-attempts", "fault"]
    text: str
    branch: str | None
    command: str


class Run(Struct, frozen=True):
    """The report of a run.

    `closed`, `attempts` and `dead_ends` count what reached the branch, and `attempts` only those that an agent was paid
    for. `skipped` says why each Open contract was left.
    """

    ok: bool
    closed: list[str]
    open: list[str]
    attempts: int
    dead_ends: int
    usage: Usage
    usage_by_contract: dict[str, Usage]
    for_review: list[str]
    needs_you: list[Need]
    skipped: dict[str, str]
    history: list[Trial]
    would_start: list[str] | None
    logs: str | None
    warnings: list[str]
    errors: list[str]
