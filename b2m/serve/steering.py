"""Steering from the page: the records that a verb writes are landed on a branch."""

from collections.abc import Callable
from typing import Generic, TypeVar

from msgspec import Struct

from b2m.checkout.sandbox import sandboxing
from b2m.checkout.scratch import scratch_checkout
from b2m.core.environment import refuse_reentry
from b2m.core.project import Project, Where
from b2m.queue.branch import Branch
from b2m.queue.history import has_merged
from b2m.queue.records import land_records
from b2m.run import journal
from b2m.system.errors import Refusal

_Result = TypeVar("_Result")


class Steered(Struct, Generic[_Result], frozen=True):
    """What a verb gave, and where its records landed. With no `commit` they are only in the working tree."""

    result: _Result
    branch: str | None = None
    commit: str | None = None
    warnings: list[str] = []


def steer(dir: Where, title: str, verb: Callable[[Project], _Result], onto: str | None = None) -> Steered[_Result]:
    """Run a verb that writes records, and land those `onto` a branch.

    It runs in a scratch checkout, so nothing that a person has left uncommitted can go with them.
    """
    project = Project.open(dir)
    refuse_reentry(project)
    if not (project.repository and project.repository.commit("HEAD")):
        return Steered(verb(project))
    branch = _branch(project, onto)
    with scratch_checkout(sandboxing(project, None)) as scratch:
        if not scratch.at(branch.tip()).map.contracts:
            return Steered(verb(project))
        result, landing = land_records(scratch, branch, title, verb)
    return Steered(result, landing.branch, landing.commit, landing.warnings)


def _branch(project: Project, name: str | None) -> Branch:
    """With no `name`, the newest run's, or the main one once that has merged it. A deleted one is not brought back."""
    repository = project.require_repository()
    runs = {folder: run for folder, run in journal.runs_of(repository).items() if name in (None, run.branch)}
    if live := [run for folder, run in runs.items() if journal.is_live(folder)]:
        return Branch(project, live[-1].branch, live[-1].remote)
    newest = next(reversed(runs.values()), None)
    branch = Branch(project, newest.branch, newest.remote) if newest else Branch(project, name)
    tip = repository.commit(f"refs/heads/{branch.name}")
    if name and not tip:
        raise Refusal(f'There is no branch "{name[:200]}".', "Name one that exists, or leave it out.")
    if name or branch.is_main:
        return branch
    main = Branch(project)
    return branch if tip and not has_merged(project, main.tip(), tip) else main
