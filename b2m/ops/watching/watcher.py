"""A run and the map of its branch, as the page shows them. No gate is run: the journal says which ones failed."""

import time
from threading import Lock
from typing import Literal

from msgspec import Struct, structs

from b2m.host.git.porcelain import is_ancestor
from b2m.host.project.committed import Committed
from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import NotFound
from b2m.kernel.overviews.run_data import RunData, run_data
from b2m.kernel.reading.page_data import PageData
from b2m.kernel.runs.ledger import Entry
from b2m.ops.page import page_data, page_data_from
from b2m.ops.shared.statuses import FromRun
from b2m.ops.status import Follower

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
            return run_data(self._follower.ledger, seen, time.time(), checkout)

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
        return _Tip(seen.branch, found, frozenset(verified.failed or ()), is_verified)


def snapshot(dir: Where = None, *, run: str | None = None) -> tuple[PageData, RunData]:
    """A run and the map as it left it, to send to someone. So it has no output of held-out tests."""
    project = Project.open(dir)
    watcher = Watcher(project, run)
    drawn = watcher.page_data("branch") or page_data(project, structural=True)
    return drawn, structs.replace(watcher.run_data(), held_out=[])
