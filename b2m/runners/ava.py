"""AVA."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from b2m.runners.base import SOME, Case, Verdict
from b2m.runners.npm import TESTS, PackagedRunner

_RESULT = r"(?m)^(?P<fails>not )?ok \d+ - (?P<title>.*?)(?P<skip> # (?:SKIP|TODO))?$(?P<detail>(?:\n .*)*)"
_END = r"(?m)^# tests \d+\n# pass \d+\n(# skip \d+\n)?# fail \d+$"


class Ava(PackagedRunner):
    name = "ava"
    rank = 3
    tests = ("test/", "tests/", "test.*", "test-*", *TESTS)
    npm_options = '--tap > "$B2M_REPORT"'
    command = "npx --no -- ava {} " + npm_options
    settings = "ava.config.*"
    loading_settings = r"ava\.config\.\w+"
    some_passed = rf"{SOME} tests? passed$"
    cannot_load = "Uncaught exception in "
    found_nothing = "Couldn.t find any (files to test|matching tests)"

    def read_report(self, text: str, root: Path) -> Iterable[Case] | None:
        """TAP, which counts only if it goes on to its end."""
        return _cases(text) if re.search(_END, text) else None


def _cases(text: str) -> Iterator[Case]:
    for found in re.finditer(_RESULT, text):
        verdict: Verdict = "skipped" if found["skip"] else "failed" if found["fails"] else "passed"
        # A title starts with its file's path only while there are several files, so that is no part of its name.
        yield Case("", found["title"].rpartition(" \u203a ")[2], verdict, found["detail"])


RUNNER = Ava()
