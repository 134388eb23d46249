"""Tests that share a file with the code, as Rust's do."""

import re

# A module ends at the first brace in the margin, as rustfmt lays it out.
_MODULE = re.compile(r"^#\[cfg\([^\n]*\btest\b[^\n]*\s*(?:#\[[^\n]*\s*)*(?:pub\S* )?mod \w+ \{\s*$.*?^\}", re.M | re.S)


def may_hold_tests(path: str) -> bool:
    return path.endswith(".rs")


def with_old_tests(old: str, new: str) -> str:
    """The source `new`, with its first module of tests as in `old`, and so on for each that both have."""
    modules = iter(_MODULE.findall(old))
    return _MODULE.sub(lambda module: next(modules, module[0]), new)
