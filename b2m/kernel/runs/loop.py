"""Every decision of an unattended run. Nothing here does I/O or reads a clock.

`Loop.step` takes one piece of news and returns the decisions that follow from it. An attempt goes:

    Started -> Calling -> Returned -> Concluded -+- Ready, Rejected -> Checking -> Landed -> Ended
                                                 +- NeedsPerson, Fault ------------------> Ended

The merge queue may turn a Ready into a Rejected, which is then checked in as a dead end, or into a conflict. Three
things can keep an attempt waiting on the way:

- A rejection in doubt, of an agent that did nothing or crashed, waits for the next call to show whether the agent
  works at all. If it does not, the run stops, and none of those count.
- After a fault, its contract rests for a moment. Then a new job goes on from the work that is left over.
- While a person's checkout is busy, landings gather on a detour. They end when the real branch has them.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec import Struct, structs

from b2m.kernel.agents.outcomes import Need, Outcome, Trial
from b2m.kernel.frontier import Task
from b2m.kernel.map.map import Map
from b2m.kernel.messages.errors import listed
from b2m.kernel.runs import events, needs
from b2m.kernel.runs.agenda import Agenda
from b2m.kernel.runs.events import Event
from b2m.kernel.runs.health import MOST_IN_A_ROW, Health
from b2m.kernel.runs.jobs import Fault, Job, NeedsPerson, Ready, Rejected, attempt_branch
from b2m.kernel.runs.ledger import Entry, Ledger
from b2m.kernel.runs.leftovers import Leftover, Unfinished, Unlanded, leftover
from b2m.kernel.status import Standing

# A contract, or the branch itself, is given up after this many faults. The rest after each doubles from one second.
MOST_FAULTS = 5
DETOUR_SECONDS = 5


class Tip(Struct, frozen=True):
    """News that a commit of the branch has been verified. It is too large for the journal, which gets `Verified`."""

    time: float
    commit: str
    map: Map
    standing: Standing


class Loop:
    """`held` are the attempts of earlier runs that wait for a person, and `leftovers` what those runs did not finish.

    Unless there is other news, the driver sends `Woke` at `wake_at`. The run is over once `ledger.end` is set.
    """

    def __init__(
        self, run: events.RunStarted, under: str | None, held: Iterable[Trial], leftovers: Iterable[Leftover]
    ) -> None:
        self.ledger = Ledger([run])
        self.agenda = Agenda(under, run.limits.attempts)
        self.wake_at: float | None = None
        self._run, self._limits, self._now = run, run.limits, run.time
        self._health = Health(run.limits.patience)
        self._decisions: list[Event] = []
        self._jobs = 0
        # The ids of the attempts under way, by what each waits for.
        self._working: set[str] = set()
        self._in_doubt: list[str] = []
        self._queued: list[str] = []
        self._batch: set[str] | None = None
        self._on_detour: dict[str, tuple[Outcome, str]] = {}
        self._recovered: set[str] = set()
        # By contract, where None is the branch itself.
        self._leftovers: defaultdict[str, list[Leftover]] = defaultdict(list)
        self._faults: Counter[str | None] = Counter()
        self._resting: dict[str | None, float] = {}
        self._setbacks: Counter[str] = Counter()
        self._needs: dict[tuple[str | None, str], Need] = {}
        self._unverified = False
        self._checked_at = run.time
        for trial in held:
            self._hold(trial.contract, trial.detail, str(trial.branch))
        for left in leftovers:
            self._leftovers[left.job.contract].append(left)

    def step(self, news: Event | Tip) -> list[Event]:
        """Nothing is decided before the first `Tip`."""
        self._take(news)
        if self.ledger.tip:
            self._advance()
        return self._decided()

    def preview(self, tip: Tip) -> list[str]:
        """End the run before it starts anything, and say what it would have."""
        self._take(tip)
        self._end_run()
        return [task.name for task in self.agenda.due()]

    def abort(self, now: float, late: Iterable[Event | Tip], error: str | None) -> list[Event]:
        """End the run at once, on an `error` or an interruption. `late` is the news that came while it stopped."""
        for news in late:
            self._take(news)
        self._now = now
        if error:
            self._stop(None, error)
        self._end_run(interrupted=error is None)
        return self._decided()

    # News

    def _take(self, news: Event | Tip) -> None:
        self._now = max(self._now, news.time)
        if isinstance(news, Tip):
            self._follow(news)
            return
        self.ledger.add(news)
        match news:
            case events.Concluded(attempt=id):
                self._concluded(self.ledger.entries[id])
            case events.Landed(attempt=id):
                self._landed(self.ledger.entries[id], news.closed)
            case events.CheckFailed(attempt=id):
                self._check_failed(self.ledger.entries[id], news.detail)
            case events.CheckEnded():
                self._check_ended(news.error)
            case events.Rejoined():
                self._rejoined(news.took)

    def _follow(self, tip: Tip) -> None:
        agenda = self.agenda
        agenda.follow(tip.commit, tip.map, tip.standing, on_branch=self.ledger.detour is None)
        closed, open_ = len(agenda.closed()), len(agenda.open)
        self._decide(events.Verified(tip.commit, closed, open_, agenda.new_dead_ends(), time=self._now))
        self._tell_needs()

    def _concluded(self, entry: Entry) -> None:
        id, name, result = entry.job.id, entry.job.contract, entry.result
        if id in self._working:
            self._working.remove(id)
            self._note_health(entry)
        elif self._batch:
            self._batch.discard(id)
        match result:
            case Rejected() | Fault(cause="conflict") if not entry.paid:
                self._end(entry, "refused", "a bare submit was not enough", keep=False)
            case Rejected(doubt="idle" | "crash"):
                self._setbacks[name] += 1
                self._in_doubt.append(id)
                if result.doubt == "crash":
                    self._leave(entry)
            case Ready() | Rejected():
                self._queued.append(id)
            case NeedsPerson():
                self._hold(name, result.detail, entry.job.branch)
                self._end(entry, "held", result.detail)
            case Fault():
                self._faulted(entry, result)
        if self.ledger.errors:
            self._excuse_doubts()

    def _note_health(self, entry: Entry) -> None:
        """What an attempt shows of the agent itself."""
        name, result, health = entry.job.contract, entry.result, self._health
        if not (exit := entry.exit) or not entry.calls:
            return
        said = f"It said: {exit.words}" if exit.words else "It said nothing."
        match result:
            case Fault(cause="limit"):
                if health.limited(entry.started, self._now):
                    self._decide(events.Paused(health.not_before, "limit", exit.words, time=self._now))
                else:
                    self._stop(name, f"The agent still says to try later, and --patience has run out. {said}")
            case Fault(cause="crash") | Rejected(doubt="crash"):
                if health.crashed(entry.started, self._now):
                    self._decide(events.Paused(health.not_before, "crash", exit.words, time=self._now))
                else:
                    self._stop(
                        name, f"Stopped after {MOST_IN_A_ROW} crashes in a row. The agent exited {exit.code}. {said}"
                    )
            case Rejected(doubt="idle"):
                if not health.idled(name):
                    self._stop(name, f"Stopped, as the agent did nothing on {MOST_IN_A_ROW} contracts in a row. {said}")
            case Ready() | Rejected() | NeedsPerson():
                self._confirm_doubts("idle")
                if health.crashed_once:
                    self._confirm_doubts("crash")
                self._excuse_doubts()
                health.worked()

    def _confirm_doubts(self, kind: str) -> None:
        """The agent is not at fault, so these were real rejections."""
        for id in list(self._in_doubt):
            if isinstance(result := self.ledger.entries[id].result, Rejected) and result.doubt == kind:
                self._in_doubt.remove(id)
                self._drop_leftover(self.ledger.entries[id].job)
                self._decide(events.Concluded(id, structs.replace(result, doubt=None), time=self._now))
                self._queued.append(id)

    def _excuse_doubts(self) -> None:
        while self._in_doubt:
            entry = self.ledger.entries[self._in_doubt.pop(0)]
            assert isinstance(entry.result, Rejected)
            self._end(entry, "crashed" if entry.result.doubt == "crash" else "idle", entry.result.detail)

    def _faulted(self, entry: Entry, fault: Fault) -> None:
        name = entry.job.contract
        outcomes: dict[str, Outcome] = {
            "limit": "limited",
            "crash": "crashed",
            "conflict": "conflict",
            "no-call": "stopped",
        }
        self._end(entry, outcomes.get(fault.cause, "fault"), fault.detail)
        self._leave(entry)
        if fault.cause == "crash":
            self._setbacks[name] += 1
        elif fault.cause == "unsaved" or (fault.cause == "error" and not self._rest(name)):
            self._give_up(entry, fault.detail)

    def _landed(self, entry: Entry, closed: list[str]) -> None:
        id, name, result = entry.job.id, entry.job.contract, entry.result
        assert isinstance(result, Ready | Rejected)
        assert self._batch
        self._batch.remove(id)
        del self._faults[name]
        if isinstance(result, Rejected):
            self._on_detour[id] = result.outcome, result.detail
        elif result.gives_up:
            self._on_detour[id] = "gave-up", result.detail
        else:
            if entry.paid:
                self.agenda.paid_work_landed(name, id)
            own = sorted(self.agenda.map.with_dependents([name]).intersection(closed))
            parts = [part for part in self.agenda.map.imports.get(name, ()) if part in self.agenda.open]
            effect = f"closed {listed(own)}" if own else f"it now waits for {listed(parts)}" if parts else ""
            self._on_detour[id] = "landed", "; ".join(filter(None, [result.detail, effect]))
        if not self.ledger.detour:
            self._rejoined(took=True)

    def _rejoined(self, took: bool) -> None:
        for id, (outcome, detail) in self._on_detour.items():
            entry = self.ledger.entries[id]
            if not took:
                self._end(entry, "stopped", f'"{self._run.branch}" moved, so it has to land again')
                self._leave(entry)
                continue
            assert entry.landed
            self._end(entry, outcome, detail, keep=isinstance(entry.result, Rejected), commit=entry.landed.commit)
            if outcome == "low-score":
                self._need(needs.low_score(self._run, entry.job.contract, detail, entry.job.branch))
        self._on_detour.clear()
        self._tell_needs()

    def _check_failed(self, entry: Entry, detail: str) -> None:
        assert self._batch
        self._batch.remove(entry.job.id)
        if self._rest(entry.job.contract):
            self._queued.append(entry.job.id)
        else:
            self._end(entry, "fault", detail)
            self._give_up(entry, detail)

    def _check_ended(self, error: str | None) -> None:
        unchecked = [id for id in self.ledger.under_way if id in (self._batch or ())]
        self._queued[:0], self._batch, self._checked_at = unchecked, None, self._now
        self._unverified = error is not None
        if error is None:
            del self._faults[None]
        elif not self._rest(None):
            self._stop(None, error)

    # Decisions

    def _advance(self) -> None:
        self._resting = {name: until for name, until in self._resting.items() if until > self._now}
        self._requeue_leftovers()
        waits = self._start_jobs()
        if self._in_doubt and not (waits or self._working or self._queued or self._batch is not None):
            # No other contract is left to show whether the agent works.
            self._confirm_doubts("idle")
            self._excuse_doubts()
        is_idle = not (waits or self._working)
        waits += self._start_check(is_idle)
        self.wake_at = min(waits, default=None)
        if is_idle and self._batch is None and not waits:
            self._end_run()

    def _requeue_leftovers(self) -> None:
        """A leftover waits until its contract is Open, as that may itself be published by another."""
        for name in [name for name in self._leftovers if name in self.agenda.open and name not in self.agenda.resting]:
            for left in [left for left in self._leftovers[name] if isinstance(left, Unlanded)]:
                self._drop_leftover(left.job)
                self._decide(events.Recovered(left.job, left.result, left.paid, time=self._now))
                self._queued.append(left.job.id)
                self._recovered.add(left.job.id)

    def _start_jobs(self) -> list[float]:
        """Start what can start now. Returns the times at which more could."""
        if self.ledger.errors or self._unverified or len(self._working) >= self._limits.jobs:
            return []
        entries = self.ledger.under_way
        crashed = {id for id in self._in_doubt if getattr(entries[id].result, "doubt", None) == "crash"}
        busy = {entry.job.contract for id, entry in entries.items() if id not in self._on_detour and id not in crashed}
        promised = sum(entries[id].job.calls - entries[id].calls for id in self._working)
        calls_left = self._limits.max_calls - self.ledger.calls - promised
        self.agenda.out_of_calls = calls_left <= 0

        finished = [task for task in self.agenda.tasks if (left := self._unfinished(task.name)) and left.exit]
        finished = [task for task in finished if task.name not in self.agenda.resting]
        # After a setback the other contracts go first, so that one bad contract is not taken for a bad agent.
        waits = []
        for task in [*finished, *sorted(self.agenda.due(), key=lambda task: self._setbacks[task.name])]:
            name, needs_agent = task.name, task not in finished
            if name in busy or (needs_agent and not self._recovered.isdisjoint(entries.keys() - self._on_detour)):
                continue
            if (until := max(self._resting.get(name, 0), self._health.not_before if needs_agent else 0)) > self._now:
                waits.append(until)
            elif len(self._working) < self._limits.jobs and (job := self._job(task, calls_left)):
                busy.add(name)
                calls_left -= job.calls
                self._start(job)
        return waits

    def _job(self, task: Task, calls_left: int) -> Job | None:
        name, limits, left = task.name, self._limits, self._unfinished(task.name)
        exit = left.exit if left else None
        # A second call, for a reading turn, is not promised where another contract might go without its first.
        wanted = 2 if limits.read_turn or calls_left >= 2 * limits.jobs else 1
        calls = 0 if exit or self.agenda.obstacle(name) else min(wanted, calls_left)
        try_bare = not left and self.agenda.is_worth_a_bare_submit(task) and (calls > 0 or self.agenda.carries(task))
        if not (calls or try_bare or exit):
            return None
        self._jobs += 1
        id = f"{self._run.run}-{self._jobs}"
        return Job(
            id=id,
            contract=name,
            reason=task.reason,
            base=left.job.base if left and exit else self.agenda.commit,
            branch=left.job.branch if left and left.shares_branch else attempt_branch(name, id),
            created=self._now,
            try_bare=try_bare,
            calls=calls,
            follows=left.job.id if left else None,
            resume=left.commit if left else None,
            exit=exit,
            note=left.note if left else "",
        )

    def _start(self, job: Job) -> None:
        self._leftovers.pop(job.contract, None)
        self._working.add(job.id)
        self.agenda.taken_up(job.contract)
        if job.calls:
            self._health.calling(self._now)
        elif job.exit and not (job.follows or "").startswith(self._run.run):
            self._recovered.add(job.id)
        self._decide(events.Started(job, time=self._now))

    def _start_check(self, is_idle: bool) -> list[float]:
        """Hand the merge queue all that waits for it. Returns the times at which to try again."""
        if self._batch is not None or self._faults[None] >= MOST_FAULTS:
            return []
        if None in self._resting:
            return [self._resting[None]]
        rests = {id: self._resting.get(self.ledger.entries[id].job.contract) for id in self._queued}
        batch = [id for id, until in rests.items() if until is None]
        waits = [until for until in rests.values() if until is not None]
        # A run on a detour tries the real branch now and then, and a last time before it ends.
        retry_at = self._checked_at + DETOUR_SECONDS
        last_try = is_idle and not waits and self._checked_at < self._now
        if batch or self._unverified or (self.ledger.detour and (retry_at <= self._now or last_try)):
            self._queued, self._batch = [id for id in self._queued if rests[id] is not None], set(batch)
            self._decide(events.Checking(batch, time=self._now))
            return []
        return [*waits, retry_at] if self.ledger.detour and (waits or not is_idle) else waits

    def _end(self, entry: Entry, outcome: Outcome, detail: str, keep: bool = True, commit: str | None = None) -> None:
        """Without `keep`, the attempt's branch is deleted."""
        job = entry.job
        branch = job.branch if keep and entry.result and entry.result.commit else None
        trial = Trial(job.contract, outcome, detail, branch, round(self._now - entry.started, 3), entry.paid)
        self._decide(events.Ended(job.id, trial, commit, time=self._now))

    def _end_run(self, interrupted: bool = False) -> None:
        if (detour := self.ledger.detour) and not interrupted:
            where = f'All that this run landed is on the branch "{detour.branch}", and the next run lands it.'
            last = next((self.ledger.entries[id].job.contract for id in reversed(self._on_detour)), None)
            reason = f'Could not move "{self._run.branch}". {where}\n{detour.why}'
            self._decide(events.Stopping(reason, time=self._now))
            self._need(needs.fault(self._run, last, reason, detour.branch))
        for entry in list(self.ledger.under_way.values()):
            self._end(entry, "stopped", "the run ended first" if entry.paid else "")
        self.agenda.out_of_calls = self.ledger.calls >= self._limits.max_calls
        self._tell_needs()
        agenda = self.agenda
        self._decide(
            events.RunEnded(agenda.closed(), agenda.open_on_branch(), agenda.left(), interrupted, time=self._now)
        )

    def _stop(self, contract: str | None, reason: str) -> None:
        if not self.ledger.errors:
            self._decide(events.Stopping(reason, time=self._now))
            self._need(needs.fault(self._run, contract, reason, None))

    def _rest(self, name: str | None) -> bool:
        """Count a fault, and put off the next try. Returns whether there is to be one."""
        self._faults[name] += 1
        if again := self._faults[name] < MOST_FAULTS:
            self._resting[name] = self._now + 2 ** (self._faults[name] - 1)
        return again

    def _give_up(self, entry: Entry, why: str) -> None:
        name = entry.job.contract
        self.agenda.resting[name] = "a fault keeps it from going on"
        self._need(needs.fault(self._run, name, why, entry.ended.trial.branch if entry.ended else None))

    def _hold(self, name: str, why: str, branch: str) -> None:
        self.agenda.resting[name] = "its attempt waits for a person"
        self._needs[name, "review"] = needs.review(self._run, name, why, branch)
        if self.ledger.tip:
            self._tell_needs()

    def _need(self, need: Need) -> None:
        self._needs[need.contract, need.kind] = need
        self._decide(events.Needed(need, time=self._now))

    def _tell_needs(self) -> None:
        """Bring the journal's list of needs up to date."""
        current = {(need.contract, need.kind): need for need in needs.on_the_map(self._run, self.agenda)} | self._needs
        for key, need in list(self.ledger.needs.items()):
            if key not in current:
                self._decide(events.Cleared(need, time=self._now))
        for key, need in current.items():
            if self.ledger.needs.get(key) != need:
                self._decide(events.Needed(need, time=self._now))

    def _leave(self, entry: Entry) -> None:
        if left := leftover(entry, entry.result.commit if entry.result else None, same_run=True):
            self._leftovers[entry.job.contract].append(left)

    def _unfinished(self, name: str) -> Unfinished | None:
        return next((left for left in reversed(self._leftovers.get(name, ())) if isinstance(left, Unfinished)), None)

    def _drop_leftover(self, job: Job) -> None:
        if kept := [left for left in self._leftovers.pop(job.contract, ()) if left.job.id != job.id]:
            self._leftovers[job.contract] = kept

    def _decide(self, event: Event) -> None:
        self.ledger.add(event)
        self._decisions.append(event)

    def _decided(self) -> list[Event]:
        decisions, self._decisions = self._decisions, []
        return decisions
