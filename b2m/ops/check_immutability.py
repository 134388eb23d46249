"""`b2m check-immutability`: run the guard on what has changed since the base."""

import os
from collections.abc import Iterable

from b2m.host.git.repository import Repository
from b2m.host.project.base import diff_since, find_base, is_null, main_branch, tips
from b2m.host.project.environment import refuse_agents
from b2m.host.project.project import Project, Where
from b2m.host.project.unwanted import unwanted
from b2m.kernel.guard.amendments import amendments
from b2m.kernel.guard.diff import Diff
from b2m.kernel.guard.exam import for_review, unfair
from b2m.kernel.guard.violations import violations
from b2m.kernel.messages.errors import Problem
from b2m.kernel.records import codec
from b2m.kernel.records.paths import SETTINGS
from b2m.kernel.records.types import AGENT
from b2m.kernel.results import Comparison
from b2m.kernel.status import structural


def check_immutability(
    dir: Where = None, *, ref: str | None = None, allow_amendments: bool = False, by_agent: bool = False
) -> Comparison:
    """Compare the working tree with the merge base of HEAD and `ref` (by default the main branch). Runs no gates.

    `by_agent` says that the change is an agent's, which it always is inside an attempt of `b2m run`.
    """
    if allow_amendments:
        refuse_agents()
    project = Project.open(dir)
    if is_null(ref):
        return Comparison(str(project.root), None, [], [], [], [], [])
    base = find_base(project.require_repository(), ref, None if ref else _trusted_main(project))
    diff, by_agent = diff_since(project, base), by_agent or AGENT in os.environ
    held = for_review(diff, structural(diff.after).done()) if by_agent else ()
    return compare(project, diff, base, allow_amendments, by_agent, held)


def compare(
    project: Project,
    diff: Diff,
    base: str,
    allow_amendments: bool,
    by_agent: bool = False,
    held: Iterable[Problem] = (),
) -> Comparison:
    """The guard's report on a diff. Violations are always errors, and amendments are unless they are allowed.

    What is `held` for review counts among the amendments.
    """
    forbidden = violations(diff, lambda path: (project.root / path).exists(), by_agent)
    others = (*unfair(diff, by_agent), *unwanted(project.require_repository(), diff, base, by_agent), *held)
    amended = amendments(diff, allow_amendments, others)
    errors = [str(problem) for problem in (*forbidden, *(() if allow_amendments else amended))]
    return Comparison(str(project.root), base, forbidden, amended, diff.published, diff.retired, errors)


def _trusted_main(project: Project) -> str | None:
    """The main branch to compare with: the configured one, unless the change itself configured it.

    A change could hide from the guard by naming its own branch as the main one.
    """
    repository, configured = project.require_repository(), project.records.settings.main
    if configured and configured == repository.branch():
        usual = main_branch(repository, None)
        folder = f"{repository.prefix}contracts"
        named = [
            _main_at(repository, tip)
            for tip in tips(repository, usual)
            if repository.ask("rev-parse", f"{tip}:{folder}")
        ]
        if named and configured not in named:
            return usual
    return configured


def _main_at(repository: Repository, commit: str) -> object:
    try:
        return codec.parse_toml(repository.file_at(commit, SETTINGS)).get("main")
    except codec.Malformed:
        return None  # Settings that cannot be read name no branch, so the usual one is taken.
