"""Which jobs a run starts, and which agent each gets, and how many calls it may spend."""

import math
from collections import Counter
from collections.abc import Callable, Container, Iterator
from typing import Any

from b2m.agents.presets import UNNAMED, called
from b2m.agents.usage import Spent
from b2m.core.challenge import Step, is_challenged
from b2m.core.checks import for_an_agent
from b2m.core.frontier import Task, in_own_order
from b2m.run import events
from b2m.run.agenda import Agenda
from b2m.run.events import RunStarted
from b2m.run.jobs import (
    AgentJob,
    Build,
    Challenge,
    Draft,
    Job,
    Limits,
    Recheck,
    Submit,
    attempt_branch,
    calls_of,
    is_drafting,
    resumed_by,
)
from b2m.run.ledger import Decisions, Ledger
from b2m.run.recovery import BRANCH, Backoff, Leftovers, Roster, Unfinished


def deadline_of(run: RunStarted) -> float:
    return math.inf if run.limits.max_hours is None else run.time + run.limits.max_hours * 3600


def used_up(ledger: Ledger, calls_left: int, when: float) -> str | None:
    """Why no call may start at the time `when`. A call that tells nothing counts for no money and no tokens."""
    assert ledger.start
    limits = ledger.start.limits
    if calls_left <= 0:
        return "the calls ran out (--max-calls)"
    if limits.max_cost is not None and (ledger.usage.cost_usd or 0) >= limits.max_cost:
        return "the money ran out (--max-cost)"
    if limits.max_tokens is not None and (ledger.usage.tokens or 0) >= limits.max_tokens:
        return "the tokens ran out (--max-tokens)"
    if when >= deadline_of(ledger.start):
        return "the time ran out (--max-hours)"
    return None


def unmeasured(limits: Limits, agent: str | None, spent: Spent, timed_out: bool = False) -> Iterator[str]:
    """A warning for each budget that a call has escaped. The judge's calls have no `agent`."""
    who, table = (called(agent), f"[agents.{agent}]") if agent else ("the judge", "[model]")
    tell = "A command can write cost_usd, input_tokens and output_tokens to the file $B2M_USAGE, as a JSON object."
    if timed_out:
        tell = "One ran into --agent-timeout before it told its usage. --max-calls and --max-hours bound such calls."
    if limits.max_cost is not None and spent.cost_usd is None:
        remedy = tell if spent.tokens is None or agent == UNNAMED else f"Set prices under {table} in b2m.toml."
        yield f"--max-cost cannot count the calls of {who} that tell no cost. {remedy}"
    if limits.max_tokens is not None and spent.tokens is None:
        yield f"--max-tokens cannot count the calls of {who} that tell no tokens. {tell}"


