"""A run's errands to its remote, but for landings: pushing kept branches, and fetching what other runners did."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from b2m.host.agents.sharing import Shared, unshared
from b2m.host.checkouts.remote import Unreachable
from b2m.host.git.repository import Repository
from b2m.kernel.agents.outcomes import VERDICTS, Trial
from b2m.kernel.history.message import Origin
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.runs import events
from b2m.kernel.runs.jobs import Job

POLL_SECONDS = 5


class Courier:
    """It has a thread of its own, so that a slow network holds up nothing else. `tip` is the branch as last fetched."""

    def __init__(self, repository: Repository, remote: str, branch: str) -> None:
        self._shared, self._branch = Shared(repository, remote), branch
        self.tip: str | None = None
        self._unpushed = deque(unshared(repository, remote, branch))
        self._known = {trial.branch for trial, _ in self._unpushed}
        self._woken, self._is_over = threading.Event(), False

    def new_holds(self) -> list[Trial]:
        """Fetch the kept branches, and give the held work that the run has not heard of."""
        self._shared.fetch()
        self.tip = self._shared.remote.tip(self._branch)
        held = [hold.trial for hold in self._shared.holds() if hold.onto == self._branch]
        news = [trial for trial in held if trial.branch not in self._known]
        self._known.update(trial.branch for trial in news)
        return news

    def take(self, job: Job, trial: Trial) -> None:
        """Push an attempt's branch, if a person or a record may need it. What a fault has left is the run's own."""
        if trial.branch and trial.outcome in (*VERDICTS, "asked", "held"):
            self._known.add(trial.branch)
            self._unpushed.append((trial, Origin(job.contract, job.base, trial.agent)))
            self._woken.set()

    @contextmanager
    def at_work(self, tell: Callable[[events.Event], None]) -> Iterator[None]:
        """Unless the block fails, all has been pushed afterwards, or a warning told."""
        thread = threading.Thread(target=self._rounds, args=[tell], daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._is_over = True
            self._woken.set()
        thread.join()

    def _rounds(self, tell: Callable[[events.Event], None]) -> None:
        is_last = False
        while not is_last:
            self._woken.wait(POLL_SECONDS)
            self._woken.clear()
            is_last = self._is_over
            try:
                self._push(tell)
                for trial in [] if is_last else self.new_holds():
                    tell(events.HeldElsewhere(trial, time=time.time()))
            except Refusal as failure:
                # The next round tries again, and the merge queue reports a remote that stays out of reach.
                for trial, _ in self._unpushed if is_last else ():
                    tell(self._warning(trial, failure))

    def _push(self, tell: Callable[[events.Event], None]) -> None:
        while self._unpushed:
            trial, origin = self._unpushed[0]
            try:
                self._shared.push(trial, self._branch, origin)
            except Unreachable:
                raise
            except Refusal as failure:
                self._shared.fetch()  # If this fails too, it is the network.
                tell(self._warning(trial, failure))
            self._unpushed.popleft()

    def _warning(self, trial: Trial, failure: Refusal) -> events.Warned:
        text = f'Could not push "{trial.branch}" to {self._shared.remote.name}, so only this clone has it. {failure}'
        return events.Warned(text, time=time.time())
