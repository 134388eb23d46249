"""How a run gets over faults: its pauses, each agent's health, and what an attempt with no verdict leaves."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec import Struct, structs

from b2m.core.challenge import ChallengeState, Step
from b2m.run import events
from b2m.run.jobs import (
    VERDICTS,
    Asks,
    Challenge,
    Conversation,
    Exit,
    Fault,
    Job,
    NeedsPerson,
    Ready,
    Rejected,
    resumed_by,
    step_of,
)
from b2m.run.ledger import Decisions, Entry, Ledger


class Unlanded(Struct, frozen=True):
    """A result that has only to go through the merge queue, or to be put before a person."""

    job: Job
    result: Ready | Rejected | Asks | NeedsPerson
    paid: bool


class Unfinished(Struct, frozen=True):
    """Work for the next job to start from. With `exit`, its agent had finished, and it has only to be checked.

    That job keeps its work on the same branch if `shares_branch`. Else this one's stays as it is, for a person to see.
    A `conversation` that was cut short is worth going on with, even if it has changed no file yet.
    If a step of its `challenge` is due, the next job takes that step.
    """

    job: Job
    commit: str | None
    exit: Exit | None
    shares_branch: bool
    note: str = ""
    conversation: Conversation | None = None
    challenge: ChallengeState | None = None

    @property
    def step(self) -> Step | None:
        return self.challenge.due if self.challenge else None


Leftover = Unlanded | Unfinished


class Leftovers:
    """Those that a run has yet to take up, oldest first."""

    def __init__(self, earlier: Iterable[Leftover]) -> None:
        self._unlanded: list[Unlanded] = []
        self._unfinished: dict[str, Unfinished] = {}
        for left in earlier:
            self._add(left)

    def keep(self, entry: Entry) -> None:
        """Keep what an attempt of this run leaves, if anything."""
        if left := leftover(entry, entry.result.commit if entry.result else None, same_run=True):
            self._add(left)

    def take_unlanded(self, is_wanted: Callable[[Job], bool]) -> list[Unlanded]:
        """Those whose job `is_wanted`."""
        taken = [left for left in self._unlanded if is_wanted(left.job)]
        self._unlanded = [left for left in self._unlanded if left not in taken]
        return taken

    def unfinished(self, name: str) -> Unfinished | None:
        return self._unfinished.get(name)

    def taken_up(self, name: str) -> None:
        self._unfinished.pop(name, None)

    def drop(self, job: Job) -> None:
        """No job is to start from this one's work."""
        if (left := self.unfinished(job.contract)) and left.job.id == job.id:
            del self._unfinished[job.contract]

    def _add(self, left: Leftover) -> None:
        if isinstance(left, Unlanded):
            self._unlanded.append(left)
        else:
            self._unfinished[left.job.contract] = left


def leftover(entry: Entry, commit: str | None, same_run: bool) -> Leftover | None:
    """`commit` is what the attempt's branch holds."""
    job, result = entry.job, entry.result
    if entry.ended and entry.ended.trial.outcome in (*VERDICTS, "held", "dropped"):
        return None
    state = (result and result.challenge) or job.challenge
    if step_of(result) or (isinstance(job, Challenge) and state and state.due):
        # A person who deletes the branch turns the work down.
        return Unfinished(job, commit, None, shares_branch=True, challenge=state) if commit else None
    left = _leftover(entry, commit, same_run)
    if state and isinstance(left, Unfinished):
        return structs.replace(left, challenge=state, shares_branch=left.shares_branch or bool(state.due))
    return left


