"""The lines of a run's journal.

Some are news, from the threads that make and land attempts. The rest are the loop's decisions, and the driver acts on
four of those: `Started`, `Dropped`, `Checking` and `Ended`. `attempt` is always a job's id, and `time` is in Unix
seconds.
"""

from typing import Literal, TypeAlias

from msgspec import Struct, field

from b2m.agents.presets import UNNAMED
from b2m.agents.usage import Spent
from b2m.guard.evidence import Evidence
from b2m.run.jobs import Conversation, Exit, Job, Limits, Need, Result, Trial


def _kebab(name: str) -> str:
    return "".join(f"-{letter.lower()}" if letter.isupper() else letter for letter in name).lstrip("-")


class _Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=_kebab, gc=False):
    time: float


# News


class RunStarted(_Event, frozen=True):
    """`project` is the project's folder from the repository's top. `onto` says that `branch` is not the main one.

    With a `remote`, the branch is that remote's, and other runners may share it. `sandbox` is the flag as given.
    Without a `challenger`, the `agents` challenge too. `presets` are the agents that have one.
    """

    run: str
    branch: str
    project: str
    onto: bool
    limits: Limits
    agents: tuple[str, ...] = (UNNAMED,)
    remote: str | None = None
    sandbox: bool | None = None
    challenger: str | None = None
    presets: tuple[str, ...] = ()


class Warned(_Event, frozen=True):
    text: str


class Calling(_Event, frozen=True):
    """The agent is being called, and prints to the file `log`."""

    attempt: str
    turn: str
    log: str


class Used(_Event, frozen=True):
    """What an attempt's newest call has cost so far. It replaces the last such event of that call."""

    attempt: str
    spent: Spent
    conversation: Conversation | None = None


class Voted(_Event, frozen=True):
    """The judge has answered one call about a contract."""

    contract: str
    spent: Spent


class Returned(_Event, frozen=True):
    """The agent's last turn has ended."""

    attempt: str
    exit: Exit


class Concluded(_Event, frozen=True):
    """An attempt has a result. The merge queue can replace a `Ready` one with another."""

    attempt: str
    result: Result


class Landed(_Event, frozen=True):
    """An attempt's work or its dead end is in `commit`, which the run's tip now has.

    `closed` is what its batch made Done, and `evidence` what the checks of that batch showed.
    """

    attempt: str
    commit: str
    closed: list[str]
    evidence: Evidence | None = field(default=None, name="proof")  # Stored journals have this key.


class CheckFailed(_Event, frozen=True):
    """A fault kept the merge queue from a verdict on an attempt."""

    attempt: str
    detail: str


class CheckEnded(_Event, frozen=True):
    """The merge queue is free. With an `error` it could not verify the branch, and has checked nothing.

    It was `offline` if the error is that the remote could not be reached.
    """

    error: str | None = None
    offline: bool = False


class Detoured(_Event, frozen=True):
    """A person's checkout is busy, so the real branch stays behind the run's own `branch` for now."""

    branch: str
    why: str


class Rejoined(_Event, frozen=True):
    """The detour is over. Unless the real branch `took` its landings, a person has moved that, and they land anew."""

    took: bool


class Moved(_Event, frozen=True):
    """Someone else has moved the run's branch, or has landed or deleted the held branches that are `answered`."""

    answered: list[str]


class HeldElsewhere(_Event, frozen=True):
    """Another runner has put work before a person."""

    trial: Trial


class Woke(_Event, frozen=True):
    """A pause has ended."""


# Decisions


class TipVerified(_Event, frozen=True, tag="verified"):
    """The run goes on from `commit`. `closed` and `dead_ends` count what has reached the branch in this run.

    `failed` are the contracts whose gates failed there. `has_suite` says whether a suite is in force. An older
    journal says neither. `outputs` has what those gates printed, where that is news.
    """

    commit: str
    closed: int
    open: int
    dead_ends: int
    failed: list[str] | None = None
    has_suite: bool | None = None
    outputs: dict[str, str] = {}


class Started(_Event, frozen=True):
    job: Job


class Recovered(_Event, frozen=True):
    """An attempt that had a result, and never reached the branch, joins the queue."""

    job: Job
    result: Result
    paid: bool


class Dropped(_Event, frozen=True):
    """An attempt is to be cut short, as another runner has got there first."""

    attempt: str


class Checking(_Event, frozen=True):
    """A batch goes to the merge queue. An empty one only verifies the branch, and moves it if it is behind."""

    attempts: list[str]


class Ended(_Event, frozen=True):
    """An attempt is over. `commit` is where it reached the branch, if it did."""

    attempt: str
    trial: Trial
    commit: str | None = None


class Paused(_Event, frozen=True):
    """The `agent` is not called before `until`. `words` are the last of its call that failed."""

    until: float
    cause: Literal["limit", "crash"]
    words: str
    agent: str = UNNAMED


class Needed(_Event, frozen=True):
    """Something needs a person. It replaces any earlier need of the same contract and kind."""

    need: Need


class Cleared(_Event, frozen=True):
    need: Need


class Left(_Event, frozen=True):
    """Why no agent takes some contracts for now. It has only what has changed, and None takes a reason back."""

    why: dict[str, str | None]


class Stopping(_Event, frozen=True):
    """Nothing new starts. What is under way still lands, unless this is news that the branch cannot be trusted."""

    reason: str


class RunEnded(_Event, frozen=True):
    """`closed` reached the branch. `skipped` says why each Open contract was left."""

    closed: list[str]
    open: list[str]
    skipped: dict[str, str]
    interrupted: bool = False


Event: TypeAlias = (
    RunStarted
    | Warned
    | Calling
    | Used
    | Voted
    | Returned
    | Concluded
    | Landed
    | CheckFailed
    | CheckEnded
    | Detoured
    | Rejoined
    | Moved
    | HeldElsewhere
    | Woke
    | TipVerified
    | Started
    | Recovered
    | Dropped
    | Checking
    | Ended
    | Paused
    | Needed
    | Cleared
    | Left
    | Stopping
    | RunEnded
)
