"""`b2m status`. It runs no gates, and asks git only what has changed since the run."""

import os
import time
from collections.abc import Iterator
from pathlib import Path

from msgspec import structs

from b2m.host.agents import journal
from b2m.host.git import landed
from b2m.host.git.repository import Repository
from b2m.host.project import holdout
from b2m.host.project.base import main_branch
from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import Refusal, listed
from b2m.kernel.overviews.overview import HeldOut, Overview, Since, overview
from b2m.kernel.records.paths import LOG, kind_at
from b2m.kernel.records.types import AGENT
from b2m.kernel.runs.events import RunStarted
from b2m.kernel.runs.ledger import Ledger


def status(dir: Where = None, *, run: str | None = None) -> Overview:
    """The run with that id, or else the project's newest, where one that is still going comes first."""
    return next(follow(dir, run=run))


def follow(dir: Where = None, *, run: str | None = None) -> Iterator[Overview]:
    """The same as it is each time that it is asked for, until the run is over. No event is read twice."""
    follower = Follower(Project.open(dir))
    while (seen := follower.look(run)).state == "running":
        yield seen
    yield seen


class Follower:
    """Reads a run's journal as it grows. It keeps to one run until it has seen that end. `ledger` is that run's."""

    def __init__(self, project: Project) -> None:
        self._project, self.ledger = project, Ledger()
        self._folder: Path | None = None
        self._position, self._was_running = 0, False

    def look(self, run: str | None = None) -> Overview:
        project = self._project
        runs = journal.runs_of(project.repository) if project.repository else {}
        folder = self._folder if self._was_running and self._folder in runs else _chosen(list(runs), run)
        if folder != self._folder:
            self._folder, self.ledger, self._position = folder, Ledger(), 0
        if not folder:
            return Overview(held_out=_held_out(project, 0))
        # This is asked first, or a run that ends in between would seem to have been killed.
        is_live = journal.is_live(folder)
        news, self._position = journal.read(folder, self._position)
        for event in news:
            self.ledger.add(event)
        if not (start := self.ledger.start):  # It has just been pruned.
            return self.look(run)
        has_successor = any(other.branch == start.branch and other.time > start.time for other in runs.values())
        since = _since(project, start, self.ledger, has_successor)
        seen = overview(self.ledger, since, is_live=is_live, now=time.time(), logs=str(folder))
        self._was_running = seen.state == "running"
        return structs.replace(seen, held_out=_held_out(project, start.time))


def _held_out(project: Project, since: float) -> list[HeldOut]:
    """They are for a person alone."""
    failures = () if AGENT in os.environ else holdout.outputs(project)
    return [HeldOut(name, when, output) for name, when, output in failures if when >= since]


def _chosen(runs: list[Path], id: str | None) -> Path | None:
    newest_first = runs[::-1]
    if id is None:
        return next(filter(journal.is_live, newest_first), runs[-1] if runs else None)
    if found := next((run for run in runs if run.name == id), None):
        return found
    known = listed([run.name for run in newest_first], 10)
    raise Refusal(f'This project has no run "{id}".', f"Its newest are: {known}." if runs else "`b2m run` starts one.")


def _since(project: Project, start: RunStarted, ledger: Ledger, has_successor: bool) -> Since:
    repository = project.require_repository()
    names = [start.branch, *([main_branch(repository, project.records.settings.main)] if start.onto else [])]
    tips = [tip for name in names if (tip := repository.commit(f"refs/heads/{name}"))]
    branches = landed.kept_branches(repository, start.remote)
    waiting = landed.unlanded(repository, branches.values(), *tips)
    unlanded = {branch: commit for branch, commit in branches.items() if commit in waiting}
    seen = ledger.tip.commit if ledger.tip else None
    changes = {tip: _changed(repository, seen, tip) for tip in tips if seen and tip != seen}
    answered = {name for tip, paths in changes.items() for name in _answered(repository, tip, paths)}
    told = {path.split("/")[1] for paths in changes.values() for path in paths if kind_at(path) == "word"}
    return Since(unlanded, answered, has_successor, told)


def _changed(repository: Repository, seen: str, tip: str) -> set[str]:
    """The paths that `tip` has changed, and the commit `seen` had not."""

    def changed(*commits: str) -> set[str]:
        # If git has collected the run's commit, nothing is known to be answered.
        names = repository.ask("diff", "-z", "--name-only", "--no-renames", "--no-relative", *commits, "--")
        prefix = repository.prefix
        return {path.removeprefix(prefix) for path in (names or "").split("\0") if path.startswith(prefix)}

    # The first alone has what only the run did, and the second what a squash merge took from the run.
    return changed(seen, tip) & changed(f"{seen}...{tip}")


def _answered(repository: Repository, tip: str, changed: set[str]) -> Iterator[str]:
    """The contracts that were edited, deprecated or submitted to by a change of these paths."""
    for path in changed:
        match kind_at(path):
            case "contract":
                yield Path(path).stem
            case "submission":
                yield path.split("/")[1]
            case "log":
                log = os.fsdecode(repository.file_at(tip, LOG))
                yield from (words[0] for line in log.removeprefix("\ufeff").splitlines() if (words := line.split()))
