"""What a run asks of one attempt, and the ways in which an attempt can end."""

import re
from typing import Literal, TypeAlias

from msgspec import Struct

from b2m.agents.presets import UNNAMED
from b2m.agents.readers import Kind
from b2m.agents.usage import Spent, Usage
from b2m.core.base import BRANCHES
from b2m.core.findings import Finding
from b2m.core.judgement import Judgement
from b2m.core.records import DeadEnd
from b2m.system.text import clipped

# An agent that exits with this asks to be called again later. It is EX_TEMPFAIL of sysexits.h.
TRY_LATER = 75


class Limits(Struct, frozen=True, kw_only=True):
    """The options of a run that bound it."""

    jobs: int = 1
    attempts: int = 3
    max_calls: int = 100
    max_cost: float | None = None
    max_tokens: int | None = None
    max_hours: float | None = None
    agent_timeout: float = 3600
    patience: float = 6 * 3600
    allow_revise: bool = False
    read_turn: bool = False
    draft: bool = False
    trust_drafts: bool = False
    watch: bool = False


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


class Conversation(Struct, frozen=True):
    """One that an agent's program can go on with. It was held in `folder`, and its calls have `spent` so much."""

    agent: str
    id: str
    folder: str
    spent: Spent


class Job(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One attempt at a contract, from the commit `base`. Its work is kept on `branch`. If it `drafts`, it states a
    ticket, and builds nothing.

    With `try_bare` a bare submit comes first. Then `agent` may be called `calls` times: twice allows a reading turn.

    A job that `follows` an earlier attempt starts with the work in the commit `resume`. If that attempt's agent had
    finished, `exit` says how, and the work is only checked. `note` says what was wrong with it. `may_be_idle`
    says that this agent was itself handed earlier work, and that nobody saw whether it added to that. A
    `conversation` was cut short, and is to go on. `failure` ends its gate's output, if that fails at `base`.
    """

    id: str
    contract: str
    reason: str
    base: str
    branch: str
    created: float
    drafts: bool = False
    try_bare: bool = False
    agent: str = UNNAMED
    calls: int = 0
    follows: str | None = None
    resume: str | None = None
    exit: Exit | None = None
    may_be_idle: bool = False
    note: str = ""
    conversation: Conversation | None = None
    failure: str = ""


class _Result(Struct, frozen=True, kw_only=True, omit_defaults=True, tag_field="end"):
    """`commit` holds the attempt's work, if it left any."""

    detail: str = ""
    commit: str | None = None


class Ready(_Result, frozen=True, kw_only=True, tag="ready"):
    """The commit is for the merge queue. If it `gives_up`, all that it adds is the agent's own dead end.

    If it `states` a ticket, it is a draft that has been checked and trusted. A `bare` one was made with no agent.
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
    """The commit does something that only a person may allow. `findings` are all such things that it does."""

    findings: tuple[Finding, ...] = ()


class Fault(_Result, frozen=True, kw_only=True, tag="fault"):
    """Something went wrong that says nothing about the work.

    `limit`: the agent said to try later. `key`: its key was refused. `crash`: it failed, and did no work.
    `conflict`: newer work got there first. `unsaved`: git could not commit its files. `no-call`: an agent was needed,
    and the job had no call to spend. `needless`: another runner got there first. `error`: anything else, such as a
    `setup` or a git command that failed. `clashes` are a conflict's files.
    """

    cause: Literal["limit", "key", "crash", "conflict", "unsaved", "no-call", "needless", "error"]
    clashes: tuple[str, ...] = ()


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
