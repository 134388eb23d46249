"""`node --test`."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from b2m.runners.base import Report, Run, Runner, Starter, Suite, suite_of
from b2m.runners.npm import ENDINGS, Package, scripts
from b2m.system import globs

_TESTS = ("*.test.*", "*-test.*", "*_test.*", "test-*", "test.*", "test/")
_GATE = """\
// The gate of `@name@`. Test the finished whole here, as its users would meet it.
import assert from "node:assert/strict";
import test from "node:test";

test("the whole works", () => {
  assert.fail("This gate is not written yet.");
});
"""


class Node(Runner):
    name = "node"
    rank = 1
    command = (
        "node --test --test-reporter=spec --test-reporter-destination=stdout"
        ' --test-reporter=junit --test-reporter-destination="$B2M_REPORT" {}'
    )
    starter = Starter(
        _GATE,
        "acceptance/{name}.test.mjs",
        command.format("{path}"),
        "node>=20.8",
        "name your own tests in the test script, as in `node --test test/*.js` or `vitest --dir src`",
        default_for="node",
    )
    no_input_option = r"--test-reporter|--.*-destination"
    loading_option = r"--(?:import|(?:experimental-)?loader)[ =]|\bnode -r "
    settings = "node.config.json"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if not (package := Package.read(folder, paths)) or package.runner():
            return None
        script, words = package.test, package.test.split()
        if script and "--test" not in words and "no test specified" not in script:
            return None
        is_plain = words[:2] == ["node", "--test"] and not re.search("[&;|]|--test-reporter", script)
        command = self.command_for(" ".join(words[2:]) if is_plain else "")
        return suite_of(self, command, _TESTS, scripts(_TESTS, paths), paths)

    def passed_a_test(self, run: Run) -> bool | None:
        if not (passes := re.findall(r"(?m)^ *[#\u2139] pass (\d{1,9})$", run.output)):
            return None
        names = re.findall(r"(?m)^(?:\u2714|ok \d+ -) (.+?)(?: \([\d.]+ms\))?$", run.output)
        return sum(map(int, passes)) > sum(_is_idle_file(name, "", run) for name in names)

    def correct_junit(self, report: Report, run: Run) -> None:
        found = (re.fullmatch(r" (\w+) (\d+) ", comment) for comment in report.comments)
        if "pass" not in (stated := {each[1]: int(each[2]) for each in found if each}):
            return
        cases = [
            structs.replace(
                case,
                # Only the `describe`s around two namesakes tell them apart.
                name=" > ".join([*case.within, case.name]),
                # A `todo` that has a body is run, and may fail.
                verdict="skipped" if case.skip == "todo" else case.verdict,
            )
            for case in report.cases
            if case.within or case.verdict != "passed" or not _is_idle_file(case.name, case.file, run)
        ]
        verdicts, idle = Counter(case.verdict for case in cases), len(report.cases) - len(cases)
        report.cases = cases
        # An empty `describe` is written as a pass, but is not counted as one.
        report.totals["passed"] = min(verdicts["passed"], stated["pass"] - idle)
        report.totals["skipped"] = verdicts["skipped"]
        if stated.get("fail") == stated.get("cancelled") == 0:
            report.totals["failed"] = verdicts["failed"]


def _is_idle_file(name: str, file: str, run: Run) -> bool:
    """Whether a pass only stands for a file in which no test ran, as when a filter matches none.

    Node reports a script that does without `node:test` in the same way, and that is a test.
    """
    if not name.endswith(ENDINGS) or (file and not f"/{file}".endswith(f"/{posixpath.normpath(name)}")):
        return False
    path = run.folder / (file or name)
    with suppress(OSError):  # It is then judged by its name, like one that a command ran in another folder.
        if path.is_file():
            return b"node:test" in path.read_bytes()
    return " " not in name and globs.matches(_TESTS, name)


RUNNER = Node()
