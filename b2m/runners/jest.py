"""Jest."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from b2m.runners.base import NOT_RUN, SOME, Case, Report, Run, Starter, Verdict
from b2m.runners.npm import TESTS, PackagedRunner

_GATE = """\
// The gate of `@name@`. Test the finished whole here, as its users would meet it.

test("the whole works", () => {
  throw new Error("This gate is not written yet.");
});
"""


class Jest(PackagedRunner):
    name = "jest"
    rank = 2
    tests = (*TESTS, "test.*", "spec.*")
    npm_options = '--ci --json --outputFile="$B2M_REPORT"'
    command = "npx --no -- jest {} " + npm_options
    picks = "-t"
    starter = Starter(
        _GATE,
        "{beside}/{name}.gate{ending}",
        command.format("{path}"),
        "node",
        "pass `--testPathIgnorePatterns='[.]gate[.]'`",
    )
    settings = "jest.*"
    loading_settings = r"jest\.config\.\w+"
    loading_key = "testEnvironment"
    none_passed = rf"No tests found, exiting with code 0$|Tests: +(?:{NOT_RUN}, )*\d+ total$"
    some_passed = rf"Tests: .*\b{SOME} passed"
    cannot_load = "Test suite failed to run"
    found_nothing = "No tests found"

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        """`jest --json`, which is one line."""
        line = text.lstrip().partition("\n")[0]
        return _cases(json.loads(line), root) if line.startswith("{") and '"testResults":' in line else None

    def correct_junit(self, report: Report, run: Run) -> None:
        """jest-junit writes a `todo` as a pass, but leaves it out of its count."""
        if "testsuites" in report.stated:
            todo = max(0, len(report.cases) - report.stated["testsuites"])
            report.totals.update(passed=-todo, skipped=todo)


def _cases(results: Any, root: Path) -> Iterator[Case]:
    verdicts: dict[str, Verdict] = {"passed": "passed", "failed": "failed"}
    for file in results["testResults"]:
        path, tests = file["name"].removeprefix(f"{root}/"), file["assertionResults"]
        for test in tests:
            name = " > ".join([*test["ancestorTitles"], test["title"]])
            yield Case(path, name, verdicts.get(test["status"], "skipped"), "\n".join(test["failureMessages"] or ()))
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield Case("", path, "failed", file["message"])


RUNNER = Jest()
