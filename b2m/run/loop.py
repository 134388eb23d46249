"""Every transition of an unattended run. Nothing here does I/O or reads a clock.

`Loop.step` takes one piece of news and returns the decisions that follow from it. An attempt goes:

    Started -> Calling -> Returned -> Concluded -+- Ready, Rejected, Asks -> Checking -> Landed -> Ended
                                                 +- NeedsPerson, Fault ------------------------> Ended

A Ready whose challenge is not over ends at once, and is left over for the job that takes the next step.
The merge queue may turn a Ready into a Rejected, which is then checked in as a dead end, or into a conflict. Three
things can keep an attempt waiting on the way:

- A rejection of an agent that did nothing or crashed waits for the next call to show whether the agent
  works at all. If it does not, the run stops, and none of those count.
- After a fault, its contract backs off for a moment. Then a new job goes on from the work that is left over.
- Work lands on the run's own branch, and its attempt ends once the real branch has followed. While a person's busy
  checkout keeps that behind, the journal calls it a detour.

This file says where each piece of news leads. Its parts each answer one question:

    Agenda                Which contracts are worth an attempt?
    Dispatch              Which jobs start, with how many calls?
    Roster                Which agent may be called?
    Batches               What goes to the merge queue, and when?
    UnconfirmedFailures   Which rejections wait for a sign that their agent works?
    Backoff               When is a fault tried again?
    Leftovers             What work is there to go on from?
    Needs                 What waits for a person?
"""

import math
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from b2m.agents.presets import called
from b2m.agents.usage import Spent
from b2m.core.map import Map
from b2m.core.status import Standing
from b2m.run import events
from b2m.run.agenda import Agenda, Needs, fault, is_needless, low_score, review
from b2m.run.dispatch import Batches, Dispatch, deadline_of, unmeasured
from b2m.run.events import Event
from b2m.run.jobs import AgentJob, Asks, Exit, Fault, NeedsPerson, Outcome, Ready, Rejected, Trial, is_drafting, step_of
from b2m.run.ledger import Decisions, Entry
from b2m.run.recovery import BRANCH, MOST_IN_A_ROW, Backoff, Leftover, Leftovers, Roster, UnconfirmedFailures
from b2m.system.errors import listed

_HELD = "its attempt waits for a person"
_OUTCOME_OF_FAULT: dict[str, Outcome] = {
    "limit": "limited",
    "key": "stopped",
    "crash": "crashed",
    "overflow": "fault",
    "conflict": "conflict",
    "no-call": "stopped",
    "needless": "dropped",
    "unsaved": "fault",
    "error": "fault",
}
_OUTCOME_BEFORE: dict[str, tuple[Outcome, str]] = {
    "challenge": ("built", "it waits to be challenged"),
    "mend": ("challenged", "it goes back to its builder"),
    "ruling": ("built", "its criteria wait to be ruled on again"),
}


class Tip(Struct, frozen=True):
    """News that a commit of the branch has been verified. It is too large for the journal, which gets less.

    `uncheckable` says why no work on some contracts could land. `rivals` are the other runs that have landed there
    since this one began. `failures` has the output of each gate that fails there. `has_joint_passes` says that
    some have yet to pass alone.
    """

    time: float
    commit: str
    map: Map
    standing: Standing
    uncheckable: dict[str, str] = {}
    rivals: frozenset[str] = frozenset()
    failures: dict[str, str] = {}
    has_joint_passes: bool = False