class Dispatch:
    """`working` are the ids of the jobs that have no result yet. `rivals` are other runs on the same branch.

    `failures` has the output of each gate that fails on it.
    """

    def __init__(
        self, decisions: Decisions, agenda: Agenda, roster: Roster, backoff: Backoff, leftovers: Leftovers
    ) -> None:
        self._decisions, self._ledger, self._limits = decisions, decisions.ledger, decisions.run.limits
        self._agenda, self._roster, self._backoff, self._leftovers = agenda, roster, backoff, leftovers
        self.working: set[str] = set()
        self.rivals: frozenset[str] = frozenset()
        self.failures: dict[str, str] = {}
        self._dropped: set[str] = set()
        self._started: set[str] = set()
        self._setbacks: Counter[str] = Counter()
        self._awaited: set[str] = set()

    def set_back(self, name: str) -> None:
        """Let the other contracts go first, so that one bad contract is not taken for a bad agent."""
        self._setbacks[name] += 1

    def wait_for(self, id: str) -> None:
        """Call no agent until this attempt is over. It was paid for already, and may close what else is Open."""
        self._awaited.add(id)

    def stop_waiting_for(self, id: str) -> None:
        self._awaited.discard(id)

    def drop(self, is_needless: Callable[[Job], bool]) -> None:
        for id in sorted(self.working - self._dropped):
            if is_needless(self._ledger.entries[id].job):
                self._dropped.add(id)
                self._decisions.add(events.Dropped(id, time=self._decisions.now))

    def start(self, set_aside: Container[str]) -> list[float]:
        """Start what can start now. Returns the times at which more could.

        A contract has one attempt at a time, but for those that have landed or are `set_aside`.
        """
        if len(self.working) >= self._limits.jobs:
            return []
        active = {id: entry for id, entry in self._ledger.under_way.items() if not (entry.landed or id in set_aside)}
        busy = {entry.job.contract for entry in active.values()}
        self._awaited.intersection_update(active)
        self.weigh_budgets()
        now, deadline, waits = self._decisions.now, deadline_of(self._decisions.run), []
        for task, needs_agent in self._candidates():
            if len(self.working) >= self._limits.jobs:
                break
            if task.name in busy or (needs_agent and (self._awaited or self._would_clash(task.name, busy))):
                continue
            challenges = self._step(task) in ("challenge", "ruling")
            agent, free_at = self._roster.next_for(task.name, self._agenda.attempts_used(task.name), now, challenges)
            if needs_agent and self._would_close_unchallenged(task, agent, busy):
                continue
            until = max(
                self._backoff.until(task.name), free_at if needs_agent and not self._agenda.obstacle(task.name) else 0
            )
            if until == math.inf:
                self._agenda.resting[task.name] = f"{called(agent)} says to try later, for longer than --patience"
            elif until > now:
                waits.append(min(until, deadline) if now < deadline else until)
            elif job := self._job(task, agent):
                busy.add(task.name)
                self._start(job)
        return waits

    def weigh_budgets(self) -> None:
        """The time is up as soon as every agent must wait beyond it."""
        soonest = self._roster.not_before
        when = max(self._decisions.now, soonest if soonest < math.inf else 0)
        self._agenda.used_up = used_up(self._ledger, self._calls_left(), when)

    def _would_clash(self, name: str, busy: set[str]) -> bool:
        """Contracts that have clashed on one file take turns, as only the first of them to finish could land."""
        return any(name in rivals and not busy.isdisjoint(rivals) for rivals in self._ledger.clashes.values())

    def _would_close_unchallenged(self, task: Task, agent: str, busy: set[str]) -> bool:
        """A whole is challenged with the work that closes it. So its last part starts once the others have landed."""
        agenda, is_preset = self._agenda, agent in self._decisions.run.presets
        if task.name not in agenda.map.dependents or task.reason == "rework" or self._step(task):
            return False
        jointly = agenda.closed_with([task.name, *busy]) - agenda.closed_with(busy) - agenda.closed_with([task.name])
        return any(is_challenged(agenda.map.contracts[name], is_preset, self._limits.challenge) for name in jointly)

    def _candidates(self) -> list[tuple[Task, bool]]:
        """Best first, each with whether it needs an agent. Work that has only to be checked needs none.

        A challenge goes before new work, so that a budget is spent on what can land.
        """
        agenda = self._agenda
        finished = [
            task
            for task in agenda.tasks
            if (left := self._unfinished(task)) and left.exit and task.name not in agenda.resting
        ]
        run = self._decisions.run
        due = in_own_order(agenda.due(), run.run, self.rivals) if run.remote else agenda.due()
        due = sorted(due, key=lambda task: (self._setbacks[task.name], not self._step(task)))
        return [(task, False) for task in finished] + [(task, True) for task in due if task not in finished]

    def _unfinished(self, task: Task) -> Unfinished | None:
        left = self._leftovers.unfinished(task.name)
        return left if left and self._agenda.has_use_for(left.job) else None

    def _step(self, task: Task) -> Step | None:
        left = self._unfinished(task)
        return left.step if left else None

    def _calls_left(self) -> int:
        """Those that are neither spent nor promised to a job."""
        entries = (self._ledger.entries[id] for id in self.working)
        return self._limits.max_calls - self._ledger.calls - sum(calls_of(entry.job) - entry.calls for entry in entries)

    def _allowance(self, name: str) -> int:
        """A second call, for a reading turn, is not promised where another contract might go without its first."""
        if self._agenda.obstacle(name):
            return 0
        left = self._calls_left()
        return min(left, 2 if self._limits.read_turn or left >= 2 * self._limits.jobs else 1)

    def _job(self, task: Task, agent: str) -> Job | None:
        name, agenda, left = task.name, self._agenda, self._unfinished(task)
        if left and is_drafting(left.job) != agenda.is_ticket(name):
            left = None  # A person has stated it meanwhile.
        id = f"{self._decisions.run.run}-{len(self._started) + 1}"
        common: dict[str, Any] = {
            "id": id,
            "contract": name,
            "reason": task.reason,
            "base": agenda.commit,
            "branch": left.job.branch if left and left.shares_branch else attempt_branch(name, id),
            "created": self._decisions.now,
            "agent": agent,
            "follows": left.job.id if left else None,
            "challenge": left.challenge if left else None,
        }
        if left and left.exit and left.commit:
            earlier = left.job
            common |= {"base": earlier.base, "agent": earlier.agent}
            may_be_idle = earlier.may_be_idle if isinstance(earlier, Recheck) else bool(resumed_by(earlier))
            return Recheck(
                **common, resume=left.commit, exit=left.exit, drafts=is_drafting(earlier), may_be_idle=may_be_idle
            )
        try_bare = not left and agenda.is_worth_a_bare_submit(task)
        if not (calls := self._allowance(name)):
            return Submit(**common) if try_bare and agenda.carries(task) else None
        if left and left.step:
            # The work stays on its base until its challenge is over, so that all the steps speak of one change.
            common["base"], calls = left.job.base, 1
            if left.step != "mend" and left.commit:
                return Challenge(**common, calls=calls, resume=left.commit)
        if left:
            conversation = left.conversation if left.conversation and left.conversation.agent == agent else None
            common |= {"resume": left.commit, "note": left.note, "conversation": conversation}
        if agenda.is_ticket(name):
            return Draft(**common, calls=calls)
        failure = for_an_agent(self.failures.get(name, "")) if task.reason == "gate-failed" else ""
        return Build(**common, calls=calls, try_bare=try_bare, failure=failure)

    def _start(self, job: Job) -> None:
        self._leftovers.taken_up(job.contract)
        self._agenda.taken_up(job.contract)
        self._started.add(job.id)
        self.working.add(job.id)
        if isinstance(job, AgentJob):
            self._roster.health[job.agent].calling(self._decisions.now)
        elif isinstance(job, Recheck) and job.follows not in self._started:
            self.wait_for(job.id)
        self._decisions.add(events.Started(job, time=self._decisions.now))


