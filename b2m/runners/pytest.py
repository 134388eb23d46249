"""pytest, and what other runners of Python share with it."""

import re
import shlex
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from b2m.runners.base import NOT_RUN, PYTHON, SOME, UNDEFINED, Mixer, Report, Run, Runner, Starter, Suite, suite_of
from b2m.runners.tables import with_keys
from b2m.system import globs

_TESTS = ("test_*.py", "*_test.py")
_PYPROJECT = (
    *(f"tool.{name}" for name in ("pytest", "tox", "coverage", "hatch.envs", "ruff", "mypy", "pyright", "pylint")),
    "project.entry-points.pytest11",
)
_PROGRAM = r"(?:\w+=[\w./:-]* )*(?:(?:uv|poetry|pdm) run )?[\w./-]*(?:python[\d.]*(?: -B)? -m pytest|\bpytest)"
_PLAIN_OPTIONS = (
    r"(?: (?:-[qvxs]+|-r\w+|-p no:\w+|--(?:quiet|verbose|no-header|strict-markers|(?:tb|color|import-mode)=\w+)"
    r'|--junit-?xml[= ](?:\$B2M_REPORT|"\$B2M_REPORT")))*'
)
_GATE = '''\
"""The gate of `@name@`. Test the finished whole here, as its users would meet it."""

import pytest


def test_the_whole_works():
    pytest.fail("This gate is not written yet.")
'''


def _pyproject(old_text: str, new_text: str) -> bytes | None:
    import tomllib

    new = tomllib.loads(new_text)
    mixed = with_keys(tomllib.loads(old_text), new, _PYPROJECT)
    return None if mixed == new else msgspec.toml.encode(mixed)


