"""A run's errands to its remote, but for landings: pushing kept branches, and fetching what other runners hold."""

import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import msgspec

from b2m.checkout.commits import set_branch
from b2m.checkout.git_folder import Lender
from b2m.core.base import BRANCHES
from b2m.core.findings import Finding
from b2m.queue.history import Origin, unlanded
from b2m.queue.remote import Remote, Unreachable
from b2m.run import events, journal
from b2m.run.jobs import VERDICTS, Job, Trial
from b2m.run.journal import Hold, local_holds, origin_of
from b2m.system.errors import Refusal
from b2m.system.git import Repository
from b2m.system.porcelain import Porcelain

# Kept branches on a remote, where any clone can read them. Work that is held for review gets one more commit there, the
# *notice*. It changes no file, and its message has what the run's journal says of the hold. The remote then has the
# only copy, so that an answer from any clone is final.


_COMMIT = re.compile("[0-9a-f]{40,64}")
_SUBJECT = "Hold this work for `b2m review`"


class _Notice(msgspec.Struct, frozen=True):
    """`project` is the project's folder from the repository's top."""

    trial: Trial
    project: str
    onto: str
    origin: Origin
    findings: tuple[Finding, ...] = ()


class Shared:
    """The kept branches of one remote."""

    def __init__(self, repository: Repository, name: str) -> None:
        self._repository, self.remote = repository, Remote(repository, name)

    def fetch(self) -> None:
        self.remote.track(BRANCHES)

    def push(self, trial: Trial, onto: str, origin: Origin) -> None:
        """Push the branch of an attempt that has ended, unless that is gone."""
        repository, branch = self._repository, str(trial.branch)
        if not (commit := repository.commit(f"refs/heads/{branch}")):
            return
        if is_held := trial.outcome == "held":
            notice = journal.encode(_Notice(trial, repository.prefix, onto, origin)).decode()
            message = f"{_SUBJECT}\n\n{notice}"
            commit = Lender(repository).commit_tree(repository.top, f"{commit}^{{tree}}", [commit], message)
        self.remote.push(branch, repository.commit(self._ref(branch)), origin.base, commit)
        self.fetch()
        if is_held and repository.commit(self._ref(branch)) == commit:
            set_branch(repository, branch, None)

    def delete(self, branch: str) -> None:
        if commit := self._repository.commit(self._ref(branch)):
            self.remote.delete(branch, commit)
            self.fetch()

    def holds(self) -> list[Hold]:
        """The project's held work, as last fetched."""
        return list(_holds(self._repository, self.remote.name))

    def _ref(self, branch: str) -> str:
        return f"refs/remotes/{self.remote.name}/{branch}"


def remotes_with_holds(repository: Repository) -> list[str]:
    return [name for name in Porcelain(repository.top).remote().split() if any(_holds(repository, name))]


def unshared(repository: Repository, remote: str, onto: str) -> Iterator[tuple[Trial, Origin]]:
    """The work that earlier runs on a remote's branch have held, and did not get to push."""
    for hold in local_holds(repository, onto):
        is_for_here = (hold.remote, hold.onto) == (remote, onto)
        if is_for_here and (origin := origin_of(repository, str(hold.trial.branch), hold.commit)):
            yield hold.trial, origin


def _holds(repository: Repository, remote: str) -> Iterator[Hold]:
    place = f"refs/remotes/{remote}/"
    form = "--format=%(refname)%00%(parent)%00%(subject)%00%(body)%00"
    fields = repository.run("for-each-ref", form, f"{place}{BRANCHES}/").decode(errors="replace").split("\0")
    found: dict[str, list[Hold]] = {}
    for ref, work, subject, body in zip(*[iter(fields)] * 4, strict=False):
        with suppress(msgspec.DecodeError):  # Then a person wrote it, and it is a branch like any other.
            notice = msgspec.json.decode(body, type=_Notice) if subject == _SUBJECT else None
            is_ours = notice and (notice.project, place + str(notice.trial.branch)) == (repository.prefix, ref.strip())
            if notice and is_ours and _COMMIT.fullmatch(notice.origin.base) and _COMMIT.fullmatch(work):
                found.setdefault(notice.onto, []).append(
                    Hold(notice.trial, work, notice.onto, remote, notice.origin, findings=notice.findings)
                )
    for onto, holds in found.items():
        tips = filter(None, [repository.commit(place + onto)])
        waiting = unlanded(repository, [hold.commit for hold in holds], *tips)
        yield from (hold for hold in holds if hold.commit in waiting)


POLL_SECONDS = 5


class RemoteSync:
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
