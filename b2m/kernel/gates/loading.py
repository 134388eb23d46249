"""Telling a gate that could not load from one whose tests ran and failed."""

import re

from b2m.kernel.gates.checks import GateResult

_SIGNS = {
    "pytest": r"errors? during collection|ERROR collecting|ERROR: (file or directory )?not found|^ERROR: usage",
    "Python": r"^(SyntaxError|IndentationError|ModuleNotFoundError|ImportError): |python[\d.]*: No module named ",
    "JavaScript": r"Cannot find (module|package) |Test suite failed to run|Failed Suites|^(# | *)SyntaxError: ",
    "cargo": r"^error: (could not compile|no test target)",
    "go": r"\[(build|setup) failed\]",
    "Java": r"COMPILATION ERROR|Compilation failed",
    "Ruby": r"\(LoadError\)|error occurred while loading",
    "sh": r": [Ss]yntax error",
}


def could_not_load(result: GateResult) -> bool:
    """Whether a red gate stopped before any test ran. Its tests may then be as wrong as they like."""
    return not result.ok and (
        result.exit_code in (126, 127) or bool(re.search("|".join(_SIGNS.values()), result.output, re.MULTILINE))
    )
