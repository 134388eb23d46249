"""What the runners make of a run: reports in their own formats, which b2m turns into JUnit, and their closing lines."""

import re
from collections.abc import Iterable
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

from b2m.runners import known
from b2m.runners.base import Case, Run
from b2m.runners.junit import MAX_REPORT_BYTES
from b2m.system.processes import KEPT_BYTES

_COLOURS_AND_CONTROLS = r"\x1b[\[(][0-9;]*[a-zA-Z]|[\x00-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]"


def convert(report: Path, root: Path) -> str:
    """Rewrite as JUnit a report that was written in `root`, if it is in a runner's own format.

    Returns the end of a report in plain text, as that is output which the command did not get to print.
    A folder holds one report in each of its files.
    """
    files = sorted(report.glob("*.xml")) if report.is_dir() and not report.is_symlink() else [report]
    return "".join(_convert(file, root) for file in files)[-KEPT_BYTES:]


def _convert(report: Path, root: Path) -> str:
    try:
        if not report.is_file() or report.stat().st_size > MAX_REPORT_BYTES:
            return ""
        with report.open("rb") as file:
            start = file.read(1000).lstrip(b"\xef\xbb\xbf\xfe\xff\0 \t\r\n")
        if start.startswith(b"<"):
            return ""
        text, is_json = _plain(report.read_text("utf-8-sig", "replace")), start.startswith(b"{")
        readings = (runner.read_report(text, root) for runner in known())
        if (cases := next((each for each in readings if each is not None), None)) is not None:
            junit = _junit(cases)
            # The command may have left a link there, which must not be written through.
            report.unlink()
            with report.open("xb") as new:
                new.write(junit)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""  # It stays as it is, and is then reported as no JUnit.
    return "" if is_json else text


def _junit(cases: Iterable[Case]) -> bytes:
    suite = Element("testsuite")
    for case in cases:
        element = SubElement(suite, "testcase", classname=_plain(case.group), name=_plain(case.name))
        if case.verdict != "passed":
            SubElement(element, "failure" if case.verdict == "failed" else "skipped").text = _plain(case.detail)
    return tostring(suite)


def _plain(text: str) -> str:
    """Text that XML can hold."""
    return re.sub(_COLOURS_AND_CONTROLS, "", text)


def ran_no_test(run: Run) -> bool:
    """Whether some runner says that no test passed, and none says that one did. The output must be whole."""
    answers = {runner.passed_a_test(run) for runner in known()}
    return False in answers and True not in answers
