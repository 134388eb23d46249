"""Breaking a gate file, so that a gate which hears its tests must fail.

Where the tests can be told from the rest of the file, it still loads the work. Then a gate is also caught if it loads
tests and never calls them, or if the work silences the runner as it is imported.
"""

import ast
import re
import warnings
from contextlib import suppress

# Using a name that nothing defines fails a run, a type check and a lint alike.
_UNDEFINED = "b2m_broke_this_test_on_purpose"
# The first line is a syntax error in any language. PHP, doctest and cram would take it for prose, so each has its own.
_NONSENSE = b""") b2m broke this file on purpose (
<?php )
>>> )
  $ false
"""


def broken(path: str, content: bytes) -> bytes:
    """What to put in place of a gate file."""
    shebang = content.partition(b"\n")[0] + b"\n" if content.startswith(b"#!") else b""
    if path.endswith(".py") and b">>>" not in content and (source := _with_failing_tests(content)):
        return shebang + source.encode()
    if re.search(r"\.[cm]?[jt]sx?$", path) and re.search(rb"""(?<![\w.])(test|it)\(\s*['"`]""", content):
        # A module's imports run before its first statement.
        return shebang + f"{_UNDEFINED};\n".encode() + content.removeprefix(shebang)
    return _NONSENSE


def _with_failing_tests(content: bytes) -> str | None:
    """A Python file in which every test function and every `assert` fails. None if it has no test function."""
    # A file that this Python cannot parse is broken as a whole, and what it would warn of is not b2m's to say.
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        tree, has_tests = ast.parse(content), False
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
                node.body, has_tests = [ast.Expr(ast.Name(_UNDEFINED))], True
            elif isinstance(node, ast.Assert):
                node.test = ast.Name(_UNDEFINED)
        return ast.unparse(tree) + "\n" if has_tests else None
    return None
