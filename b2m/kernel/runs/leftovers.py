"""What an attempt leaves when it ends with no verdict on the branch, so that nothing is paid for twice."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

from b2m.kernel.agents.outcomes import VERDICTS
from b2m.kernel.runs.jobs import Asks, Conversation, Exit, Fault, Job, NeedsPerson, Ready, Rejected
from b2m.kernel.runs.ledger import Entry, Ledger


class Unlanded(Struct, frozen=True):
    """A result that has only to go through the merge queue, or to be put before a person."""

    job: Job
    result: Ready | Rejected | Asks | NeedsPerson
    paid: bool


class Unfinished(Struct, frozen=True):
    """Work for the next job to start from. With `exit`, its agent had finished, and it has only to be checked.

    That job keeps its work on the same branch if `shares_branch`. Else this one's stays as it is, for a person to see.
    A `conversation` that was cut short is worth going on with, even if it has changed no file yet.
    """

    job: Job
    commit: str | None
    exit: Exit | None
    shares_branch: bool
    note: str = ""
    conversation: Conversation | None = None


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
    if isinstance(result, Asks) and entry.ended and entry.ended.trial.outcome == "asked":
        return Unfinished(job, commit, None, shares_branch=True) if commit and result.has_work else None
    if isinstance(result, Rejected) and not entry.paid:
        return None  # A bare submit that was not enough is no dead end.
    if isinstance(result, Ready | Asks | NeedsPerson) or (isinstance(result, Rejected) and not result.doubt):
        # A person who deletes the branch turns the work down.
        return Unlanded(job, result, entry.paid) if commit or not result.commit else None
    is_cut_short = not entry.exit or entry.exit.is_turned_away
    conversation = entry.conversation if is_cut_short else None
    if not (commit := commit or job.resume) or not (entry.paid or job.resume):
        return Unfinished(job, None, None, True, conversation=conversation) if same_run and conversation else None
    unchecked = result is None or (isinstance(result, Fault) and result.cause == "error")
    if unchecked and not is_cut_short:
        return Unfinished(job, commit, entry.exit, shares_branch=True)
    if isinstance(result, Rejected):
        return Unfinished(job, commit, None, shares_branch=False, note=result.detail)
    return Unfinished(job, commit, None, shares_branch=same_run, conversation=conversation)


def left_by(runs: Iterable[Ledger], branches: Mapping[str, str]) -> list[Leftover]:
    """What earlier runs, oldest first, have left. `branches` gives the commit of each attempt's branch."""
    entries = {id: entry for run in runs for id, entry in run.entries.items()}
    followed = {entry.job.follows for entry in entries.values()}
    last = (entry for id, entry in entries.items() if id not in followed)
    return [left for entry in last if (left := leftover(entry, branches.get(entry.job.branch), same_run=False))]
