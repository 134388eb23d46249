"""What a run's events add up to. The loop, the board, the report, `status` and recovery all read a run through this."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from b2m.agents.usage import Spent, Usage
from b2m.run import events
from b2m.run.events import Event
from b2m.run.jobs import VERDICTS, AgentJob, Conversation, Exit, Fault, Job, Need, Outcome, Recheck, Result, Run, Trial

Stage = Literal[
    "starting", "reading", "working", "challenging", "testing", "queued", "checking", "waiting for the branch", "ended"
]
STAGE_OF_TURN: dict[str, Stage] = {"read": "reading", "challenge": "challenging"}


class Entry(Struct, gc=False):
    """One attempt, as far as it has come. It is `paid` if an agent was called for it, in this run or an earlier one."""

    job: Job
    started: float
    stage: Stage = "starting"
    paid: bool = False
    calls: int = 0
    log: str | None = None
    conversation: Conversation | None = None
    exit: Exit | None = None
    returned: float | None = None
    result: Result | None = None
    landed: events.Landed | None = None
    ended: events.Ended | None = None


class Ledger:
    """One run. `start`, `tip`, `pause`, `detour` and `end` hold the newest event of their kind that still applies.

    `calls` are those of agents, and `usage` has the judge's too.
    """

    def __init__(self, past: Iterable[Event] = ()) -> None:
        self.start: events.RunStarted | None = None
        self.tip: events.TipVerified | None = None
        self.pause: events.Paused | None = None
        self.detour: events.Detoured | None = None
        self.end: events.RunEnded | None = None
        self.time = 0.0
        self.calls = 0
        self.entries: dict[str, Entry] = {}
        self.under_way: dict[str, Entry] = {}
        self.ended: list[events.Ended] = []
        self.pauses: list[events.Paused] = []
        self.needs: dict[tuple[str | None, str], Need] = {}
        self.left: dict[str, str] = {}
        # Each file in which work has conflicted, with the contract of each such attempt.
        self.clashes: dict[str, list[str]] = {}
        # What each gate printed when it last failed on the branch.
        self.outputs: dict[str, str] = {}
        self.warnings: list[str] = []
        self.errors: list[str] = []
        self._settled = Usage()
        self._settled_by_contract: dict[str, Usage] = {}
        # What each attempt's newest call has cost so far, which a later event may replace.
        self._unsettled: dict[str, Spent] = {}
        for event in past:
            self.add(event)

    def add(self, event: Event) -> None:
        self.time = event.time
        # Each case that fails costs time, so the commonest events come first.
        match event:
            case events.Calling() | events.Returned() | events.Concluded() | events.Landed() | events.CheckFailed():
                self._progress(event)
            case events.Used(attempt=id) if id in self._unsettled:
                self._unsettled[id], self.entries[id].conversation = event.spent, event.conversation
            case events.Started(job=Recheck() as job):
                self._open(Entry(job, event.time, paid=True, exit=job.exit))
            case events.Started():
                conversation = event.job.conversation if isinstance(event.job, AgentJob) else None
                self._open(Entry(event.job, event.time, paid=bool(event.job.challenge), conversation=conversation))
            case events.Checking():
                for id in self.under_way.keys() & event.attempts:
                    self.under_way[id].stage = "checking"
            case events.Ended():
                self.ended.append(event)
                if entry := self.under_way.pop(event.attempt, None):
                    entry.stage, entry.ended = "ended", event
            case events.TipVerified():
                self.tip = event
                self.outputs |= event.outputs
            case events.Voted():
                self._count(event.contract, event.spent)
            case events.CheckEnded():
                pass
            case events.Recovered():
                self._open(Entry(event.job, event.time, "queued", event.paid, result=event.result))
            case events.Needed(need=need):
                self.needs[need.contract, need.kind] = need
            case events.Cleared(need=need):
                self.needs.pop((need.contract, need.kind), None)
            case events.Left():
                self.left = {name: why for name, why in (self.left | event.why).items() if why}
            case events.Paused():
                self.pause = event
                self.pauses.append(event)
            case events.Detoured():
                self.detour = event
            case events.Rejoined():
                self.detour = None
            case events.Warned() if event.text not in self.warnings:
                self.warnings.append(event.text)
            case events.Stopping():
                self.errors.append(event.reason)
            case events.RunStarted():
                self.start = event
            case events.RunEnded():
                self.end = event

    @property
    def history(self) -> list[Trial]:
        """How each attempt ended, but for the bare submits that came to nothing."""
        return [event.trial for event in self.ended if event.trial.paid or event.trial.detail]

    @property
    def attempts(self) -> int:
        """The paid attempts whose work or dead end reached the branch."""
        return sum(event.trial.paid and event.trial.outcome in VERDICTS for event in self.ended)

    @property
    def usage(self) -> Usage:
        return sum(map(Usage.of, self._unsettled.values()), self._settled)

    @property
    def usage_by_contract(self) -> dict[str, Usage]:
        found = dict(self._settled_by_contract)
        for id, spent in self._unsettled.items():
            name = self.entries[id].job.contract
            found[name] = found.get(name, Usage()) + Usage.of(spent)
        return dict(sorted(found.items()))

    def spent_by(self, attempt: str) -> Spent:
        """What an attempt's call has cost, until the attempt has a result."""
        return self._unsettled.get(attempt, Spent())

    def report(self, logs: str | None, would_start: list[str] | None = None) -> Run:
        """The report of a run that has ended."""
        assert self.end
        needs = list(self.needs.values())
        return Run(
            ok=would_start is not None or not (self.end.open or self.errors),
            closed=self.end.closed,
            open=self.end.open,
            attempts=self.attempts,
            dead_ends=self.tip.dead_ends if self.tip else 0,
            usage=self.usage,
            usage_by_contract=self.usage_by_contract,
            for_review=[need.branch for need in needs if need.kind == "review" and need.branch],
            needs_you=needs,
            skipped=self.end.skipped,
            history=self.history,
            would_start=would_start,
            logs=logs,
            has_suite=self.tip.has_suite if self.tip else None,
            warnings=self.warnings,
            errors=self.errors,
        )

    def _open(self, entry: Entry) -> None:
        self.entries[entry.job.id] = self.under_way[entry.job.id] = entry

    def _count(self, contract: str, spent: Spent) -> None:
        usage, earlier = Usage.of(spent), self._settled_by_contract.get(contract)
        self._settled += usage
        self._settled_by_contract[contract] = earlier + usage if earlier else usage

    def _progress(
        self, event: events.Calling | events.Returned | events.Concluded | events.Landed | events.CheckFailed
    ) -> None:
        self.calls += isinstance(event, events.Calling)
        if not (entry := self.under_way.get(event.attempt)):
            return  # The line that started it was lost, as on a full disk.
        if event.attempt in self._unsettled and not isinstance(event, events.Returned):
            self._count(entry.job.contract, self._unsettled.pop(event.attempt))
        match event:
            case events.Calling():
                self._unsettled[event.attempt] = Spent()
                entry.stage, entry.log = STAGE_OF_TURN.get(event.turn, "working"), event.log
                entry.paid, entry.calls = True, entry.calls + 1
            case events.Returned():
                entry.stage, entry.exit, entry.returned = "testing", event.exit, event.time
            case events.Concluded():
                entry.stage, entry.result = "queued", event.result
                for file in event.result.clashes if isinstance(event.result, Fault) else ():
                    self.clashes.setdefault(file, []).append(entry.job.contract)
            case events.Landed():
                entry.stage, entry.landed = "waiting for the branch", event
            case events.CheckFailed():
                entry.stage = "queued"


class Decisions:
    """A decision is in `ledger` at once, so that the next can build on it. `now` is the time of the newest news."""

    def __init__(self, run: events.RunStarted) -> None:
        self.run, self.now = run, run.time
        self.ledger = Ledger([run])
        self._new: list[Event] = []

    def add(self, event: Event) -> None:
        self.ledger.add(event)
        self._new.append(event)

    def end(self, entry: Entry, outcome: Outcome, detail: str, keep: bool = True, commit: str | None = None) -> None:
        """End an attempt. Without `keep`, its branch is deleted. `commit` is where it reached the run's branch."""
        job = entry.job
        branch = job.branch if keep and entry.result and entry.result.commit else None
        seconds, agent = round(self.now - entry.started, 3), job.agent if entry.paid else None
        trial = Trial(job.contract, outcome, detail, branch, seconds, entry.paid, agent)
        self.add(events.Ended(job.id, trial, commit, time=self.now))

    def hand_over(self) -> list[Event]:
        """Those that the driver has not had yet."""
        new, self._new = self._new, []
        return new
