"""Steering a run. It works only from commits, so what a person says is landed on its branch."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct

from b2m.host.agents import journal
from b2m.host.checkouts.branch import Branch
from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.git.repository import Repository
from b2m.host.project.base import changes_since
from b2m.host.project.confinement import sandboxing
from b2m.host.project.environment import refuse_reentry
from b2m.host.project.project import Project, Where
from b2m.kernel.messages.errors import Refusal
from b2m.kernel.records.paths import kind_at
from b2m.kernel.runs.events import RunStarted
from b2m.ops.merge_queue.gatekeeper import Policy
from b2m.ops.merge_queue.land import Queue
from b2m.ops.merge_queue.line import Candidate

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
            if kind_at(path)
        }
        [landing] = Queue(scratch, branch, Policy()).land([Candidate(title, records=records)])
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
