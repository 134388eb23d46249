"""CTest."""

from collections.abc import Sequence
from pathlib import Path

from b2m.runners.base import Runner, Suite, suite_of
from b2m.system import globs

_TESTS = ("test.c*", "test_*.c*", "*_test.c*", "*_tests.c*")


class CTest(Runner):
    name = "ctest"
    rank = 4
    # It builds outside the checkout, where git may ignore no folder for that.
    command = (
        """build=$(mktemp -d) && trap 'rm -rf "$build"' EXIT && cmake -S . -B "$build" && cmake --build "$build" -j 2"""
        ' && ctest --test-dir "$build" {} --output-on-failure --output-junit "$B2M_REPORT"'
    )
    no_input_option = "--test-dir"
    settings = "CTestCustom.cmake"
    none_passed = r"No tests were found!!!$|No test configuration file found!$"
    some_passed = "100% tests passed"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if "CMakeLists.txt" not in paths:
            return None
        return suite_of(self, self.command_for(""), _TESTS, globs.select(("test/", "tests/", *_TESTS), paths), paths)


RUNNER = CTest()
