"""The test side of a project: the files that check the work, as opposed to those that do it.

It is wider than the gate files, which are frozen. A change may edit it, but may not need that edit to pass.
"""

import re
from collections.abc import Iterable

from b2m.kernel.map.map import Map
from b2m.kernel.records import globs

_FOLDERS = "acceptance test tests Test Tests spec specs testdata cypress __tests__ __mocks__ __snapshots__ __fixtures__"
_TESTS = "test_* *_test.* *_spec.* *.test.* *.spec.* *.cy.* *.snap *.golden"
# What each language's test runners read before they run a test.
_RUNNERS = {
    "Python": "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc"
    " sitecustomize.py usercustomize.py *.pyc"
    # `python -m` finds these in the current folder first.
    " /pytest.py /pytest/ /_pytest/ /_pytest.py /pluggy/ /pluggy.py /iniconfig/ /iniconfig.py /unittest/ /unittest.py"
    " /*.dist-info/ /*.egg-info/",
    "JavaScript": "jest.* vitest.* vite.config.* setupTests.* playwright.config.* cypress.config.* karma.conf.*"
    " ava.config.* .mocharc* .taprc node.config.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.* bunfig.toml node_modules/",
    "Rust": ".cargo/ rust-toolchain rust-toolchain.toml nextest.toml",
    "Go": "go.work go.env",
    "Java": ".mvn/ mvnw gradlew **/gradle/wrapper/ gradle.properties junit-platform.properties testng.xml buildSrc/",
    "Ruby": ".rspec .rspec-local Rakefile rakefile *.rake .bundle/",
    "any": "justfile Justfile Taskfile.yml CTestCustom.cmake",
}
_MAKE = ("Makefile", "makefile", "GNUmakefile", "*.mk")
_KNOWN = (*(f"{name}/" for name in _FOLDERS.split()), *_TESTS.split(), *" ".join(_RUNNERS.values()).split())


class TestSide:
    """Judged by a map's settings and commands, which for a change are those of its base."""

    __test__ = False  # Despite its name, pytest is not to collect it.

    def __init__(self, map_: Map) -> None:
        make = () if _only_builds(contract.acceptance for contract in map_.contracts.values()) else _MAKE
        self._globs = (*_KNOWN, *make, *map_.settings.test_side)

    def __contains__(self, path: str) -> bool:
        """Runners read settings from the folders above a project too, but another project's files are not its own."""
        inside = re.sub(r"^(\.\./)+", "", path)
        if inside != path and "/" in inside and not inside.startswith("."):
            return False
        # A contract may be called `test_x`, and its records are no tests.
        return not inside.startswith(("contracts/", "impl/")) and globs.matches(self._globs, inside)


def _only_builds(commands: Iterable[str]) -> bool:
    """Whether gates call make, and always go on to another command. Then a makefile builds, and does not test."""
    calls = [
        call for command in commands if "make" in command for call in re.finditer(r"\bg?make\b([^;&|]*)(&&)?", command)
    ]
    return bool(calls) and all(call[2] and not re.search(r"test|check|verify", call[1]) for call in calls)
