"""A run and the map of its branch, as the page shows them. No gate is run: the journal says which ones failed."""

import codecs
import os
import time
from collections.abc import Callable
from threading import Lock
from typing import Generic, Literal, TypeVar

from msgspec import Struct, structs

from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import scratch_checkout
from b2m.core.base import changes_since
from b2m.core.environment import refuse_reentry
from b2m.core.project import Committed, Project, Where
from b2m.gates.known_failures import known_at
from b2m.gates.verify import FromRun
from b2m.queue.batch import Candidate
from b2m.queue.branch import Branch
from b2m.queue.land import Queue
from b2m.run import journal
from b2m.run.events import RunStarted
from b2m.run.ledger import Entry
from b2m.run.status import Follower
from b2m.serve.page import PageData, RunData, page_data, page_data_from, run_data
from b2m.system.errors import NotFound, Refusal
from b2m.system.git import Repository
from b2m.system.porcelain import is_ancestor

Show = Literal["branch", "files"]


class _Tip(Struct, frozen=True):
    """A commit of a run's branch. Unless it `is_verified`, the gates that `failed` did so at an earlier one."""

    branch: str
    commit: str
    failed: frozenset[str]
    is_verified: bool


class Watcher:
    """Follows a project's newest run, or the one with the id `run`. Any thread may ask."""

    def __init__(self, project: Project, run: str | None = None) -> None:
        self._project, self._run, self._follower = project, run, Follower(project)
        self._reading, self._drawing = Lock(), Lock()
        self._committed: Committed | None = None
        self._drawn: tuple[_Tip, PageData] | None = None

    def run_data(self) -> RunData:
        checkout = self._project.repository.branch() if self._project.repository else None
        with self._reading:
            seen = self._follower.look(self._run)
            return self._project.secrets().redact(run_data(self._follower.ledger, seen, time.time(), checkout))

    def attempt(self, id: str) -> Entry:
        with self._reading:
            if id not in self._follower.ledger.entries:
                self._follower.look(self._run)
            if entry := self._follower.ledger.entries.get(id):
                return entry
        raise NotFound(f'The newest run has no attempt "{id[:200]}".', "`b2m status` says where older logs are.")

    def page_data(self, show: Show | None = None) -> PageData | None:
        """The map of the run's branch, which is the same object until it changes. None says to show the files.

        Left to itself, it shows the branch while the run goes on, and afterwards until the checkout has its work.
        """
        if show == "files" or not (tip := self._tip(always=show == "branch")):
            return None
        with self._drawing:
            if not self._drawn or self._drawn[0] != tip:
                self._committed = self._committed or Committed(self._project)
                source = FromRun(self._committed.at(tip.commit), tip.failed, structural=not tip.is_verified)
                self._drawn = tip, structs.replace(page_data_from(source), branch=tip.branch, commit=tip.commit)
            return self._drawn[1]

    def _tip(self, always: bool) -> _Tip | None:
        with self._reading:
            seen, verified = self._follower.look(self._run), self._follower.ledger.tip
        if not (seen.branch and verified):
            return None
        repository, is_live = self._project.require_repository(), seen.state == "running"
        # A live run's commit is ahead of its branch on a detour, and behind it only until that has been verified.
        commit = verified.commit if is_live or self._run else f"refs/heads/{seen.branch}"
        if not (found := repository.commit(commit)):
            return None
        if not (always or is_live) and is_ancestor(repository, found, "HEAD"):
            return None
        is_verified = found == verified.commit and verified.failed is not None
        failed = frozenset([*(verified.failed or ()), *known_at(self._project, found)])
        return _Tip(seen.branch, found, failed, is_verified)


def snapshot(dir: Where = None, *, run: str | None = None) -> tuple[PageData, RunData]:
    """A run and the map as it left it, to send to someone. So it has no output of held-out tests."""
    project = Project.open(dir)
    watcher = Watcher(project, run)
    drawn = watcher.page_data("branch") or page_data(project, structural=True)
    return drawn, structs.replace(watcher.run_data(), held_out=[])


MOST_BYTES = 65_536


class Output(Struct, frozen=True):
    """A piece of a log, and the `offset` to go on from. If it `skipped`, it does not join on to the last piece."""

    text: str
    offset: int
    skipped: bool


def output(log: str | None, offset: int = 0) -> Output:
    """What a log has gained since `offset`. A reader that has fallen behind, or whose log was cut, gets its end."""
    if log is None:
        return Output("", 0, False)
    try:
        # A link would show some other file, and a FIFO would block.
        with open(os.open(log, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(offset if 0 <= size - offset <= MOST_BYTES else max(0, size - MOST_BYTES))
            data = file.read(MOST_BYTES)
    except FileNotFoundError:
        return Output("", 0, offset > 0)  # A call is in the journal a moment before its log is made.
    except OSError as error:
        raise NotFound(f"The agent's log cannot be read: {error.strerror}.", f"Look at {log}.") from None
    # A character that is only half written is left for the next piece.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data)
    return Output(text, start + len(data) - len(decoder.getstate()[0]), start != offset)


_Result = TypeVar("_Result")


class Steered(Struct, Generic[_Result], frozen=True):
    """What an op gave, and where its records landed. With no `commit` they are only in the working tree."""

    result: _Result
    branch: str | None = None
    commit: str | None = None
    warnings: list[str] = []


def steer(dir: Where, title: str, op: Callable[[Project], _Result]) -> Steered[_Result]:
    """Run an op that writes records, and land those on the newest run's branch, or else on the main one.

    It runs in a scratch checkout, so nothing that a person has left uncommitted can go with them.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    if not (project.repository and project.repository.commit("HEAD")):
        return Steered(op(project))
    run = _run_to_steer(project.repository)
    branch = Branch(project, run.branch, run.remote) if run else Branch(project)
    with scratch_checkout(sandboxing(project, None)) as scratch:
        checkout = scratch.at(tip := branch.tip())
        if not checkout.map.contracts:
            return Steered(op(project))
        result, changes = op(checkout), changes_since(checkout.require_repository(), tip)
        records = {
            path: (checkout.root / path).read_bytes() if change.exists else None
            for path, change in changes.items()
            if project.layout.kind_at(path)
        }
        [landing] = Queue(scratch, branch).land([Candidate(title, records=records)])
    if not landing.landed:
        first, *rest = landing.errors
        raise Refusal(f'Nothing was committed to "{branch.name}": {first}', "Mend that, and try again.", details=rest)
    return Steered(result, landing.branch, landing.commit, landing.warnings)


def _run_to_steer(repository: Repository) -> RunStarted | None:
    """A branch that was deleted after its run is not brought back."""
    runs = journal.runs_of(repository)
    if live := [start for folder, start in runs.items() if journal.is_live(folder)]:
        return live[-1]
    newest = next(reversed(runs.values()), None)
    return newest if newest and repository.commit(f"refs/heads/{newest.branch}") else None