class Loop:
    """`held` are the attempts of earlier runs that wait for a person, and `leftovers` what those runs did not finish.

    Unless there is other news, the driver sends `Woke` at `wake_at`. The run is over once `ledger.end` is set.
    """

    def __init__(
        self, run: events.RunStarted, under: str | None, held: Iterable[Trial], leftovers: Iterable[Leftover]
    ) -> None:
        self._run = run
        self._decisions = Decisions(run)
        self.ledger = self._decisions.ledger
        self.agenda = Agenda(under, run.limits.attempts, run.limits.draft or run.limits.trust_drafts)
        self.wake_at: float | None = None
        self._roster = Roster(run.agents, run.limits.patience, run.challenger)
        self._backoff = Backoff()
        self._leftovers = Leftovers(leftovers)
        self._unconfirmed = UnconfirmedFailures(self._decisions)
        self._batches = Batches(self._decisions, self._backoff)
        self._dispatch = Dispatch(self._decisions, self.agenda, self._roster, self._backoff, self._leftovers)
        self._needs = Needs(self._decisions, self.agenda)
        # How each attempt that has landed is to end, once the real branch has it.
        self._landings: list[tuple[Entry, Outcome, str]] = []
        for trial in held:
            self._hold(trial.contract, trial.detail, str(trial.branch))

    def step(self, news: Event | Tip) -> list[Event]:
        """Nothing is decided before the first `Tip`."""
        self._take(news)
        if self.ledger.tip:
            self._advance()
        return self._decisions.hand_over()

    def preview(self, tip: Tip) -> list[str]:
        """End the run before it starts anything, and say what it would have."""
        self._take(tip)
        self._end_run()
        return [task.name for task in self.agenda.due()]

    def abort(self, now: float, late: Iterable[Event | Tip], error: str | None) -> list[Event]:
        """End the run at once, on an `error` or an interruption. `late` is the news that came while it stopped."""
        for news in late:
            self._take(news)
        self._decisions.now = now
        if error:
            self._stop(None, error)
        self._end_run(interrupted=error is None)
        return self._decisions.hand_over()

    @property
    def is_settled(self) -> bool:
        """Whether the branch should be at the run's tip. Only then is `Moved` news."""
        batches = self._batches
        return not (batches.is_running or batches.is_tip_stale or self.ledger.detour or self.ledger.errors)

    @property
    def _now(self) -> float:
        return self._decisions.now

    def _take(self, news: Event | Tip) -> None:
        self._decisions.now = max(self._now, news.time)
        if not isinstance(news, Tip):
            self.ledger.add(news)
        match news:
            case Tip():
                self._follow(news)
            case events.Returned(attempt=id) if not (news.exit.is_turned_away or news.exit.is_crash):
                self._note_spending(self.ledger.entries[id].job.agent, self.ledger.spent_by(id), news.exit.timed_out)
            case events.Voted():
                self._note_spending(None, news.spent)
            case events.Concluded(attempt=id):
                self._concluded(self.ledger.entries[id])
            case events.Landed(attempt=id):
                self._landed(self.ledger.entries[id], news.closed)
            case events.CheckFailed(attempt=id):
                self._check_failed(self.ledger.entries[id], news.detail)
            case events.CheckEnded():
                self._check_ended(news)
            case events.HeldElsewhere(trial=trial):
                self._hold(trial.contract, trial.detail, str(trial.branch))
                self._dispatch.drop(lambda job: job.contract == trial.contract)
                if self.ledger.tip:
                    self._needs.tell()
            case events.Moved():
                self._moved(news.answered)
            case events.Stopping():
                self._batches.is_halted = True
                self._needs.add(fault(self._run, None, news.reason, None))
                self._needs.tell()
            case events.Rejoined(took=True):
                self.agenda.reached_branch()
                self._tell_tip()
                self._end_landings()
            case events.Rejoined():
                self._overtaken()

    def _advance(self) -> None:
        """Start all that the news allows. If that is nothing, and nothing is to come, the run is over."""
        waits: list[float] = []
        if not self._batches.is_tip_stale:
            self._recover()
            # Work that cannot land for now is hidden from other runners, who may do it again.
            is_backed_up = self._run.remote and self._batches.waiting >= self._run.limits.jobs
            if not (self.ledger.errors or is_backed_up):
                waits = self._dispatch.start(set_aside=self._unconfirmed.crashes())
        is_last = not (waits or self._dispatch.working)
        if self._unconfirmed and is_last and self._batches.is_idle and not self._batches.is_tip_stale:
            # No other contract is left to show whether the agent works.
            self._settle_unconfirmed(idleness_counts=True)
        if self._run.limits.watch and not (self.ledger.errors or self.agenda.used_up):
            waits.append(deadline_of(self._run))
            is_last = False
        waits += self._batches.start(is_last)
        self.wake_at = min(waits, default=None)
        if is_last and not (waits or self._batches.is_running):
            self._end_run()

    # Results

    def _concluded(self, entry: Entry) -> None:
        if entry.job.id in self._dispatch.working:
            self._dispatch.working.remove(entry.job.id)
            if entry.exit and entry.calls:
                self._note_health(entry, entry.exit)
        else:
            self._batches.answered(entry.job.id)
        self._send_on(entry)
        if self.ledger.errors:
            self._settle_unconfirmed()

    def _recover(self) -> None:
        """A result that was left over waits until its contract is Open, as that may itself be published by another."""
        agenda = self.agenda
        for left in self._leftovers.take_unlanded(
            lambda job: agenda.has_use_for(job) and job.contract not in agenda.resting
        ):
            self._decisions.add(events.Recovered(left.job, left.result, left.paid, time=self._now))
            self._dispatch.wait_for(left.job.id)
            self._send_on(self.ledger.entries[left.job.id])

    def _send_on(self, entry: Entry) -> None:
        """Send an attempt to where its result leads."""
        match result := entry.result:
            case Rejected() | Fault(cause="conflict") if not entry.paid:
                self._decisions.end(entry, "refused", "a bare submit was not enough", keep=False)
            case Rejected(doubt="idle" | "crash"):
                self._dispatch.set_back(entry.job.contract)
                self._dispatch.stop_waiting_for(entry.job.id)
                self._unconfirmed.add(entry, result)
                if result.doubt == "crash":
                    self._leftovers.keep(entry)
            case Ready() if step := step_of(result):
                self._decisions.end(entry, *_OUTCOME_BEFORE[step])
                self._leftovers.keep(entry)
            case Ready() | Rejected() | Asks():
                self._batches.queue(entry.job.id)
            case NeedsPerson():
                self._hold(entry.job.contract, result.detail, entry.job.branch)
                self._needs.tell()
                self._decisions.end(entry, "held", result.detail)
            case Fault():
                self._faulted(entry, result)

    def _faulted(self, entry: Entry, fault: Fault) -> None:
        name = entry.job.contract
        self._decisions.end(entry, _OUTCOME_OF_FAULT[fault.cause], fault.detail)
        self._leftovers.keep(entry)
        match fault.cause:
            case "crash":
                self._dispatch.set_back(name)
            case "overflow" if entry.calls and not self._roster.overflowed(name, entry.job.agent):
                self._give_up(entry, f"Split it, or add an agent with a larger context to --with, as {fault.detail}")
            case "error" if self._backoff.fault(name, self._now):
                if not entry.paid:
                    self.agenda.not_tried(name)
            case "error" | "unsaved":
                self._give_up(entry, fault.detail)

    # The agent

    def _note_spending(self, agent: str | None, spent: Spent, timed_out: bool = False) -> None:
        for warning in unmeasured(self._run.limits, agent, spent, timed_out):
            self._warn(warning)

    def _note_health(self, entry: Entry, exit: Exit) -> None:
        """What a call shows of the agent itself."""
        name, agent = entry.job.contract, entry.job.agent
        health, who = self._roster.health[agent], called(agent)
        said = f"It said: {exit.words}" if exit.words else "It said nothing."
        match entry.result:
            case Fault(cause="limit"):
                wait = f" Its limit ends in {(exit.until - self._now) / 3600:,.1f} hours." if exit.until else ""
                impatient = f"Gave up on {who}, which says to try later for longer than --patience.{wait} {said}"
                if health.limited(entry.started, self._now, exit.until):
                    self._pause(agent, "limit", exit.words)
                elif self._roster.not_before < math.inf:
                    self._warn(impatient)
                else:
                    self._stop(name, impatient)
            case Fault(cause="key"):
                self._stop(name, f"Stopped, as the key or the account of {who} was refused. {said}")
            case Fault(cause="crash") | Rejected(doubt="crash"):
                if health.crashed(entry.started, self._now):
                    self._pause(agent, "crash", exit.words)
                else:
                    why = f"Stopped after {MOST_IN_A_ROW} crashes in a row: {who} exited {exit.code}."
                    self._stop(name, f"{why} {said}")
            case Rejected(doubt="idle"):
                if not health.idled(name):
                    self._stop(name, f"Stopped, as {who} did nothing on {MOST_IN_A_ROW} contracts in a row. {said}")
            case Ready() | Rejected() | Asks() | NeedsPerson():
                self._settle_unconfirmed(agent, idleness_counts=True, crash_counts=health.failed_once)
                health.worked()

    def _pause(self, agent: str, cause: Literal["limit", "crash"], words: str) -> None:
        """A call that was under way may still crash after its agent has been given up on."""
        if (until := self._roster.health[agent].not_before) < math.inf:
            self._decisions.add(events.Paused(until, cause, words, agent, time=self._now))

    def _settle_unconfirmed(
        self, agent: str | None = None, idleness_counts: bool = False, crash_counts: bool = False
    ) -> None:
        for entry in self._unconfirmed.settle(agent, idleness_counts=idleness_counts, crash_counts=crash_counts):
            self._leftovers.drop(entry.job)
            self._batches.queue(entry.job.id)

    # The merge queue

    def _follow(self, tip: Tip) -> None:
        self.agenda.follow(tip.commit, tip.map, tip.standing, self.ledger.detour is None, tip.uncheckable)
        self._batches.is_tip_stale, self._batches.has_joint_passes = False, tip.has_joint_passes
        self._dispatch.failures = tip.failures
        if self._run.remote:
            self._dispatch.rivals = tip.rivals
            self._dispatch.drop(lambda job: is_needless(job, tip.map, tip.standing))
            # What an agent does without the answer to another runner's question would go against it, or ask again.
            self._dispatch.drop(lambda job: isinstance(job, AgentJob) and job.contract in self.agenda.questions)
        self._tell_tip()
        self._tell_left()
        self._needs.tell()

    def _tell_tip(self) -> None:
        agenda = self.agenda
        counts = len(agenda.closed()), len(agenda.open), agenda.new_dead_ends()
        has_suite = agenda.map.settings.suite is not None
        told = self.ledger.outputs
        news = {name: output for name, output in self._dispatch.failures.items() if output != told.get(name)}
        self._decisions.add(events.TipVerified(agenda.commit, *counts, agenda.failed, has_suite, news, time=self._now))

    def _tell_left(self) -> None:
        told, now = self.ledger.left, self.agenda.skipped
        if changed := {name: now.get(name) for name in told | now if told.get(name) != now.get(name)}:
            self._decisions.add(events.Left(changed, time=self._now))

    def _landed(self, entry: Entry, closed: list[str]) -> None:
        name, agenda = entry.job.contract, self.agenda
        self._batches.answered(entry.job.id)
        self._backoff.worked(name)
        if self._run.remote:
            self._batches.give_way(len(self._dispatch.rivals))
        match result := entry.result:
            case Rejected():
                self._landings.append((entry, result.outcome, result.detail))
            case Asks():
                self._landings.append((entry, "asked", result.detail))
            case Ready(gives_up=True):
                self._landings.append((entry, "gave-up", result.detail))
            case Ready():
                if entry.paid and not is_drafting(entry.job):
                    agenda.paid_work_landed(name, entry.job.id)
                above = agenda.map.with_dependents([name])
                own, red = sorted(above.intersection(closed)), sorted(above.intersection(agenda.failed))
                parts = [part for part in agenda.map.imports.get(name, ()) if part in agenda.open]
                effect = f"closed {listed(own)}" if own else f"it now waits for {listed(parts)}" if parts else ""
                trouble = f"the gate of {listed(red)} fails" if red else ""
                remark = result.challenge.summary() if result.challenge else ""
                self._landings.append(
                    (entry, "landed", "; ".join(filter(None, [result.detail, effect, trouble, remark])))
                )
        if not self.ledger.detour:
            self._end_landings()

    def _end_landings(self) -> None:
        for entry, outcome, detail in self._landings:
            assert entry.landed
            keep = entry.result.has_work if isinstance(entry.result, Asks) else isinstance(entry.result, Rejected)
            self._decisions.end(entry, outcome, detail, keep, entry.landed.commit)
            self._leftovers.keep(entry)
            if outcome == "low-score":
                self._needs.add(low_score(self._run, entry.job.contract, detail, entry.job.branch))
        self._landings.clear()
        self._needs.tell()

    def _overtaken(self) -> None:
        """A person has moved the branch, so the detour is dropped."""
        for entry, _, _ in self._landings:
            self._decisions.end(entry, "stopped", f'"{self._run.branch}" moved, so it has to land again')
            self._leftovers.keep(entry)
        self._landings.clear()
        self._batches.is_tip_stale = True

    def _check_failed(self, entry: Entry, detail: str) -> None:
        self._batches.answered(entry.job.id)
        if self._backoff.fault(entry.job.contract, self._now):
            self._batches.queue(entry.job.id)
        else:
            self._decisions.end(entry, "fault", detail)
            self._give_up(entry, detail)

    def _check_ended(self, news: events.CheckEnded) -> None:
        self._batches.ended(failed=news.error is not None)
        backoff, patience = self._backoff, self._run.limits.patience
        if news.error is None:
            backoff.worked(BRANCH)
        elif not (backoff.offline(self._now, patience) if news.offline else backoff.fault(BRANCH, self._now)):
            self._stop(None, news.error)

    # What is left to a person

    def _hold(self, name: str, why: str, branch: str) -> None:
        self.agenda.resting[name] = _HELD
        self._needs.add(review(name, why, branch))

    def _moved(self, answered: list[str]) -> None:
        """No job starts until the new tip is verified, so none can miss a person's answer."""
        self._batches.is_tip_stale = True
        for name in self._needs.drop_reviews(answered):
            if self.agenda.resting.get(name) == _HELD:
                del self.agenda.resting[name]

    def _give_up(self, entry: Entry, why: str) -> None:
        name = entry.job.contract
        self.agenda.resting[name] = "a fault keeps it from going on"
        self._needs.add(fault(self._run, name, why, entry.ended.trial.branch if entry.ended else None))
        self._needs.tell()

    def _warn(self, text: str) -> None:
        if text not in self.ledger.warnings:
            self._decisions.add(events.Warned(text, time=self._now))

    def _stop(self, contract: str | None, reason: str) -> None:
        """Only the first reason is told."""
        if not self.ledger.errors:
            self._fail(contract, reason, None)

    def _fail(self, contract: str | None, reason: str, branch: str | None) -> None:
        self._decisions.add(events.Stopping(reason, time=self._now))
        self._needs.add(fault(self._run, contract, reason, branch))
        self._needs.tell()

    def _end_run(self, interrupted: bool = False) -> None:
        agenda = self.agenda
        if (detour := self.ledger.detour) and not interrupted:
            where = f'All that this run landed is on the branch "{detour.branch}", and the next run lands it.'
            last = self._landings[-1][0].job.contract if self._landings else None
            self._fail(last, f'Could not move "{self._run.branch}". {where}\n{detour.why}', detour.branch)
        for entry in list(self.ledger.under_way.values()):
            self._decisions.end(entry, "stopped", "the run ended first" if entry.paid else "")
        self._dispatch.working.clear()
        self._dispatch.weigh_budgets()
        self._needs.tell()
        self._decisions.add(
            events.RunEnded(agenda.closed(), agenda.open_on_branch(), agenda.left(), interrupted, time=self._now)
        )