DETOUR_SECONDS = 5
GATHER_SECONDS = 5


class Batches:
    """The merge queue takes one batch at a time, which holds all the waiting attempts that are not backing off.

    While `is_tip_stale`, the newest verified commit is no base for new work. Once `is_halted`, no check starts.
    If it `has_joint_passes` when no job is to come, an empty batch has each gate run alone.
    Each batch costs a run of the suite, so it waits a moment for attempts whose agents have finished.
    """

    def __init__(self, decisions: Decisions, backoff: Backoff) -> None:
        self._decisions, self._backoff = decisions, backoff
        self._queued: list[str] = []
        self._batch: list[str] = []
        self._started_at = self._ended_at = self._giving_way_until = self._gathering_until = decisions.now
        self.is_running = False
        self.is_tip_stale = False
        self.is_halted = False
        self.has_joint_passes = False

    @property
    def is_idle(self) -> bool:
        return not (self._queued or self.is_running)

    @property
    def waiting(self) -> int:
        return len(self._queued) + len(self._batch)

    def give_way(self, rivals: int) -> None:
        """After a push, leave each rival the time to verify it and to check a batch of its own.

        Else the runner that pushed last, and so has nothing to verify, would win every race.
        """
        now = self._decisions.now
        self._giving_way_until = now + 2 * (now - self._started_at) * max(rivals, 1)

    def queue(self, id: str) -> None:
        if not self._queued:
            self._gathering_until = self._decisions.now + GATHER_SECONDS
        self._queued.append(id)

    def answered(self, id: str) -> None:
        self._batch.remove(id)

    def ended(self, failed: bool) -> None:
        """What the batch had no answer for goes first in the next."""
        self._queued, self._batch = [*self._batch, *self._queued], []
        self.is_running, self.is_tip_stale, self._ended_at = False, failed, self._decisions.now

    def start(self, is_last: bool) -> list[float]:
        """Start a check if one is due. Returns the times at which one could be. `is_last`: no job is to come."""
        now, ledger = self._decisions.now, self._decisions.ledger
        if self.is_running or self.is_halted or self._backoff.is_given_up(BRANCH):
            return []
        if (until := self._backoff.until(BRANCH)) > now:
            return [until]
        if self._queued and now < self._gathering_until and self._is_company_near():
            return [self._gathering_until]
        due_at = {id: self._backoff.until(ledger.entries[id].job.contract) for id in self._queued}
        if not is_last:
            due_at = {id: max(until, self._giving_way_until) for id, until in due_at.items()}
        batch = [id for id, until in due_at.items() if until <= now]
        waits = [until for until in due_at.values() if until > now]
        is_due = bool(batch) or self.is_tip_stale or (self.has_joint_passes and is_last and not ledger.errors)
        # A run on a detour tries the real branch now and then, and a last time before it ends.
        if ledger.detour and is_last and not waits:
            is_due |= self._ended_at < now
        elif ledger.detour:
            waits.append(retry_at := self._ended_at + DETOUR_SECONDS)
            is_due |= retry_at <= now
        if not is_due:
            return waits
        self._queued, self._batch, self.is_running = [id for id in due_at if due_at[id] > now], list(batch), True
        self._started_at = now
        self._decisions.add(events.Checking(batch, time=now))
        return []

    def _is_company_near(self) -> bool:
        ledger = self._decisions.ledger
        has_suite = bool(ledger.tip and ledger.tip.has_suite)
        return has_suite and any(entry.stage == "testing" for entry in ledger.under_way.values())
