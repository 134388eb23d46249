"""JavaScript's tests that are only a title: a `todo`, and an empty `describe`.

jest-junit and Node report them as they report a pass, so only the source can tell which they are.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable

from b2m.kernel.guard.renamed import Texts

_DECLARED = re.compile(
    r"""(?x)\b(?:it|test|describe|suite) (?P<todo>\.todo)? \(\s* (?P<quote>['"`]) (?P<title>.+?) (?P=quote)
    (?P<empty> \s* (?: ,\s* (?:async\s*)? (?:function\s*)? \(\) \s* (?:=>\s*)? \{ (?:\s|//.*+|/\*(?s:.*?)\*/)*+ \} )?
    [\s,]* \) )?"""
)


def emptied(tests: Collection[str], before: Texts, after: Texts) -> set[str]:
    """Those of `tests` that have a body in the files `before`, and only a title in the files `after`."""
    (written, bare), (still_written, now_bare) = _titles(before), _titles(after)
    return _titled(tests, (written - still_written) & (now_bare - bare))


def dropped(tests: Collection[str], before: Texts, after: Texts) -> set[str]:
    """Those of `tests` that were only a title in the files `before`, and that the files `after` no longer have."""
    (written, bare), (still_written, now_bare) = _titles(before), _titles(after)
    gone = (bare - now_bare).keys()
    return _titled(tests, gone) - _titled(tests, written - still_written)


def _titles(files: Texts) -> tuple[Counter[str], Counter[str]]:
    """The titles with a body, and those without."""
    written, bare = Counter[str](), Counter[str]()
    for text in files.values():
        for found in _DECLARED.finditer(text):
            (bare if found["todo"] or found["empty"] else written)[found["title"]] += 1
    return written, bare


def _titled(tests: Collection[str], titles: Iterable[str]) -> set[str]:
    """jest-junit puts only a space between a group and a title."""
    endings = tuple(f"{joint}{title}" for title in titles for joint in (" ", "::"))
    return {test for test in tests if test.endswith(endings)}
