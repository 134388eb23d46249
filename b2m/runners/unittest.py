"""Python's own runner."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from b2m.runners.base import PYTHON, SOME, Case, Runner, Suite, Verdict, suite_of
from b2m.system import globs

_MODULE = r"((?:[\w./]*?[./])??test_\w+)(\.[A-Z][\w.]*)?"
_TESTS = ("test*.py",)
_NAME = r"(?P<name>\S+) \((?P<group>[\w.]+)\)"
# A docstring's first line may stand between a test's name and its verdict, and what a child process prints.
_RESULT = rf"(?m)^{_NAME}(?:\n.*)?? \.\.\. (?P<rest>.*(?:\n(?!\S+ \([\w.]+\)|={{70}}|-{{70}}).*)*)"
_FAILURE = rf"(?ms)^(?:FAIL|ERROR|UNEXPECTED SUCCESS): {_NAME}(?P<detail>.*?)(?=^={{70}}|^Ran \d)"


class Unittest(Runner):
    name = "unittest"
    rank = 5
    command = PYTHON + ' -m unittest {} --verbose --buffer 2> "$B2M_REPORT"'
    settings = "/unittest/ /unittest.py"  # `python -m` finds these in the current folder first.
    none_passed = r"Ran 0 tests in |Ran (?P<all>\d+) tests? in \S+\n\nOK \(skipped=(?P=all)\)$"
    some_passed = rf"Ran (?P<ran>{SOME}) tests? in \S+\n\nOK(?! \(skipped=(?P=ran)\))"

    def detect(self, folder: Path, paths: Sequence[str]) -> Suite | None:
        if not (tests := globs.select(_TESTS, paths)):
            return None
        # Discovery enters no folder that is not a package.
        top, inside, _ = tests[0].partition("/")
        where = f"discover -s {shlex.quote(top)}" if inside and f"{top}/__init__.py" not in paths else "discover"
        return suite_of(self, self.command_for(where), _TESTS, tests, paths)

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        """What it prints with `--verbose`, if that goes on to its end."""
        return _cases(text) if re.search(r"(?m)^Ran \d+ tests? in \S+\n\n(OK|FAILED)", text) else None

    def files_of(self, words: Sequence[str], inputs: Sequence[str]) -> Iterator[str]:
        """`python -m unittest tests.test_add` names tests/test_add.py."""
        for word in inputs:
            if "test_" in word and (module := re.fullmatch(_MODULE, posixpath.normpath(word))):
                yield module[1].replace(".", "/") + ".py"


def _cases(text: str) -> Iterable[Case]:
    """A test has passed only if it says `ok`. The list of failures at the end has the last word."""
    found: dict[tuple[str, str], Case] = {}

    def add(test: re.Match[str], verdict: Verdict, detail: str = "") -> None:
        group = test["group"].removesuffix(f".{test['name']}")  # Python 3.11 repeats the name there.
        found[group, test["name"]] = Case(group, test["name"], verdict, detail)

    for test in re.finditer(_RESULT, text):
        says_ok = re.search(r"(?m)ok$", test["rest"]) and not test["rest"].startswith("skip")
        add(test, "passed" if says_ok else "skipped")
    for test in re.finditer(_FAILURE, text):
        add(test, "failed", test["detail"].strip("-\n "))
    return found.values()


RUNNER = Unittest()