def _leftover(entry: Entry, commit: str | None, same_run: bool) -> Leftover | None:
    job, result = entry.job, entry.result
    if isinstance(result, Asks) and entry.ended and entry.ended.trial.outcome == "asked":
        return Unfinished(job, commit, None, shares_branch=True) if commit and result.has_work else None
    if isinstance(result, Rejected) and not entry.paid:
        return None  # A bare submit that was not enough is no dead end.
    if isinstance(result, Ready | Asks | NeedsPerson) or (isinstance(result, Rejected) and not result.doubt):
        # A person who deletes the branch turns the work down.
        return Unlanded(job, result, entry.paid) if commit or not result.commit else None
    is_cut_short = not entry.exit or entry.exit.is_turned_away
    conversation = entry.conversation if is_cut_short else None
    if not (commit := commit or resumed_by(job)) or not (entry.paid or resumed_by(job)):
        return Unfinished(job, None, None, True, conversation=conversation) if same_run and conversation else None
    unchecked = result is None or (isinstance(result, Fault) and result.cause == "error")
    if unchecked and not is_cut_short:
        return Unfinished(job, commit, entry.exit, shares_branch=True)
    if isinstance(result, Rejected):
        return Unfinished(job, commit, None, shares_branch=False, note=result.detail)
    note = result.note if isinstance(result, Fault) else ""
    return Unfinished(job, commit, None, shares_branch=same_run, note=note, conversation=conversation)


def left_by(runs: Iterable[Ledger], branches: Mapping[str, str]) -> list[Leftover]:
    """What earlier runs, oldest first, have left. `branches` gives the commit of each attempt's branch."""
    entries = {id: entry for run in runs for id, entry in run.entries.items()}
    followed = {entry.job.follows for entry in entries.values()}
    last = (entry for id, entry in entries.items() if id not in followed)
    return [left for entry in last if (left := leftover(entry, branches.get(entry.job.branch), same_run=False))]


MOST_IN_A_ROW = 3
FIRST_WAIT = 2
LONGEST_WAIT = 600
# After a wait, calls start this far apart until one succeeds, so that a limit which still holds costs one call.
PROBE_SECONDS = 30


class Health:
    """No call of one agent starts before `not_before`, which is infinite once the patience for it has run out.

    An outage hits every call that is under way. So a failure counts only if its call began after the last that did.
    """

    def __init__(self, patience: float) -> None:
        self._patience = patience
        self._failed_at = float("-inf")
        self.worked()

    def worked(self) -> None:
        """A call has done some work, good or bad, so whatever was wrong is over."""
        self._paused_until = self._next_probe = 0.0
        self._outages = self._failures = 0
        self._wait = self._waited = 0.0
        self._idle_on: set[str] = set()

    @property
    def not_before(self) -> float:
        return max(self._paused_until, self._next_probe)

    @property
    def failed_once(self) -> bool:
        """Whether one call alone has failed since the last that worked. That is no sign of an outage."""
        return self._failures == 1

    @property
    def is_limited(self) -> bool:
        return self._waited > 0 or self.not_before == math.inf

    def calling(self, now: float) -> None:
        if self._waited:
            self._next_probe = now + min(self._wait, PROBE_SECONDS)

    def limited(self, began: float, now: float, until: float | None = None) -> bool:
        """The agent said to try later, and perhaps `until` when. Returns whether there is patience for that."""
        self._failures += 1
        if self._is_new(began, now):
            self._wait = min(2 * self._wait or FIRST_WAIT, LONGEST_WAIT, self._patience - self._waited)
            self._waited += self._wait
            self._pause(now + self._wait if self._wait > 0 else math.inf)
        if until and until > self.not_before:
            self._waited += until - max(self.not_before, now)
            self._pause(until if self._waited <= self._patience else math.inf)
        return self.not_before < math.inf

    def crashed(self, began: float, now: float) -> bool:
        """Returns whether the run may go on."""
        self._failures += 1
        if self._is_new(began, now):
            self._pause(now + 2**self._outages)
            self._outages += 1
        return self._outages < MOST_IN_A_ROW

    def idled(self, contract: str) -> bool:
        """The agent did nothing, and reported no failure. Returns whether the run may go on."""
        self._idle_on.add(contract)
        return len(self._idle_on) < MOST_IN_A_ROW

    def _pause(self, until: float) -> None:
        self._paused_until, self._next_probe = max(self._paused_until, until), 0

    def _is_new(self, began: float, now: float) -> bool:
        if is_new := began > self._failed_at:
            self._failed_at = now
        return is_new


