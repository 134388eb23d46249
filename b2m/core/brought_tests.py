"""What one run of the suite says of the tests that a ticket brought. A person may have moved or deleted them since."""

import re
from collections.abc import Callable, Mapping, Sequence

from msgspec import structs

from b2m.core.checks import GateResult, could_not_load
from b2m.core.project import Project
from b2m.runners import any_of
from b2m.runners.base import Verdict
from b2m.system import globs
from b2m.system.errors import listed

_MOST_READ = 10_000_000


def title(test: str) -> str:
    """A test's name without its file, class or group, and with any parameters."""
    path, bracket, parameters = test.partition("[")
    return re.split(r"::| > ", path)[-1] + bracket + parameters


def group(test: str) -> str:
    """The file, class or package of a test. What stands in a report for a file that did not load often has none."""
    return test.partition("::")[0] if "::" in test else ""


def verdicts(brought: Sequence[str], tests: Mapping[str, Verdict]) -> dict[str, set[Verdict]]:
    """How each ended. One that is not listed may have moved, so all that have its title speak for it."""
    namesakes: dict[str, set[Verdict]] = {title(name): set() for name in brought if name not in tests}
    for name in tests if namesakes else ():
        namesakes.get(title(name), set()).add(tests[name])
    return {name: {tests[name]} if name in tests else namesakes[title(name)] for name in brought}


def answer(brought: Sequence[str], suite: GateResult, is_written: Callable[[str], bool]) -> GateResult:
    """The ticket's result, given the suite's. `is_written` tells whether the suite's files hold a title."""
    ended = verdicts(brought, suite.tests or {})
    missing = [name for name in brought if name not in (suite.tests or {})]
    if suite.timed_out or not suite.tests:
        cause = "the suite did not run to its end."
    elif set(suite.tests.values()) == {"skipped"}:
        cause = "the suite skipped all its tests."
    elif failing := [name for name in brought if "failed" in ended[name]]:
        cause = f"these tests that it brought fail in the suite: {listed(failing)}."
    elif missing and _may_hide(suite, missing, is_written):
        cause = f"the suite did not get to these tests that it brought: {listed(missing)}."
    else:
        passed = sum("passed" in each for each in ended.values())
        return structs.replace(suite, ok=True, exit_code=0, output="", tests=None, passed=passed or None)
    return structs.replace(suite, ok=False, output=f"{suite.output.rstrip()}\nb2m: {cause}\n", tests=None, passed=None)


def _may_hide(suite: GateResult, missing: Sequence[str], is_written: Callable[[str], bool]) -> bool:
    """Whether something failed in a way that keeps tests from running. If not, those that are missing are gone."""
    failed = {name for name, verdict in (suite.tests or {}).items() if verdict == "failed"}
    if not failed:
        return suite.exit_code != 0
    # A failure may lie in a group around them, or have the name of their file.
    around = tuple(part for name in failed for part in (group(name), title(name)))
    is_near = any(name.startswith(around) for name in missing)
    if is_near or could_not_load(suite) or any_of("stopped_early").search(suite.output):
        return True
    # Most runners do not say that they stopped at a failure. A test that is still written, and ran nowhere, shows it.
    unrun = (name for name, ended in verdicts(missing, suite.tests or {}).items() if not ended)
    return any(is_written(title(name).partition("[")[0]) for name in unrun)


def is_in_suite_files(project: Project, title: str) -> bool:
    """Where the suite names no files, any file may be one of them, except a record."""
    suite = project.map.settings.suite
    paths = globs.select(suite.files, project.files) if suite and suite.files else project.files
    texts = (project.text(path, _MOST_READ) or "" for path in paths if not project.layout.kind_at(path))
    return any(re.search(rf"(?<!\w){re.escape(title)}(?!\w)", text) for text in texts)
