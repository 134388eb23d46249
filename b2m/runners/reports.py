"""Reports in a runner's own format. cargo, Go and Jest write no JUnit without an extra package, so b2m converts."""

import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element, SubElement, tostring

from b2m.runners.junit import MAX_REPORT_BYTES, Verdict
from b2m.system.processes import KEPT_BYTES

_COLOURS_AND_CONTROLS = re.compile(r"\x1b[\[(][0-9;]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]")
_UNFINISHED = "It did not run to the end."


class _Case(NamedTuple):
    group: str
    name: str
    verdict: Verdict
    output: str = ""


def convert(report: Path, root: Path) -> str:
    """Rewrite as JUnit a report that was written in `root`, if it is in one of those formats.

    Returns the end of a report in plain text, as that is output which the command did not get to print.
    """
    try:
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            return ""
        with report.open("rb") as file:
            start = file.read(1000).lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
        if start.startswith(b"<"):
            return ""
        text, is_json = _plain(report.read_text("utf-8-sig", "replace")), start.startswith(b"{")
        if cases := list(_from_json(text, root) if is_json else _cargo(text)):
            junit = _junit(cases)
            # The command may have left a link there, which must not be written through.
            report.unlink()
            with report.open("xb") as new:
                new.write(junit)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""  # It stays as it is, and is then reported as no JUnit.
    return "" if is_json else text[-KEPT_BYTES:]


def _from_json(text: str, root: Path) -> Iterator[_Case]:
    events = [json.loads(line) for line in text.split("\n") if line.startswith("{")]
    return _jest(events[0], root) if "testResults" in events[0] else _go(events)


def _jest(results: Any, root: Path) -> Iterator[_Case]:
    """`jest --json`."""
    verdicts: dict[str, Verdict] = {"passed": "passed", "failed": "failed"}
    for file in results["testResults"]:
        path, tests = file["name"].removeprefix(f"{root}/"), file["assertionResults"]
        for test in tests:
            name = " > ".join([*test["ancestorTitles"], test["title"]])
            yield _Case(path, name, verdicts.get(test["status"], "skipped"), "\n".join(test["failureMessages"] or ()))
        if file["status"] == "failed" and all(test["status"] != "failed" for test in tests):
            yield _Case("", path, "failed", file["message"])


def _go(events: Iterable[Any]) -> Iterator[_Case]:
    """`go test -json`. A package is a test too if it fails with no test to blame, as when it does not build."""
    verdicts: dict[str, Verdict] = {"pass": "passed", "skip": "skipped", "fail": "failed", "run": "failed"}
    ended: dict[tuple[str, str], Verdict] = {}
    printed: dict[tuple[str, str], list[str]] = {}
    for event in events:
        key = event.get("Package") or event.get("ImportPath", "").partition(" ")[0], event.get("Test", "")
        printed.setdefault(key, []).append(event.get("Output", ""))
        if event["Action"] in verdicts:
            ended[key] = verdicts[event["Action"]]
    explained = {package for (package, test), verdict in ended.items() if test and verdict == "failed"}
    for (package, test), verdict in ended.items():
        if test:
            yield _Case(package, test, verdict, "".join(printed[package, test]))
        elif verdict == "failed" and package not in explained:
            yield _Case("", package, verdict, "".join(printed[package, test]))


def _cargo(text: str) -> Iterator[_Case]:
    """What `cargo test` prints on both streams. A program that stops short counts as a failed test."""
    verdicts: dict[str, Verdict] = {"ok": "passed", "FAILED": "failed", "ignored": "skipped"}
    # A program's file ends in a hash, which changes with the build.
    _, *parts = re.split(r"(?m)^ +(?:Running .*/(\S+?)-[0-9a-f]+\)?|Doc-tests (\S+))$", text)
    for program, documented, output in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        group = program or documented
        results, _, failures = output.partition("\nfailures:\n")
        _, *sections = re.split(r"(?m)^---- (.+) stdout ----$", failures)
        printed = dict(zip(sections[::2], sections[1::2], strict=True))
        for name, word in re.findall(r"(?m)^test (.+?) \.\.\. (ok|FAILED|ignored)\b", results):
            # A documentation test is named after its line, which any edit above it moves.
            steady = re.sub(r" \(line \d+\)| - should panic$", "", name)
            yield _Case(group, steady, verdicts[word], printed.get(name, ""))
        if re.search(r"(?m)^running \d+ tests?$", results) and "\ntest result: " not in output:
            yield _Case("", group, "failed", _UNFINISHED)


