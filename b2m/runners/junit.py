"""Reading the JUnit report that a gate left at `$B2M_REPORT`: one file, or a folder of them."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, iterparse

from b2m.runners import known
from b2m.runners.base import Case, Report, Run, Verdict

MAX_REPORT_BYTES = 100_000_000
_MOST_FAILURES = 5
_MOST_CHARACTERS = 1500
_LONGEST_CAUSE = 160
# XML cannot hold an escape character, so pytest spells it out, and Go puts another in its place.
_COLOUR_CODE = r"(#x1B|\ufffd)\[[0-9;]*m"


def read(path: Path, run: Run) -> Report:
    """All the files of a report as one. If any cannot be read, it has a `fault` and no tests."""
    whole = Report()
    try:
        files = [file for file in (sorted(path.rglob("*.xml")) if path.is_dir() else [path]) if file.is_file()]
        if not files:
            return Report(fault="left no report at $B2M_REPORT, so its tests did not run to the end")
        if sum(file.stat().st_size for file in files) > MAX_REPORT_BYTES:
            return Report(fault="left a report at $B2M_REPORT that is over 100 MB, the limit")
        for part in map(_read_file, files):
            for runner in known():
                runner.correct_junit(part, run)
            whole.cases += part.cases
            whole.totals += part.totals
    except (ParseError, ValueError, LookupError, OSError) as error:
        return Report(fault=f"left a report at $B2M_REPORT that is not JUnit XML ({error})")
    return whole


def shortfall(report: Report, min_tests: int | None) -> str | None:
    """Why a report does not show a pass, or None if it does."""
    if report.fault:
        return report.fault
    tests = report.totals
    if tests["failed"]:
        return "its report holds a failure or an error"
    if tests["unfinished"]:
        return "its report holds a test with no name, so its tests did not run to the end"
    if tests["passed"] < (min_tests or 1):
        return f"its report holds {tests['passed']} passed test(s), and the contract needs {min_tests or 1}"
    if tests["skipped"] and min_tests is None:
        return f"its report holds {tests['skipped']} skipped test(s), and a contract without min_tests allows none"
    return None


def verdicts(report: Report) -> dict[str, Verdict]:
    """How each test ended, by `classname::name`. Tests that share a name get the worst of their verdicts."""
    found: dict[str, Verdict] = {}
    for case in report.cases:
        name = _name(case)
        if case.verdict == "failed" or found.get(name, "passed") == "passed":
            found[name] = case.verdict
    return found


def causes(report: Report, run: Run) -> dict[str, str]:
    """One line for each failed test, on why it failed."""
    return {_name(case): _cause(case, run) for case in report.cases if case.verdict == "failed"}


def _name(case: Case) -> str:
    return "::".join(filter(None, (case.group, case.name)))


def _cause(case: Case, run: Run) -> str:
    """The message of a file that did not load names no error. Its detail does, or else what was printed."""
    is_vague = case.message in ("", "collection failure", "test failed")
    text = f"{run.output}\n{case.detail}"
    errors = re.findall(r"(?m)^(?:E +| *)(\w*(?:Error|Exception)\b[^:\n]{0,40}: .*)", text) if is_vague else []
    return " ".join((errors[-1] if errors else case.message or case.detail or "fails").split())[:_LONGEST_CAUSE]


def failures(report: Report, run: Run) -> str:
    """The first failed tests in the report's words, but for those that the runner has printed itself."""
    printed = run.output
    unseen = [
        case
        for case in report.cases
        if case.verdict == "failed"
        if not (
            case.message and case.name.rpartition(" > ")[2] in printed and case.message.partition("\n")[0] in printed
        )
    ]
    shown = [f"FAILED {case.name}\n{case.detail or case.message}" for case in unseen[:_MOST_FAILURES]]
    if more := len(unseen) - len(shown):
        shown.append(f"... and {more:,} more failed.")
    return "".join(text[:_MOST_CHARACTERS].rstrip() + "\n" for text in shown)


def _read_file(file: Path) -> Report:
    report = Report()
    totals = report.totals
    for tag, element, within in _elements(file):
        if tag in ("failure", "error"):
            totals["failed"] += 1
        elif tag in ("testsuite", "testsuites"):
            totals["failed"] += sum(int(element.get(kind) or 0) > 0 for kind in ("failures", "errors"))
            if (count := element.get("tests", "")).isdecimal():
                report.stated[tag] += int(count)
        elif tag == "comment":
            report.comments.append(element.text or "")
        elif tag == "testcase" and element.get("name") is None:
            # This is all that pytest writes of a test that ends the session.
            totals["unfinished"] += 1
        elif tag == "testcase":
            report.cases.append(_case(element, within))
            totals[report.cases[-1].verdict] += 1
            element.clear()
    return report


def _case(element: Element, within: tuple[str, ...]) -> Case:
    parts = {_local(part.tag): part for part in element}
    # GoogleTest and CTest mark a skip in an attribute.
    is_skipped = "skipped" in parts or element.get("status") in ("notrun", "disabled", "skipped")
    fault = parts.get("failure", parts.get("error"))
    return Case(
        element.get("classname", ""),
        element.get("name", ""),
        "failed" if fault is not None else "skipped" if is_skipped else "passed",
        detail="" if fault is None else re.sub(_COLOUR_CODE, "", fault.text or "").strip(),
        message="" if fault is None else re.sub(_COLOUR_CODE, "", fault.get("message", "")).strip(),
        within=within,
        file=element.get("file", ""),
        skip=parts["skipped"].get("type", "") if "skipped" in parts else "",
    )


def _elements(file: Path) -> Iterator[tuple[str, Element, tuple[str, ...]]]:
    """Each element and comment as it ends, between its kind and the names of the suites around it."""
    within: tuple[str, ...] = ()
    with file.open("rb") as source:
        for event, element in iterparse(source, ("start", "end", "comment")):
            tag = "comment" if event == "comment" else _local(element.tag)
            if tag == "testsuite":
                within = (*within, element.get("name", "")) if event == "start" else within[:-1]
            if event != "start":
                yield tag, element, within


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
