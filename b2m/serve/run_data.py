"""What the page shows of a run."""

from itertools import islice

from msgspec import Struct

from b2m.agents.presets import UNNAMED
from b2m.agents.usage import Usage
from b2m.run.events import Detoured, Paused
from b2m.run.jobs import Limits, Need, Outcome, is_drafting
from b2m.run.ledger import Entry, Ledger, Stage
from b2m.run.status import HeldOut, Overview, State
from b2m.system.text import clipped

MOST_ATTEMPTS = 400
_MOST_DETAIL_BYTES = 300


class Span(Struct, frozen=True, omit_defaults=True, gc=False):
    """One attempt on the timeline. Its agent `returned` before it `ended`, and the time between went on checks."""

    id: str
    contract: str
    stage: Stage
    started: float
    returned: float | None = None
    ended: float | None = None
    outcome: Outcome | None = None
    detail: str = ""
    agent: str | None = None
    drafts: bool = False
    has_output: bool = False


class Listed(Struct, frozen=True):
    """One of the project's runs."""

    run: str
    branch: str
    started: float
    usage: Usage


class RunData(Struct, frozen=True, kw_only=True):
    """Before the first run, `run` is None. `commit` is the last that it verified, and `checkout` a person's branch.

    `attempts` are those under way and the newest others, in the order that they began. `earlier` counts the rest.
    `left` says why the run leaves a contract that does not need a person. `runs` are all that are kept, oldest first.
    """

    now: float
    checkout: str | None
    run: str | None = None
    branch: str | None = None
    commit: str | None = None
    state: State | None = None
    started: float | None = None
    ended: float | None = None
    limits: Limits | None = None
    usage: Usage = Usage()
    closed: list[str] = []
    dead_ends: int = 0
    needs_you: list[Need] = []
    left: dict[str, str] = {}
    attempts: list[Span] = []
    earlier: int = 0
    pauses: list[Paused] = []
    detour: Detoured | None = None
    warnings: list[str] = []
    errors: list[str] = []
    held_out: list[HeldOut] = []
    runs: list[Listed] = []


def run_data(ledger: Ledger, seen: Overview, now: float, checkout: str | None, runs: list[Listed]) -> RunData:
    if not ledger.start:
        return RunData(now=now, checkout=checkout, held_out=seen.held_out)
    over = (entry for entry in reversed(ledger.entries.values()) if entry.ended and _is_news(entry))
    shown = [*ledger.under_way.values(), *islice(over, MOST_ATTEMPTS)]
    told = {need.text for need in seen.needs_you}
    needed = {need.contract for need in ledger.needs.values()}  # Once a need is met, it is no reason either.
    return RunData(
        now=now,
        checkout=checkout,
        run=seen.run,
        branch=seen.branch,
        commit=ledger.tip.commit if ledger.tip else None,
        state=seen.state,
        started=seen.started,
        ended=None if seen.state == "running" else ledger.time,
        limits=ledger.start.limits,
        usage=seen.usage,
        closed=seen.closed,
        dead_ends=seen.dead_ends,
        needs_you=seen.needs_you,
        left={name: why for name, why in seen.skipped.items() if name not in needed},
        attempts=sorted(map(_span, shown), key=lambda span: span.started),
        earlier=sum(1 for _ in over),
        pauses=ledger.pauses[-MOST_ATTEMPTS:],
        detour=seen.detour,
        warnings=list(seen.warnings),
        errors=[error for error in seen.errors if error not in told],
        held_out=seen.held_out,
        runs=runs,
    )


def _is_news(entry: Entry) -> bool:
    """A bare submit that came to nothing is not."""
    return bool(entry.paid or (entry.ended and (entry.ended.trial.detail or entry.ended.commit)))


def _span(entry: Entry) -> Span:
    job, end = entry.job, entry.ended
    return Span(
        id=job.id,
        contract=job.contract,
        stage=entry.stage,
        started=entry.started,
        returned=entry.returned,
        ended=end.time if end else None,
        outcome=end.trial.outcome if end else None,
        detail=clipped(end.trial.detail, _MOST_DETAIL_BYTES) if end else "",
        agent=None if job.agent == UNNAMED else job.agent,
        drafts=is_drafting(job),
        has_output=entry.log is not None,
    )
