"""`b2m check-immutability`: run the guard on what has changed since the base."""

import os
from collections.abc import Iterable

from msgspec import structs

from b2m.checkout.scratch import scratch_checkout
from b2m.core import codec
from b2m.core.base import find_base, is_null, main_branch, tips
from b2m.core.environment import refuse_agents
from b2m.core.project import Project, Where
from b2m.core.records import AGENT, SETTINGS
from b2m.core.results import Comparison, Verification
from b2m.core.status import structural
from b2m.guard import suite
from b2m.guard.additions import grown
from b2m.guard.amendments import amendments
from b2m.guard.authors import agent_contract_problems, for_review, never_red, unsubmitted
from b2m.guard.diff import Diff, diff_since
from b2m.guard.edited_checks import CheckedChange, gates_needing_edited_tests, hidden_tests, is_worth_trying, unfit
from b2m.guard.suite_runs import SuiteMemory
from b2m.guard.unwanted import unwanted
from b2m.guard.violations import violations
from b2m.system.errors import Problem
from b2m.system.git import Repository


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
    others = (
        *agent_contract_problems(diff, by_agent),
        *unwanted(project.require_repository(), diff, base, by_agent),
        *held,
    )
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
        named = [_main_at(repository, tip) for tip in tips(repository, usual) if repository.object_at(tip, folder)]
        if named and configured not in named:
            return usual
    return configured


def _main_at(repository: Repository, commit: str) -> object:
    try:
        return codec.parse_toml(repository.file_at(commit, SETTINGS)).get("main")
    except codec.Malformed:
        return None  # Settings that cannot be read name no branch, so the usual one is taken.


def recheck(project: Project, report: Verification, base: str, allow_amendments: bool) -> Verification:
    """The report, with what running the change against the base's checks finds."""
    diff = diff_since(project, base)
    edits_checks = not allow_amendments and (is_worth_trying(diff, report.gates) or grown(diff))
    states_exams = not allow_amendments and unsubmitted(diff)
    if not edits_checks and not states_exams and not suite.applies(diff, allow_amendments):
        return report
    with scratch_checkout(project) as scratch:
        scratch.at(base)  # The clone may be new, and it is read before anything runs in it.
        change = CheckedChange(diff, base, report.gates, scratch, scratch.as_source)
        errors = list(map(str, gates_needing_edited_tests(change) or hidden_tests(change))) if edits_checks else []
        if errors and (why := unfit(change)):
            errors = [f"This change edits its checks, and cannot be tried without those edits. {why}"]
        if states_exams and not errors:
            errors = list(map(str, never_red(scratch.set_up(scratch.as_source()), diff)))
        memory = SuiteMemory(scratch.source, landing=False)
        done = {name for name, status in report.status.items() if status == "done"}
        held = suite.Findings() if errors else suite.hold(change, done, memory, allow_amendments)
        memory.store(scratch.clone.repository, base, diff.before.settings)
    errors += [*held.errors, *held.amendments]
    return structs.replace(report, ok=not errors, errors=errors, warnings=[*report.warnings, *held.warnings])
