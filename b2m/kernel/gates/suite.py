"""What the runs of a project's own suite say about a change. It knows tests only by their names and verdicts."""

from collections.abc import Iterable, Mapping

from b2m.kernel.gates.checks import Check, GateResult, Verdict
from b2m.kernel.records.settings import Settings

Tests = Mapping[str, Verdict]

# The command counts as one more test, which fails if the command does and no test in its report explains that.
WHOLE = "the command as a whole"


def check_of(settings: Settings) -> Check | None:
    suite = settings.suite
    return Check(suite.command, suite.timeout or settings.timeout, lists_tests=True) if suite else None


def tests_of(check: Check, result: GateResult, root: str) -> dict[str, Verdict]:
    """The tests of one run in the folder `root`, which some runners put into their names."""
    tests = {name.replace(f"{root}/", ""): verdict for name, verdict in (result.tests or {}).items()}
    explained = result.exit_code == 0 or "failed" in tests.values()
    ended = not result.timed_out and (tests or not check.wants_report)
    return tests | {WHOLE: "passed" if ended and explained else "failed"}


def having(verdict: Verdict, tests: Tests) -> set[str]:
    return {name for name in tests if tests[name] == verdict}


class Runs:
    """Some runs of the suite on one version of the code. A run may have left out some of the tests' files."""

    def __init__(self, runs: Iterable[Tests] = ()) -> None:
        self.all = list(runs)
        self.output = ""

    @property
    def listed(self) -> set[str]:
        return {name for run in self.all for name in run}

    @property
    def ever_passed(self) -> set[str]:
        return {name for run in self.all for name in having("passed", run)}

    @property
    def ever_failed(self) -> set[str]:
        return {name for run in self.all for name in having("failed", run)}

    @property
    def always_failed(self) -> set[str]:
        return set.intersection(*(having("failed", run) for run in self.all))

    def is_silent(self, check: Check) -> bool:
        """Whether the command owes a report, and has never left one."""
        return check.wants_report and self.listed == {WHOLE}

    def summary(self) -> dict[str, Verdict]:
        """One verdict for each test. A flaky one has failed."""
        merged: dict[str, Verdict] = dict.fromkeys(self.listed, "skipped")
        merged.update(dict.fromkeys(self.ever_passed, "passed"))
        merged.update(dict.fromkeys(self.ever_failed, "failed"))
        return merged
