"""Telling a gate that could not load from one whose tests ran and failed."""

import re

from b2m.kernel.gates.checks import GateResult

_SIGNS = {
    "pytest": r"errors? during collection|ERROR collecting|ERROR: (file or directory )?not found|^ERROR: usage",
    "Python": r"^(SyntaxError|IndentationError|ModuleNotFoundError|ImportError): |python[\d.]*: No module named ",
    "JavaScript": r"Cannot find (module|package) |Test suite failed to run|Failed Suites|^(# | *)SyntaxError: ",
    "TypeScript": r"\berror TS\d+: ",
    "cargo": r"^error: (could not compile|no test target)",
    "go": r"\[(build|setup) failed\]",
    "Java": r"COMPILATION ERROR|Compilation failed",
    "Ruby": r"\(LoadError\)|error occurred while loading",
    "sh": r": [Ss]yntax error",
}
# What Jest, Vitest, Mocha, pytest and Go say when they were given nothing that they take for a test.
_NO_TESTS = r"No tests found|No test files found|\bno tests ran in |no packages to test|\[no test files\]"


def found_no_test(result: GateResult) -> bool:
    """Whether a command that was asked to list its tests had none to run. No work could then make it pass."""
    return not (result.ok or result.tests or could_not_load(result)) and bool(re.search(_NO_TESTS, result.output))


def could_not_load(result: GateResult) -> bool:
    """Whether a red gate stopped before any test ran. Its tests may then be as wrong as they like."""
    return not result.ok and (
        result.exit_code in (126, 127) or bool(re.search("|".join(_SIGNS.values()), result.output, re.MULTILINE))
    )
