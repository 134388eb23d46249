"""Python's own runner."""

import posixpath
import re
from collections.abc import Iterator, Sequence

from b2m.runners.base import SOME, Runner

_MODULE = r"((?:[\w./]*?[./])??test_\w+)(\.[A-Z][\w.]*)?"


class Unittest(Runner):
    name = "unittest"
    settings = "/unittest/ /unittest.py"  # `python -m` finds these in the current folder first.
    none_passed = r"Ran 0 tests in |Ran (?P<all>\d+) tests? in \S+\n\nOK \(skipped=(?P=all)\)$"
    some_passed = rf"Ran (?P<ran>{SOME}) tests? in \S+\n\nOK(?! \(skipped=(?P=ran)\))"

    def files_of(self, words: Sequence[str], inputs: Sequence[str]) -> Iterator[str]:
        """`python -m unittest tests.test_add` names tests/test_add.py."""
        for word in inputs:
            if "test_" in word and (module := re.fullmatch(_MODULE, posixpath.normpath(word))):
                yield module[1].replace(".", "/") + ".py"


RUNNER = Unittest()