def _junit(cases: Iterable[_Case]) -> bytes:
    suite = Element("testsuite")
    for case in cases:
        element = SubElement(suite, "testcase", classname=_plain(case.group), name=_plain(case.name))
        if case.verdict != "passed":
            SubElement(element, "failure" if case.verdict == "failed" else "skipped").text = _plain(case.output)
    return tostring(suite)


def _plain(text: str) -> str:
    """Text that XML can hold."""
    return _COLOURS_AND_CONTROLS.sub("", text)


_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SOME = r"[1-9]\d*"
_NOT_RUN = rf"{_SOME} (?:skipped|deselected|xfailed|todo|warnings?)"
# For each runner: how a line starts that says no test passed, and one that says some did.
_SUMMARIES = {
    # Tests that start and give no result have exited midway.
    "cargo": (r"test result: ok\. 0 passed;|running \d+ tests?$", rf"test result: ok\. {_SOME} passed;"),
    "cargo nextest": (r"Summary \[.{1,20}\] 0 tests run", rf"Summary \[.{{1,20}}\] {_SOME} tests? run"),
    "go": (
        r"ok\s+\S+\s.*\[no tests to run\]$|\?\s+\S+\s+\[no test files\]$",
        r"ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])",
    ),
    "pytest": (
        rf"=* ?(?:no tests ran|{_NOT_RUN}(?:, {_NOT_RUN})*|[\d/]+ tests? collected(?: \(.*\))?) in [\d.]+s",
        rf"=* ?(?:\d+ \w+, )*{_SOME} x?passed\b.* in [\d.]+s",
    ),
    "unittest": (
        r"Ran 0 tests in |Ran (?P<all>\d+) tests? in \S+\n\nOK \(skipped=(?P=all)\)$",
        rf"Ran (?P<ran>{_SOME}) tests? in \S+\n\nOK(?! \(skipped=(?P=ran)\))",
    ),
    "node": (r"[#\u2139] pass 0$", rf"[#\u2139] pass {_SOME}$"),
    "jest": (
        rf"No tests found, exiting with code 0$|Tests: +(?:{_NOT_RUN}, )*\d+ total$",
        rf"Tests: .*\b{_SOME} passed",
    ),
    "vitest": (
        rf"No test files found, exiting with code 0$|Tests  (?:no tests|{_NOT_RUN}(?: \| {_NOT_RUN})* \(\d+\))$",
        rf"Tests  .*\b{_SOME} passed",
    ),
    "mocha": (r"0 passing \(", rf"{_SOME} passing \("),
    "ctest": (r"No tests were found!!!$|No test configuration file found!$", r"100% tests passed"),
    "maven": (
        r"(?:\[\w+\] )?(?:No tests to run\.$|Tests are skipped\.$|Tests run: (?P<each>\d+), .*Skipped: (?P=each)$)",
        rf"(?:\[\w+\] )?Tests run: (?P<run>{_SOME}), .*Skipped: (?!(?P=run)\b)\d",
    ),
    "gradle": (r"> Task \S*:test NO-SOURCE$", r"> Task \S*[tT]est(?: UP-TO-DATE| FROM-CACHE)?$"),
    "rspec, minitest and ExUnit": (
        r"0 (?:examples|runs|tests), (?:0 assertions, )?0 failures",
        rf"(?:\d+ \w+, )*{_SOME} (?:example|run|test|doctest)s?, (?:\d+ \w+, )*0 failures",
    ),
}
_NONE, _ANY = (
    re.compile(rf"^ *(?:{'|'.join(wordings)})", re.MULTILINE) for wordings in zip(*_SUMMARIES.values(), strict=True)
)


def ran_no_test(output: str) -> bool:
    """Whether some runner says that no test passed, and none says that one did. `output` must be whole."""
    text = _COLOUR.sub("", output).replace("\r\n", "\n")
    return bool(_NONE.search(text)) and not _ANY.search(text)
