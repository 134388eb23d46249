"""Telling from what a gate printed that it ran no test. Most runners exit 0 when a filter leaves them none."""

import re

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
