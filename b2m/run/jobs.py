"""What a run asks of one attempt, and the ways in which an attempt can end."""

import re
from typing import Literal, TypeAlias

from msgspec import Struct

from b2m.agents.presets import UNNAMED
from b2m.agents.readers import Kind
from b2m.agents.usage import Spent, Usage
from b2m.core.base import BRANCHES
from b2m.core.challenge import ChallengeState, Step
from b2m.core.findings import Finding
from b2m.core.judgement import Judgement
from b2m.core.records import DeadEnd
from b2m.system.text import clipped

# An agent that exits with this asks to be called again later. It is EX_TEMPFAIL of sysexits.h.
TRY_LATER = 75


class Limits(Struct, frozen=True, kw_only=True):
    """The options of a run that bound it. An `idle_timeout` of 0 is none, and None leaves it to the kind of agent."""

    jobs: int = 1
    attempts: int = 3
    max_calls: int = 100
    max_cost: float | None = None
    max_tokens: int | None = None
    max_hours: float | None = None
    agent_timeout: float = 3600
    idle_timeout: float | None = None
    patience: float = 6 * 3600
    allow_revise: bool = False
    read_turn: bool = False
    draft: bool = False
    trust_drafts: bool = False
    watch: bool = False
    challenge: bool | None = None


class Exit(Struct, frozen=True):
    """How a call of the agent ended. `words` are the last that it printed.

    `trouble` is the kind of failure that a preset's program reported, and `until` the time at which its limit ends.
    """

    code: int | None
    timed_out: bool = False
    words: str = ""
    trouble: Kind | None = None
    until: float | None = None

    @property
    def is_limit(self) -> bool:
        return self.trouble == "limit" or (self.code == TRY_LATER and not self.timed_out)

    @property
    def is_turned_away(self) -> bool:
        """Whether a limit or a bad key ended the call, so that its work is not finished."""
        return self.is_limit or self.trouble == "key"

    @property
    def is_crash(self) -> bool:
        return (self.code != 0 or self.trouble is not None) and not self.timed_out and not self.is_turned_away

    @property
    def is_broken_off(self) -> bool:
        """Whether a signal, a stall or its provider's error ended the call, so that another may go better."""
        is_signal = self.code is not None and not 0 <= self.code <= 128  # A shell adds 128 to a signal's number.
        return self.is_crash and (is_signal or self.trouble in ("error", "silence"))


class Conversation(Struct, frozen=True):
    """One that an agent's program can go on with. It was held in `folder`, and its calls have `spent` so much."""

    agent: str
    id: str
    folder: str
    spent: Spent


class _Job(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="kind"):
    """One attempt at a contract, from the commit `base`. Its work is kept on `branch`.

    It `follows` the earlier attempt that it goes on from, if any, and takes over that one's `challenge`.
    """

    id: str
    contract: str
    reason: str
    base: str
    branch: str
    created: float
    agent: str = UNNAMED
    follows: str | None = None
    challenge: ChallengeState | None = None


class Submit(_Job, frozen=True, kw_only=True, tag="submit"):
    """Try a bare submit, and call no agent."""


class Recheck(_Job, frozen=True, kw_only=True, tag="recheck"):
    """Only check the commit `resume`, whose agent had finished with `exit`. If it `drafts`, that work is a draft.

    `may_be_idle` says that the agent was itself handed earlier work, and that nobody saw whether it added to that.
    """

    resume: str
    exit: Exit
    drafts: bool = False
    may_be_idle: bool = False


class AgentJob(_Job, frozen=True, kw_only=True):
    """A job that may call its agent `calls` times.

    It starts with the work in the commit `resume`, and `note` says what was wrong with that. A `conversation` was cut
    short, and is to go on.
    """

    calls: int
    resume: str | None = None
    note: str = ""
    conversation: Conversation | None = None


class Build(AgentJob, frozen=True, kw_only=True, tag="build"):
    """Make the contract's gate pass. With `try_bare` a bare submit comes first. A second call allows a reading turn.

    `failure` ends the gate's output, if that fails at `base`.
    """

    try_bare: bool = False
    failure: str = ""


class Draft(AgentJob, frozen=True, kw_only=True, tag="draft"):
    """State a ticket as a contract, and build nothing."""


class Challenge(AgentJob, frozen=True, kw_only=True, tag="challenge"):
    """Try to break the finished work in `resume`, or rule again on its criteria. No edit of the agent's is kept."""

    resume: str