class Roster:
    """A run's agents. The nth has a contract's nth attempt, and the last has all that come after.

    A contract that overflows an agent's context goes on to the next. A `challenger` has all the challenges.
    """

    def __init__(self, names: Sequence[str], patience: float, challenger: str | None = None) -> None:
        self._names, self._challenger = names, challenger
        self.health = {name: Health(patience) for name in (*names, *filter(None, [challenger]))}
        # For each contract, the place of the first agent whose context it has not overflowed.
        self._first: Counter[str] = Counter()

    @property
    def not_before(self) -> float:
        """When the first of them may be called."""
        return min(health.not_before for health in self.health.values())

    def overflowed(self, contract: str, agent: str) -> bool:
        """Returns whether there is to be another try. The last agent gets a second, as a new conversation may do."""
        self._first[contract] = max(self._first[contract], self._names.index(agent)) + 1
        return self._first[contract] <= len(self._names)

    def next_for(self, contract: str, attempts_used: int, now: float, challenges: bool = False) -> tuple[str, float]:
        """The agent to call, and the earliest time for that. Each stands in while those before it wait on a limit."""
        if challenges and self._challenger:
            return self._challenger, self.health[self._challenger].not_before
        choices = []
        for name in self._names[min(max(attempts_used, self._first[contract]), len(self._names) - 1) :]:
            choices.append((name, self.health[name].not_before))
            if not self.health[name].is_limited:
                break
        return min(choices, key=lambda choice: max(choice[1], now))


MOST_FAULTS = 5
LONGEST_OFFLINE_WAIT = 60
# It stands for the run's branch, where a contract's name is expected.
BRANCH = None


class Backoff:
    """The faults of each contract, and of the branch. The wait after each doubles from one second."""

    def __init__(self) -> None:
        self._faults: Counter[str | None] = Counter()
        self._until: dict[str | None, float] = {}
        self._offline_since: float | None = None

    def fault(self, name: str | None, now: float) -> bool:
        """Count a fault, and put off the next try. Returns whether there is to be one."""
        self._faults[name] += 1
        if self.is_given_up(name):
            return False
        self._until[name] = now + 2 ** (self._faults[name] - 1)
        return True

    def offline(self, now: float, patience: float) -> bool:
        """The branch's remote is out of reach, which may last. Returns whether there is to be another try."""
        self._offline_since = self._offline_since or now
        if (waited := now - self._offline_since) >= patience:
            self._faults[BRANCH] = MOST_FAULTS
        self._until[BRANCH] = now + min(max(waited, 1), LONGEST_OFFLINE_WAIT)
        return not self.is_given_up(BRANCH)

    def worked(self, name: str | None) -> None:
        del self._faults[name]
        if name is BRANCH:
            self._offline_since = None

    def until(self, name: str | None) -> float:
        """When it may be tried again, which may be long ago."""
        return self._until.get(name, 0)

    def is_given_up(self, name: str | None) -> bool:
        return self._faults[name] >= MOST_FAULTS


class UnconfirmedFailures:
    """The rejections that may be the moment's fault, as their agent did nothing or crashed.

    Each waits until later calls show whether the agent works. Then it is confirmed, and goes on to be a dead end, or it
    is excused, and costs nothing.
    """

    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self._waiting: list[tuple[Entry, Rejected]] = []

    def __bool__(self) -> bool:
        return bool(self._waiting)

    def add(self, entry: Entry, rejected: Rejected) -> None:
        self._waiting.append((entry, rejected))

    def crashes(self) -> set[str]:
        """The ids of those that crashed. Their contracts need not wait for them."""
        return {entry.job.id for entry, rejected in self._waiting if rejected.doubt == "crash"}

    def settle(self, agent: str | None, *, idleness_counts: bool, crash_counts: bool) -> list[Entry]:
        """Of those of one `agent`, or of all, confirm those that count and return them. The rest are excused.

        A crash in an earlier run never counts, as this one cannot tell whether it was part of an outage.
        """
        confirmed, decisions = [], self._decisions
        settled = [each for each in self._waiting if agent in (None, each[0].job.agent)]
        self._waiting = [each for each in self._waiting if agent not in (None, each[0].job.agent)]
        for entry, rejected in settled:
            crashed = rejected.doubt == "crash"
            if (crash_counts and entry.calls) if crashed else idleness_counts:
                decisions.add(events.Concluded(entry.job.id, structs.replace(rejected, doubt=None), time=decisions.now))
                confirmed.append(entry)
            else:
                decisions.end(entry, "crashed" if crashed else "idle", rejected.detail)
        return confirmed
