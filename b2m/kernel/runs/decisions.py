"""Where each part of a run's loop puts what it decides."""

from b2m.kernel.agents.outcomes import Outcome, Trial
from b2m.kernel.runs import events
from b2m.kernel.runs.events import Event
from b2m.kernel.runs.ledger import Entry, Ledger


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