# A new kind joins this union. `Dispatch._job` says when it starts, and `attempt._work` what it does.
Job: TypeAlias = Submit | Recheck | Build | Draft | Challenge


def calls_of(job: Job) -> int:
    return job.calls if isinstance(job, AgentJob) else 0


def resumed_by(job: Job) -> str | None:
    """The commit of the earlier work that a job starts with."""
    return None if isinstance(job, Submit) else job.resume


def is_drafting(job: Job) -> bool:
    return isinstance(job, Draft) or (isinstance(job, Recheck) and job.drafts)


def step_of(holder: "Job | Result | None") -> Step | None:
    """The step of a challenge that a job takes, or that must follow a result."""
    return holder.challenge.due if holder and holder.challenge else None


def builder_of(job: Job) -> str:
    return job.challenge.builder if job.challenge else job.agent


class _Result(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="end"):
    """`commit` holds the attempt's work, if it left any. `challenge` says how far the challenge of that has come."""

    detail: str = ""
    commit: str | None = None
    challenge: ChallengeState | None = None


class Ready(_Result, frozen=True, kw_only=True, tag="ready"):
    """The commit is for the merge queue, once no step of its challenge is due.

    If it `gives_up`, all that it adds is the agent's own dead end. If it `states` a ticket, it is a draft that has been
    checked and trusted. A `bare` one was made with no agent.
    """

    gives_up: bool = False
    states: bool = False
    bare: bool = False


class Rejected(_Result, frozen=True, kw_only=True, tag="rejected"):
    """The work is not good enough, and `dead_end` is to be recorded. Only this costs an attempt.

    With a `doubt`, the agent did nothing or crashed, which may be the moment's fault. Later calls settle that.
    """

    dead_end: DeadEnd
    outcome: Literal["refused", "gave-up", "low-score"] = "refused"
    judgement: Judgement | None = None
    doubt: Literal["idle", "crash"] | None = None


class Asks(_Result, frozen=True, kw_only=True, tag="asks"):
    """The agent has a question for a person, which is `detail`. Only that is to be recorded, and it costs no attempt.

    If the commit `has_work` besides, the attempt after the answer goes on from it.
    """

    has_work: bool = False


class NeedsPerson(_Result, frozen=True, kw_only=True, tag="needs-person"):
    """The commit does something that only a person may allow. `findings` are all such things that it does.

    A draft has its `tests`, each with how it ends before the work.
    """

    findings: tuple[Finding, ...] = ()
    tests: dict[str, str] = {}


class Fault(_Result, frozen=True, kw_only=True, tag="fault"):
    """Something went wrong that says nothing about the work.

    `limit`: the agent said to try later. `key`: its key was refused. `crash`: it failed, and did no work.
    `overflow`: its context was full. `conflict`: newer work got there first. `unsaved`: git could not commit its files.
    `no-call`: an agent was needed, and the job had no call to spend. `needless`: another runner got there first.
    `error`: anything else, such as a `setup` or a git command that failed. `clashes` are a conflict's files, or the
    checks that it fails. The `note` is for the agent that goes on from the work.
    """

    cause: Literal["limit", "key", "crash", "overflow", "conflict", "unsaved", "no-call", "needless", "error"]
    clashes: tuple[str, ...] = ()
    note: str = ""


def needless(commit: str | None) -> Fault:
    return Fault(cause="needless", detail="another runner got there first", commit=commit)


Result: TypeAlias = Ready | Rejected | Asks | NeedsPerson | Fault


def rejection(errors: list[str], commit: str | None) -> Rejected:
    """The first line of each error is the reason. What follows it is a gate's output."""
    parts = [error.partition("\n") for error in errors]
    reason = clipped(" ".join(first for first, _, _ in parts), 4000)
    output = "\n".join(rest for _, _, rest in parts).strip()[-4000:]
    return Rejected(detail=reason, commit=commit, dead_end=DeadEnd(reason, output=output))


def attempt_branch(contract: str, id: str) -> str:
    """The branch that keeps an attempt's work. `a..b` and `x.lock` can name a contract but not a branch."""
    return f"{BRANCHES}/{re.sub(r'[^A-Za-z0-9._-]|^[.]|[.](?=[.]|lock$|$)', '_', contract)}/{id}"


Outcome = Literal[
    "landed",
    "refused",
    "gave-up",
    "low-score",
    "asked",
    "built",
    "challenged",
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
    for. `skipped` says why each Open contract was left. `has_suite` is None if no commit was verified.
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
    has_suite: bool | None
    warnings: list[str]
    errors: list[str]
