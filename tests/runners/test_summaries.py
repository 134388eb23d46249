"""Runners' closing lines, for a run with no test and for one with some."""

from pathlib import Path

import pytest

from b2m.runners import reports
from b2m.runners.base import Run

CARGO = "test result: ok. {} passed; 0 failed; 0 ignored; 0 measured; 1 filtered out; finished in 0.00s"
MAVEN = "[INFO] Tests run: {}, Failures: 0, Errors: 0, Skipped: 1"
RUNS = {
    "cargo": (CARGO.format(0), CARGO.format(10)),
    "cargo, which exits midway": ("running 1 test", f"running 1 test\n{CARGO.format(1)}"),
    "go": ("ok  \tshop/sum\t0.002s [no tests to run]", "ok  \tshop/sum\t0.002s"),
    "go, with no file": ("?   \tshop/cmd\t[no test files]", "ok  \tshop/sum\t(cached)"),
    "pytest": ("==== 2 skipped, 1 warning in 0.01s ====", "1 passed, 2 rerun in 0.16s"),
    "pytest, collecting": ("3 tests collected in 0.01s", "1 xfailed, 1 xpassed in 0.17s"),
    "unittest": ("Ran 2 tests in 0.000s\n\nOK (skipped=2)", "Ran 12 tests in 0.000s\n\nOK (skipped=1)"),
    "node": ("# pass 0", "# pass 10"),
    "node, whose filter matches nothing": (
        "\u2714 a.test.mjs (784.163139ms)\n\u2139 pass 1",
        "\u2714 reads a.test.mjs (1.2ms)\n\u2139 pass 1",
    ),
    "node, the same in TAP": ("ok 1 - a.test.mjs\n# pass 1", "ok 1 - a.test.mjs\nok 2 - index.js\n# pass 2"),
    "jest": ("Tests:       2 skipped, 2 total", "Tests:       1 todo, 1 passed, 2 total"),
    "vitest": (
        "\x1b[2m      Tests \x1b[22m \x1b[33m3 skipped\x1b[39m\x1b[90m (3)",
        "      Tests  1 passed | 1 todo (2)",
    ),
    "maven": (MAVEN.format(1), MAVEN.format(11)),
    "rspec": ("0 examples, 0 failures", "1 example, 0 failures"),
}


def ran_no_test(output):
    return reports.ran_no_test(Run(Path(__file__).parent, output))


@pytest.mark.parametrize(("none", "some"), RUNS.values(), ids=RUNS)
def test_one_passed_test_anywhere_is_enough(none, some):
    assert ran_no_test(f"Building\n{none}\n")
    assert ran_no_test(f"Building\n{none}\n".replace("\n", "\r\n"))
    assert not ran_no_test(f"{some}\n")
    assert not ran_no_test(f"{none}\n{some}\n{none}\n")


@pytest.mark.parametrize("output", ["", "ok\n", "The page says: 0 passing (of 3)\n"])
def test_other_output_says_nothing(output):
    assert not ran_no_test(output)
