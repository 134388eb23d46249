"""Following a run for the page: its branch's map, and its agents' output. No gate is run: the journal has all."""

import codecs
import os
import time
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock
from typing import Literal

from msgspec import Struct, structs

from b2m.agents.usage import Usage
from b2m.core.checks import GateResult
from b2m.core.project import Committed, Project, Where
from b2m.core.records import MESSAGES
from b2m.gates.known_failures import known_at
from b2m.gates.sources import FromFailures
from b2m.queue.history import has_merged
from b2m.run import journal
from b2m.run.ledger import Entry
from b2m.run.status import Follower
from b2m.serve.page_data import PageData, page_data, page_data_from
from b2m.serve.run_data import Listed, RunData, run_data
from b2m.system.errors import NotFound

Show = Literal["branch", "files"]

MOST_OUTPUT_BYTES = 65_536


class _Tip(Struct, frozen=True):
    """A commit of a run's branch. `failed` has the output of the gates that failed at the commit `verified`."""

    branch: str
    commit: str
    failed: dict[str, str]
    verified: str | None


class Watcher:
    """Follows a project's newest run, or the one with the id `run`. `of` gives another run's. Any thread may ask."""

    def __init__(self, project: Project, run: str | None = None) -> None:
        self._project, self._run, self._follower = project, run, Follower(project)
        self.of = lru_cache(maxsize=4)(partial(Watcher, project))
        self._reading, self._drawing = Lock(), Lock()
        self._committed: Committed | None = None
        self._drawn: tuple[_Tip, PageData] | None = None

    def run_data(self) -> RunData:
        checkout = self._project.repository.branch() if self._project.repository else None
        with self._reading:
            seen = self._follower.look(self._run)
            data = run_data(self._follower.ledger, seen, time.time(), checkout, self._runs())
            return self._project.secrets().redact(data)

    def _runs(self) -> list[Listed]:
        def usage(folder: Path) -> Usage:
            return _usage_so_far(folder) if journal.is_live(folder) else _final_usage(folder)

        ledger, repository = self._follower.ledger, self._project.repository
        starts = journal.runs_of(repository) if repository else {}
        return [
            Listed(start.run, start.branch, start.time, ledger.usage if start == ledger.start else usage(folder))
            for folder, start in starts.items()
        ]

    def attempt(self, id: str) -> Entry:
        with self._reading:
            if id not in self._follower.ledger.entries:
                self._follower.look(self._run)
            if entry := self._follower.ledger.entries.get(id):
                return entry
        raise NotFound(f'The run has no attempt "{id[:200]}".', "`b2m status` says where older logs are.")

    def page_data(self, show: Show | None = None) -> PageData | None:
        """The map of the run's branch, which is the same object until it changes. None says to show the files.

        Left to itself, it shows the branch while the run goes on, and afterwards until the checkout has its work.
        """
        if show == "files" or not (tip := self._tip(always=show == "branch")):
            return None
        with self._drawing:
            if not self._drawn or self._drawn[0] != tip:
                self._committed = self._committed or Committed(self._project)
                project = self._committed.at(tip.commit)
                failures = {name: GateResult(False, False, False, None, 0, text) for name, text in tip.failed.items()}
                source = FromFailures(project, failures, structural=not _is_as_verified(project, tip))
                self._drawn = tip, structs.replace(page_data_from(source), branch=tip.branch, commit=tip.commit)
            return self._drawn[1]

    def _tip(self, always: bool) -> _Tip | None:
        with self._reading:
            seen, verified = self._follower.look(self._run), self._follower.ledger.tip
            outputs = dict(self._follower.ledger.outputs)
        if not (seen.branch and verified):
            return None
        repository, is_live = self._project.require_repository(), seen.state == "running"
        # A live run's commit is ahead of its branch on a detour, and behind it only until that has been verified.
        commit = verified.commit if is_live or self._run else f"refs/heads/{seen.branch}"
        # A branch is often deleted once it is merged.
        if not (found := repository.commit(commit) or (repository.commit(verified.commit) if always else None)):
            return None
        if not (always or is_live) and has_merged(self._project, "HEAD", found):
            return None
        failed = {name: outputs.get(name, "The run did not keep its output.") for name in verified.failed or ()}
        failed |= {name: result.output for name, result in known_at(self._project, found).items()}
        return _Tip(seen.branch, found, failed, None if verified.failed is None else verified.commit)


def _is_as_verified(project: Project, tip: _Tip) -> bool:
    """Questions, feedback and contracts that have no submission bear on no gate's result."""
    repository, layout = project.require_repository(), project.layout
    if not (tip.verified and repository.commit(tip.verified)):
        return False
    changed = repository.changed(tip.verified, tip.commit)
    return all(
        (kind := layout.kind_at(path)) in MESSAGES
        or (kind == "contract" and layout.name_at(path) not in project.map.in_play)
        for path in map(repository.from_project, changed)
    )


def _usage_so_far(run: Path) -> Usage:
    return journal.ledger_of(run).usage


_final_usage = cache(_usage_so_far)


class Output(Struct, frozen=True):
    """A piece of a log, and the `offset` to go on from. If it `skipped`, it does not join on to the last piece."""

    text: str
    offset: int
    skipped: bool


def snapshot(dir: Where = None, *, run: str | None = None) -> tuple[PageData, RunData]:
    """A run and the map of its branch, to send to someone. So it has no output of held-out tests."""
    project = Project.open(dir)
    watcher = Watcher(project, run)
    drawn = watcher.page_data("branch") or page_data(project, structural=True)
    return drawn, structs.replace(watcher.run_data(), held_out=[])


def read_output(log: str | None, offset: int = 0) -> Output:
    """What a log has gained since `offset`. A reader that has fallen behind, or whose log was cut, gets its end."""
    if log is None:
        return Output("", 0, False)
    try:
        # A link would show some other file, and a FIFO would block.
        with open(os.open(log, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            size = file.seek(0, os.SEEK_END)
            start = file.seek(offset if 0 <= size - offset <= MOST_OUTPUT_BYTES else max(0, size - MOST_OUTPUT_BYTES))
            data = file.read(MOST_OUTPUT_BYTES)
    except FileNotFoundError:
        return Output("", 0, offset > 0)  # A call is in the journal a moment before its log is made.
    except OSError as error:
        raise NotFound(f"The agent's log cannot be read: {error.strerror}.", f"Look at {log}.") from None
    # A character that is only half written is left for the next piece.
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    text = decoder.decode(data)
    return Output(text, start + len(data) - len(decoder.getstate()[0]), start != offset)
