"""A run's traffic with its remote, but for landings: pushing kept branches, and fetching other runners' holds."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from b2m.checkout.commits import set_branch
from b2m.core.project import Project
from b2m.queue.history import REJECTED, messages, trailer
from b2m.queue.remote import KeptBranches, Unreachable
from b2m.run import events, holds
from b2m.run.holds import Hold
from b2m.run.jobs import VERDICTS, Job, Trial
from b2m.system.errors import failure_of

POLL_SECONDS = 5


class RemoteSync:
    """It has a thread of its own, so that a slow network holds up nothing else. `tip` is the branch as last fetched."""

    def __init__(self, project: Project, remote: str, branch: str, main: str) -> None:
        self._project, self._repository = project, project.require_repository()
        self._kept = KeptBranches(project, remote)
        self._branch, self._main = branch, main
        self.tip: str | None = None
        # Each branch, with what pushes it.
        self._unpushed = deque[tuple[str, Callable[[], None]]]()
        self._known: set[str] = set()
        self._woken, self._is_over = threading.Event(), False
        for hold in holds.waiting(self._repository, main):
            if hold.origin and (hold.remote, hold.onto) == (remote, branch) and not self._drop_if_rejected(hold):
                self.take_hold(hold)  # An earlier run did not get to push it.

    def new_holds(self) -> list[Trial]:
        """Fetch the kept branches, and give the held work that the run has not heard of."""
        self._kept.fetch()
        self.tip = self._kept.remote.tip(self._branch)
        held = holds.waiting(self._repository, self._main, self._kept.remote.name)
        news = [hold for hold in held if hold.onto == self._branch and hold.branch not in self._known]
        self._known.update(hold.branch for hold in news)
        return [hold.trial for hold in news]

    def take(self, job: Job, trial: Trial) -> None:
        """Push an attempt's branch, if a record names it. What a fault has left is the run's own."""
        if trial.branch and trial.outcome in (*VERDICTS, "asked"):
            self._queue(job.branch, partial(self._push_work, job))

    def take_hold(self, hold: Hold) -> None:
        self._queue(hold.branch, partial(self._push_hold, hold))

    def _queue(self, branch: str, push: Callable[[], None]) -> None:
        self._known.add(branch)
        self._unpushed.append((branch, push))
        self._woken.set()

    def _push_work(self, job: Job) -> None:
        if commit := self._repository.commit(f"refs/heads/{job.branch}"):
            self._kept.push(job.branch, job.base, commit)

    def _push_hold(self, hold: Hold) -> None:
        is_answered = not self._repository.commit(f"refs/heads/{hold.branch}") or self._drop_if_rejected(hold)
        if not is_answered:
            holds.push(self._project, hold)

    def _drop_if_rejected(self, hold: Hold) -> bool:
        """A kill or an outage just after a push leaves the branch here too, where no other clone can delete it."""
        tip = self._kept.remote.tip(self._branch)
        rejections = messages(self._repository, REJECTED, f"{hold.commit}..{tip}").values() if tip else ()
        if is_rejected := any(trailer(message, REJECTED) == hold.branch for message in rejections):
            set_branch(self._repository, hold.branch, None)
        return is_rejected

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
            except Exception as failure:
                # The next round tries again, and the merge queue reports a remote that stays out of reach.
                if not isinstance(failure, Unreachable):
                    tell(_warning(f"Could not look for held work on {self._kept.remote.name}.", failure))
                for branch, _ in self._unpushed if is_last else ():
                    tell(self._not_pushed(branch, failure))

    def _push(self, tell: Callable[[events.Event], None]) -> None:
        while self._unpushed:
            branch, push = self._unpushed[0]
            try:
                push()
            except Unreachable:
                raise
            except Exception as failure:
                self._kept.fetch()  # If this fails too, it is the network.
                tell(self._not_pushed(branch, failure))
            self._unpushed.popleft()

    def _not_pushed(self, branch: str, failure: Exception) -> events.Warned:
        return _warning(f'Could not push "{branch}" to {self._kept.remote.name}, so only this clone has it.', failure)


def _warning(text: str, failure: Exception) -> events.Warned:
    return events.Warned(f"{text} {failure_of(failure).errors[0]}", time=time.time())
