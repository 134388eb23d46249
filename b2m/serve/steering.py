"""Steering from the page: the records that a verb writes are landed on the run's branch."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct

from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import scratch_checkout
from b2m.core.environment import refuse_reentry
from b2m.core.project import Project, Where
from b2m.queue.branch import Branch
from b2m.queue.records import land_records
from b2m.run import journal
from b2m.run.events import RunStarted
from b2m.system.git import Repository

_Result = TypeVar("_Result")


class Steered(Struct, Generic[_Result], frozen=True):
    """What a verb gave, and where its records landed. With no `commit` they are only in the working tree."""

    result: _Result
    branch: str | None = None
    commit: str | None = None
    warnings: list[str] = []


def steer(dir: Where, title: str, verb: Callable[[Project], _Result]) -> Steered[_Result]:
    """Run a verb that writes records, and land those on the newest run's branch, or else on the main one.

    It runs in a scratch checkout, so nothing that a person has left uncommitted can go with them.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    if not (project.repository and project.repository.commit("HEAD")):
        return Steered(verb(project))
    run = _run_to_steer(project.repository)
    branch = Branch(project, run.branch, run.remote) if run else Branch(project)
    with scratch_checkout(sandboxing(project, None)) as scratch:
        if not scratch.at(branch.tip()).map.contracts:
            return Steered(verb(project))
        result, landing = land_records(scratch, branch, title, verb)
    return Steered(result, landing.branch, landing.commit, landing.warnings)


def _run_to_steer(repository: Repository) -> RunStarted | None:
    """A branch that was deleted after its run is not brought back."""
    runs = journal.runs_of(repository)
    if live := [start for folder, start in runs.items() if journal.is_live(folder)]:
        return live[-1]
    newest = next(reversed(runs.values()), None)
    return newest if newest and repository.commit(f"refs/heads/{newest.branch}") else None
