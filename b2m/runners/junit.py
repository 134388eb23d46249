"""Reading the JUnit report that a gate left at `$B2M_REPORT`: one file, or a folder of them."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal
from xml.etree.ElementTree import Element, ParseError, iterparse

from msgspec import Struct, field, structs

Verdict = Literal["passed", "failed", "skipped"]


MAX_REPORT_BYTES = 100_000_000
_MOST_FAILURES = 5
_MOST_CHARACTERS = 1500


class _Unreadable(Exception):
    """Its text says what the command left in place of a report."""


class _Case(Struct, frozen=True):
    """One `<testcase>`. `message` and `detail` are the short and the long account of its failure.

    `within` names the `<testsuite>`s around it.
    """

    within: tuple[str, ...]
    group: str
    name: str
    verdict: Verdict
    message: str = ""
    detail: str = ""


class _Report(Struct):
    """`totals` counts tests, which `cases` may outnumber. It also has those that never finished."""

    cases: list[_Case] = field(default_factory=list)
    totals: Counter[str] = field(default_factory=Counter)


def shortfall(report: Path, min_tests: int | None) -> str | None:
    """Why a report does not show a pass, or None if it does."""
    try:
        tests = _read(report).totals
    except _Unreadable as fault:
        return str(fault)
    if tests["failed"]:
        return "its report holds a failure or an error"
    if tests["unfinished"]:
        return "its report holds a test with no name, so its tests did not run to the end"
    if tests["passed"] < (min_tests or 1):
        return f"its report holds {tests['passed']} passed test(s), and the contract needs {min_tests or 1}"
    if tests["skipped"] and min_tests is None:
        return f"its report holds {tests['skipped']} skipped test(s), and a contract without min_tests allows none"
    return None


def cases(report: Path) -> dict[str, Verdict]:
    """Each test of a report as `classname::name`. Empty if there is none to read.

    Tests that share a name get the worst of their verdicts.
    """
    found: dict[str, Verdict] = {}
    for case in _cases(report):
        name = "::".join(filter(None, (case.group, case.name)))
        if case.verdict == "failed" or found.get(name, "passed") == "passed":
            found[name] = case.verdict
    return found


def failures(report: Path, printed: str) -> str:
    """The first failed tests in the report's words, but for those that the runner has `printed` itself."""
    unseen = [
        case
        for case in _cases(report)
        if case.verdict == "failed"
        if not (
            case.message and case.name.rpartition(" > ")[2] in printed and case.message.partition("\n")[0] in printed
        )
    ]
    shown = [f"FAILED {case.name}\n{case.detail or case.message}" for case in unseen[:_MOST_FAILURES]]
    if more := len(unseen) - len(shown):
        shown.append(f"... and {more:,} more failed.")
    return "".join(text[:_MOST_CHARACTERS].rstrip() + "\n" for text in shown)


def _cases(report: Path) -> list[_Case]:
    try:
        return _read(report).cases
    except _Unreadable:
        return []  # `shortfall` says why.


def _read(report: Path) -> _Report:
    whole = _Report()
    try:
        files = [file for file in (sorted(report.rglob("*.xml")) if report.is_dir() else [report]) if file.is_file()]
        if not files:
            raise _Unreadable("left no report at $B2M_REPORT, so its tests did not run to the end")
        if sum(file.stat().st_size for file in files) > MAX_REPORT_BYTES:
            raise _Unreadable("left a report at $B2M_REPORT that is over 100 MB, the limit")
        for part in map(_read_file, files):
            whole.cases += part.cases
            whole.totals += part.totals
    except (ParseError, ValueError, LookupError, OSError) as error:
        raise _Unreadable(f"left a report at $B2M_REPORT that is not JUnit XML ({error})") from None
    return whole


def _read_file(file: Path) -> _Report:
    """Some runners write a `<testcase>` with no fault in it for what never passed. Their own counts give it away."""
    found, totals = list[_Case](), Counter[str]()
    stated: Counter[str] = Counter()
    for tag, element, within in _elements(file):
        if tag in ("failure", "error"):
            totals["failed"] += 1
        elif tag in ("testsuite", "testsuites"):
            totals["failed"] += sum(int(element.get(kind) or 0) > 0 for kind in ("failures", "errors"))
            if (count := element.get("tests", "")).isdecimal():
                stated[tag] += int(count)
        elif tag == "comment" and (passes := re.fullmatch(r" pass (\d+) ", element.text or "")):
            stated["passes"] = int(passes[1])
        elif tag == "testcase" and element.get("name") is None:
            # This is all that pytest writes of a test that ends the session.
            totals["unfinished"] += 1
        elif tag == "testcase":
            found.append(_case(element, within))
            totals[found[-1].verdict] += 1
            element.clear()

    if "passes" in stated:
        # Node writes one for an empty `describe`.
        totals["passed"] = min(totals["passed"], stated["passes"])
        # It gives all tests one class, so only the `describe`s around two namesakes tell them apart.
        found = [structs.replace(case, name=" > ".join([*case.within, case.name])) for case in found]
    elif "testsuites" in stated:
        # Jest writes one for a `todo`.
        todo = max(0, len(found) - stated["testsuites"])
        totals.update(passed=-todo, skipped=todo)
    elif "testsuite" in stated:
        # pytest writes one for each failed try of a test that it runs again.
        repeats = len(found) - len({(case.group, case.name) for case in found})
        totals["passed"] -= min(repeats, max(0, len(found) - stated["testsuite"]))
    return _Report(found, totals)


def _case(element: Element, within: tuple[str, ...]) -> _Case:
    group, name = element.get("classname", ""), element.get("name", "")
    parts = {_local(part.tag): part for part in element}
    if (fault := parts.get("failure", parts.get("error"))) is not None:
        return _Case(within, group, name, "failed", fault.get("message", "").strip(), (fault.text or "").strip())
    # GoogleTest and CTest mark a skip in an attribute.
    skipped = "skipped" in parts or element.get("status") in ("notrun", "disabled", "skipped")
    return _Case(within, group, name, "skipped" if skipped else "passed")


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
