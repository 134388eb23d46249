"""`go test`."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from b2m.runners.base import Case, Runner, Starter, Suite, Verdict, suite_of
from b2m.system import globs

_TESTS = ("*_test.go",)
_GATE = """\
// The gate of `@name@`. Test the finished whole here, as its users would meet it.
package acceptance

import "testing"

func TestTheWholeWorks(t *testing.T) {
	t.Fatal("This gate is not written yet.")
}
"""


class Go(Runner):
    name = "go"
    # Without -count, Go repeats its last result, and a flaky test would seem steady.
    command = 'go test -json -count=1 {} > "$B2M_REPORT"'
    picks = "-run"
    starter = Starter(
        _GATE,
        "acceptance/{module}_test.go",
        command.format("./{path}"),
        "go",
        "name your own packages in place of `./...`",
    )
    task_programs = "go"
    no_input_option = r"-run|-cover(pkg|profile)"
    settings = "go.work go.env"
    test_file = r"[._](test|spec)\.go$"
    none_passed = r"ok\s+\S+\s.*\[no tests to run\]$|\?\s+\S+\s+\[no test files\]$"
    some_passed = r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])"
    cannot_load = r"\[(build|setup) failed\]"
    found_nothing = r"no packages to test|\[no test files\]"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if "go.mod" not in paths:
            return None
        return suite_of(self, self.command_for("./..."), _TESTS, globs.select(_TESTS, paths), paths)

    def files_of(self, words: Sequence[str], inputs: Sequence[str]) -> Iterator[str]:
        """The tests of the packages that it is given, which lie among their code."""
        if ("go", "test") in pairwise(words):
            for package in [word for word in inputs if _is_local(word) or word.endswith((".go", "/..."))] or ["."]:
                if _is_local(package) and not package.endswith(".go"):
                    yield re.sub(r"/\.\.\.$", "/**", package) + "/*_test.go"

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        if not re.match(r'\s*\{"(Time|Action|ImportPath)":', text):
            return None
        return self._cases(json.loads(line) for line in text.split("\n") if line.startswith("{"))

    def _cases(self, events: Iterable[Any]) -> Iterator[Case]:
        """A package is a test too if it fails with no test to blame, as when it does not build."""
        verdicts: dict[str, Verdict] = {"pass": "passed", "skip": "skipped", "fail": "failed", "run": "failed"}
        ended: dict[tuple[str, str], Verdict] = {}
        printed: dict[tuple[str, str], list[str]] = {}
        for event in events:
            key = event.get("Package") or event.get("ImportPath", "").partition(" ")[0], event.get("Test", "")
            printed.setdefault(key, []).append(event.get("Output", ""))
            if event["Action"] in verdicts:
                ended[key] = verdicts[event["Action"]]
        explained = {package for (package, test), verdict in ended.items() if test and verdict == "failed"}
        # A test passes if a filter leaves it none of its subtests. Only the package's closing line gives that away.
        idle = {
            package
            for (package, test), lines in printed.items()
            if not test and any(re.match(self.none_passed, line) for line in lines)
        }
        for (package, test), verdict in ended.items():
            if verdict == "passed" and package in idle:
                continue
            if test:
                yield Case(package, test, verdict, "".join(printed[package, test]))
            elif verdict == "failed" and package not in explained:
                yield Case("", package, verdict, "".join(printed[package, test]))


def _is_local(package: str) -> bool:
    return package.partition("/")[0] in (".", "..")


RUNNER = Go()
