"""One run at a glance, as `b2m status` reports it."""

from collections import Counter
from collections.abc import Container, Mapping
from typing import Literal

from msgspec import Struct

from b2m.kernel.agents.outcomes import Need
from b2m.kernel.programs.usage import Usage
from b2m.kernel.runs.events import Detoured, Paused
from b2m.kernel.runs.ledger import Ledger, Stage
from b2m.kernel.runs.leftovers import Leftover, Unfinished, left_by

State = Literal["running", "ended", "interrupted", "killed"]

_MOST_CLASHES = 5


class Working(Struct, frozen=True):
    """An attempt under way. `log` is the file that its agent prints to, once one has been called."""

    contract: str
    stage: Stage
    seconds: float
    log: str | None


class Arrived(Struct, frozen=True, gc=False):
    """An attempt whose work reached the branch, in `commit`."""

    contract: str
    commit: str


class Waiting(Struct, frozen=True):
    """Work that the next run takes up. If it is `finished`, that needs no agent."""

    contract: str
    branch: str | None
    finished: bool


class Clash(Struct, frozen=True):
    """A file, and how many attempts conflicted in it."""

    file: str
    times: int


class HeldOut(Struct, frozen=True):
    """The last failure of a contract's held-out tests, with what they printed."""

    contract: str
    time: float
    output: str


class Overview(Struct, frozen=True, kw_only=True):
    """What `status` reports. Before the first run, `run` is None."""

    run: str | None = None
    branch: str | None = None
    state: State | None = None
    started: float | None = None
    seconds: float = 0
    needs_you: list[Need] = []
    working: list[Working] = []
    pause: Paused | None = None
    detour: Detoured | None = None
    left_over: list[Waiting] = []
    skipped: dict[str, str] = {}
    landed: list[Arrived] = []
    closed: list[str] = []
    open: list[str] = []
    attempts: int = 0
    dead_ends: int = 0
    usage: Usage = Usage()
    usage_by_contract: dict[str, Usage] = {}
    logs: str | None = None
    warnings: list[str] = []
    errors: list[str] = []
    held_out: list[HeldOut] = []
    clashes: list[Clash] = []


class Since(Struct, frozen=True):
    """What people and later runs have done since a run's last event.

    `unlanded` has the commit of each attempt's branch that is still there and not merged. `answered` are the contracts
    that have been revised or have a new submission. `has_successor` says that a later run took up the same branch.
    `told` are the contracts that have a new word.
    """

    unlanded: Mapping[str, str]
    answered: Container[str | None]
    has_successor: bool
    told: Container[str | None] = ()


def overview(ledger: Ledger, since: Since, *, is_live: bool, now: float, logs: str) -> Overview:
    assert ledger.start
    state = _state(ledger, is_live)
    running = state == "running"
    pause, detour = ledger.pause, ledger.detour
    leftovers = [] if running or since.has_successor else left_by([ledger], since.unlanded)
    skipped = ledger.end.skipped if ledger.end else {}
    return Overview(
        run=ledger.start.run,
        branch=ledger.start.branch,
        state=state,
        started=ledger.start.time,
        seconds=_between(ledger.start.time, now if running else ledger.time),
        needs_you=[need for need in ledger.needs.values() if not _is_answered(need, since)],
        working=working(ledger, now) if running else [],
        pause=pause if running and pause and pause.until > now else None,
        detour=detour if detour and detour.branch in since.unlanded else None,
        left_over=[_waiting(left, since) for left in leftovers if left.job.contract not in since.answered],
        skipped={name: why for name, why in skipped.items() if name not in since.answered},
        landed=[
            Arrived(end.trial.contract, end.commit)
            for end in ledger.ended
            if end.commit and end.trial.outcome == "landed"
        ],
        closed=_closed(ledger),
        open=ledger.end.open if ledger.end else [],
        attempts=ledger.attempts,
        dead_ends=ledger.tip.dead_ends if ledger.tip else 0,
        usage=ledger.usage,
        usage_by_contract=ledger.usage_by_contract,
        logs=logs,
        warnings=ledger.warnings,
        errors=ledger.errors,
        clashes=_worst_clashes(ledger),
    )


def working(ledger: Ledger, now: float) -> list[Working]:
    return [
        Working(entry.job.contract, entry.stage, _between(entry.started, now), entry.log)
        for entry in ledger.under_way.values()
    ]


def _worst_clashes(ledger: Ledger) -> list[Clash]:
    times = Counter({file: len(attempts) for file, attempts in ledger.clashes.items()})
    return [Clash(*row) for row in times.most_common(_MOST_CLASHES)]


def _state(ledger: Ledger, is_live: bool) -> State:
    if ledger.end:
        return "interrupted" if ledger.end.interrupted else "ended"
    return "running" if is_live else "killed"


def _is_answered(need: Need, since: Since) -> bool:
    # The branch of the other kinds only holds a dead end's work, and deleting that answers nothing.
    if need.kind in ("review", "fault") and need.branch:
        return need.branch not in since.unlanded
    return need.contract in since.answered or (need.kind != "fault" and need.contract in since.told)


def _waiting(left: Leftover, since: Since) -> Waiting:
    branch = left.job.branch if left.job.branch in since.unlanded else None
    return Waiting(left.job.contract, branch, not isinstance(left, Unfinished) or left.exit is not None)


def _closed(ledger: Ledger) -> list[str]:
    if ledger.end:
        return ledger.end.closed
    landings = (entry.landed for entry in ledger.entries.values() if entry.ended and entry.ended.commit)
    return sorted({name for landed in landings if landed for name in landed.closed})


def _between(start: float, end: float) -> float:
    """A clock can be set back."""
    return round(max(end - start, 0), 3)
