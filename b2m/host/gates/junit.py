"""Reading the JUnit report that a gate left at `$B2M_REPORT`."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from xml.etree.ElementTree import ParseError, iterparse

from b2m.kernel.gates.checks import Verdict

MAX_REPORT_BYTES = 100_000_000
_MOST_FAILURES = 5
_MOST_CHARACTERS = 1500


def shortfall(report: Path, min_tests: int | None) -> str | None:
    """Why a report does not show a pass, or None if it does."""
    if not report.is_file():
        return "left no report at $B2M_REPORT, so its tests did not run to the end"
    if report.stat().st_size > MAX_REPORT_BYTES:
        return "left a report at $B2M_REPORT that is over 100 MB, the limit"
    try:
        tests = _count(report)
    except (ParseError, ValueError, LookupError, OSError) as error:
        return f"left a report at $B2M_REPORT that is not JUnit XML ({error})"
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
    """Each test of a report, or of a folder of them, as `classname::name`. Empty if there is none to read.

    Tests that share a name get the worst of their verdicts.
    """
    found: dict[str, Verdict] = {}
    try:
        for path in sorted(report.rglob("*.xml")) if report.is_dir() else [report]:
            for _, case in iterparse(path):
                if _local(case.tag) == "testcase" and case.get("name") is not None:
                    name = "::".join(filter(None, (case.get("classname"), case.get("name"))))
                    parts = {_local(part.tag) for part in case}
                    skipped = "skipped" in parts or case.get("status") in ("notrun", "disabled", "skipped")
                    if parts & {"failure", "error"}:
                        found[name] = "failed"
                    elif found.get(name, "passed") == "passed":
                        found[name] = "skipped" if skipped else "passed"
                    case.clear()
    except (ParseError, ValueError, LookupError, OSError):
        return {}  # `shortfall` says why.
    return found


def failures(report: Path) -> str:
    """The first failed tests, in the report's words. Some runners print nothing while they write one."""
    found: list[str] = []
    with suppress(ParseError, ValueError, LookupError, OSError):
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            return ""
        with report.open("rb") as file:
            for case in (element for _, element in iterparse(file) if _local(element.tag) == "testcase"):
                if faults := [part for part in case if _local(part.tag) in ("failure", "error")]:
                    why = (faults[0].text or "").strip() or faults[0].get("message", "")
                    found.append(f"FAILED {case.get('name')}\n{why}"[:_MOST_CHARACTERS].rstrip() + "\n")
                if len(found) == _MOST_FAILURES:
                    break
                case.clear()
    return "".join(found)


def _count(report: Path) -> Counter[str]:
    tests: Counter[str] = Counter()
    with report.open("rb") as file:
        for _, element in iterparse(file):
            tag = _local(element.tag)
            if tag in ("failure", "error"):
                tests["failed"] += 1
            elif tag in ("testsuite", "testsuites"):
                tests["failed"] += sum(int(element.get(kind) or 0) > 0 for kind in ("failures", "errors"))
            elif tag == "testcase" and element.get("name") is None:
                # This is all that pytest writes of a test that ends the session.
                tests["unfinished"] += 1
            elif tag == "testcase":
                # GoogleTest and CTest mark a skip in an attribute.
                not_run = element.get("status") in ("notrun", "disabled", "skipped")
                tests["skipped" if not_run or any(_local(part.tag) == "skipped" for part in element) else "passed"] += 1
                element.clear()
    return tests


def _local(tag: str) -> str:
    return tag.rpartition("}")[2]
