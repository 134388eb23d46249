"""What `verify --base` asks of a change once its gates have passed in the working tree."""

from msgspec import structs

from b2m.host.cache.suites import SuiteMemory
from b2m.host.checkouts.scratch import scratch_checkout
from b2m.host.project.base import diff_since
from b2m.host.project.project import Project
from b2m.kernel.guard.additions import grown
from b2m.kernel.results import Verification
from b2m.ops.shared import suite
from b2m.ops.shared.added_tests import hidden_tests
from b2m.ops.shared.edited_checks import CheckedChange, gains, is_worth_trying, unfit
from b2m.ops.shared.own_exam import never_red, unsubmitted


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
        errors = list(map(str, gains(change) or hidden_tests(change))) if edits_checks else []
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