class Pytest(Runner):
    name = "pytest"
    command = PYTHON + ' -m pytest -q {} --junitxml="$B2M_REPORT"'
    picks, either = "-k", " or "
    starter = Starter(
        _GATE,
        "acceptance/test_{module}.py",
        command.format("{path}"),
        "python",
        "name your own tests' folder as testpaths in pytest's settings, or pass --ignore=acceptance",
        default_for="python",
    )
    no_input_option = r"-k|--(junit-?xml|ignore(-glob)?|deselect|basetemp)"
    loading_option = r"\bpytest\b[^;&|]{0,200} -c "
    settings = (
        "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc"
        " sitecustomize.py usercustomize.py *.pyc"
        # `python -m` finds these in the current folder first.
        " /pytest.py /pytest/ /_pytest/ /_pytest.py /pluggy/ /pluggy.py /iniconfig/ /iniconfig.py"
        " /*.dist-info/ /*.egg-info/"
    )
    fixture_files = "conftest.py"
    test_file = r"(^|/)test_[\w-]+\.py$|[._](test|spec)\.py$"
    manifests: Mapping[str, Mixer] = {"pyproject.toml": _pyproject}
    none_passed = rf"=* ?(?:no tests ran|{NOT_RUN}(?:, {NOT_RUN})*|[\d/]+ tests? collected(?: \(.*\))?) in [\d.]+s"
    some_passed = rf"=* ?(?:\d+ \w+, )*{SOME} x?passed\b.* in [\d.]+s"
    cannot_load = (
        r"errors? during collection|ERROR collecting|ERROR: (file or directory )?not found|(?m:^)ERROR: usage"
        r"|(?m:^)(SyntaxError|IndentationError|ModuleNotFoundError|ImportError): |python[\d.]*: No module named "
    )
    stopped_early = r"!!! (stopping after|Interrupted|KeyboardInterrupt|xdist|_pytest\.outcomes\.Exit)"
    found_nothing = r"\bno tests ran in |(?m:^)=* ?\d+ deselected(?:, \d+ warnings?)? in "
    unparsed_file = r'File "([^"\n]+)", line \d+\n(?:.*\n){0,2}(?:E +)?(?:Syntax|Indentation|Tab)Error: '

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        tests = [path for path in globs.select(_TESTS, paths) if path.endswith(".py")]
        if not tests:
            # It collects these only when they are named.
            named = [path for path in ("test.py", "tests.py") if path in paths]
            return suite_of(self, self.command_for(" ".join(named)), tuple(named), named, paths) if named else None
        top, inside, _ = tests[0].partition("/")
        is_one_folder = inside and all(path.startswith(f"{top}/") for path in tests)
        where = shlex.quote(top) if is_one_folder else "--ignore=acceptance"
        # Else one file that cannot be imported keeps every other from running.
        return suite_of(self, self.command_for(f"{where} --continue-on-collection-errors"), _TESTS, tests, paths)

    def split(self, command: str) -> tuple[str, list[str]] | None:
        if not (
            parts := re.fullmatch(rf"({_PROGRAM}{_PLAIN_OPTIONS})((?: [\w.][\w./-]*\.py)+)({_PLAIN_OPTIONS})", command)
        ):
            return None
        report = "" if "B2M_REPORT" in command else ' --junitxml="$B2M_REPORT"'
        return f"{parts[1]} {{}}{parts[3]}{report}", parts[2].split()

    def files_behind(self, test: str) -> Iterable[str]:
        """A report joins folders, the module and classes with dots."""
        return (f"{part}.py" for part in test.partition("::")[0].split("."))

    def tests_in(self, path: str, content: bytes) -> Iterable[str]:
        return [name for _, name in _tests(content)] if _is_collected(path) else ()

    def outline(self, path: str, content: bytes) -> bytes | None:
        if not _is_collected(path) or ((tests := list(_tests(content))) == [] and re.search(rb"\bdef test", content)):
            return None
        lines = ["import unittest"]
        for group, members in groupby(tests, itemgetter(0)):
            lines += [f"class {group}(unittest.TestCase):"] if group else []
            lines += (f"    def {name}(self): pass" if group else f"def {name}(): pass" for _, name in members)
        return "\n".join(lines).encode()

    def broken(self, path: str, content: bytes) -> bytes | None:
        is_code = path.endswith(".py") and b">>>" not in content
        return source.encode() if is_code and (source := _with_failing_tests(content)) else None

    def correct_junit(self, report: Report, run: Run) -> None:
        if report.stated.keys() != {"testsuite"} or report.comments:
            return
        cases, totals, stated = report.cases, report.totals, report.stated["testsuite"]
        # Each failed try of a test that is run again is written as a pass.
        repeats = len(cases) - len({(case.group, case.name) for case in cases})
        totals["passed"] -= min(repeats, max(0, len(cases) - stated))
        # A test that passes with a skipped subtest is written as a skip. Only the closing line tells the two apart.
        closing = re.findall(r"(?m)^=* ?(\d+) passed, .*\b(\d+) subtests passed\b.* in [\d.]+s", run.output)
        if closing and stated > len(cases):
            passed, subtests = map(int, closing[-1])
            totals["passed"] += max(0, min(passed - totals["passed"], totals["skipped"], subtests))


def _is_collected(path: str) -> bool:
    return path.endswith(".py") and globs.matches(_TESTS, path)


def _tests(content: bytes) -> Iterator[tuple[str, str]]:
    """The class, if any, and the name of each test."""
    import ast

    def among(body: list[ast.stmt]) -> list[str]:
        functions = (node for node in body if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef))
        tests = (node for node in functions if "fixture" not in "".join(map(ast.unparse, node.decorator_list)))
        return [node.name for node in tests if node.name.startswith("test")]

    try:
        with warnings.catch_warnings(action="ignore"):
            body = ast.parse(content).body
    except (SyntaxError, ValueError, RecursionError):
        return  # The project's Python may be newer than this one, so that is for its own run to say.
    yield from (("", name) for name in among(body))
    for node in body:
        if isinstance(node, ast.ClassDef) and (node.name.startswith("Test") or node.bases):
            yield from ((node.name, name) for name in among(node.body))


def _with_failing_tests(content: bytes) -> str | None:
    """A Python file in which every test function and every `assert` fails. None if it has no test function."""
    import ast

    # A file that this Python cannot parse is broken as a whole, and what it would warn of is not b2m's to say.
    with suppress(SyntaxError, ValueError, RecursionError), warnings.catch_warnings(action="ignore"):
        tree, has_tests = ast.parse(content), False
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
                node.body, has_tests = [ast.Expr(ast.Name(UNDEFINED))], True
            elif isinstance(node, ast.Assert):
                node.test = ast.Name(UNDEFINED)
        return ast.unparse(tree) + "\n" if has_tests else None
    return None


RUNNER = Pytest()
