"""What a run hands to the merge queue, and when."""

from b2m.kernel.runs import events
from b2m.kernel.runs.decisions import Decisions
from b2m.kernel.runs.rests import BRANCH, Rests

DETOUR_SECONDS = 5


class Checks:
    """The merge queue takes one batch at a time, and that holds all the attempts that are waiting and not at rest.

    While `is_tip_stale`, the newest verified commit is no base for new work. Once `is_halted`, no check starts.
    """

    def __init__(self, decisions: Decisions, rests: Rests) -> None:
        self._decisions, self._rests = decisions, rests
        self._queued: list[str] = []
        self._batch: list[str] = []
        self._started_at = self._ended_at = self._giving_way_until = decisions.now
        self.is_running = False
        self.is_tip_stale = False
        self.is_halted = False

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
        if self.is_running or self.is_halted or self._rests.is_given_up(BRANCH):
            return []
        if (until := self._rests.until(BRANCH)) > now:
            return [until]
        rests = {id: self._rests.until(ledger.entries[id].job.contract) for id in self._queued}
        if not is_last:
            rests = {id: max(until, self._giving_way_until) for id, until in rests.items()}
        batch = [id for id, until in rests.items() if until <= now]
        waits = [until for until in rests.values() if until > now]
        is_due = bool(batch) or self.is_tip_stale
        # A run on a detour tries the real branch now and then, and a last time before it ends.
        if ledger.detour and is_last and not waits:
            is_due |= self._ended_at < now
        elif ledger.detour:
            waits.append(retry_at := self._ended_at + DETOUR_SECONDS)
            is_due |= retry_at <= now
        if not is_due:
            return waits
        self._queued, self._batch, self.is_running = [id for id in rests if rests[id] > now], list(batch), True
        self._started_at = now
        self._decisions.add(events.Checking(batch, time=now))
        return []
