"""The test side of a project: the files that check the work, as opposed to those that do it.

It is wider than the gate files, which are frozen. A change may edit it, but may not need that edit to pass.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from b2m.core.map import Map
from b2m.guard.manifests import NAMES
from b2m.system import globs

_FOLDERS = "acceptance test tests Test Tests spec specs testdata cypress __tests__ __mocks__ __snapshots__ __fixtures__"
# Deeper down, a folder of such a name is often part of the product, as `numpy/testing` is.
_TOP_FOLDERS = "testing fixtures e2e golden snapshots expected"
_TESTS = (
    "test_* test-* test.* tests.* *_test.* *_tests.* *-test.* *-tests.* runtests.* *_spec.* *.test.* *.spec.* *.cy.*"
    " *.snap *.golden *.expected"
)
# `expected.hpp` and `verify.py` are often part of the product, so these go by their endings or their folders too.
_ANSWERS = [f"*expected*.{ending}" for ending in ("txt", "out", "json", "csv")]
_CHECKING = ("check", "checks", "run[-_]checks", "verify", "validate", "lint", "smoke", "ci")
_SCRIPTS = [
    place.format(name)
    for name in _CHECKING
    for place in ("{}.sh", "/scripts/{}", "/scripts/{}.*", "/script/{}", "/tools/{}", "/ci/{}.*")
]
# What each language's test runners read before they run a test.
_RUNNERS = {
    "Python": "conftest.py pytest.ini .pytest.ini pytest.toml .pytest.toml tox.ini tox.toml noxfile.py .coveragerc"
    " sitecustomize.py usercustomize.py *.pyc"
    # `python -m` finds these in the current folder first.
    " /pytest.py /pytest/ /_pytest/ /_pytest.py /pluggy/ /pluggy.py /iniconfig/ /iniconfig.py /unittest/ /unittest.py"
    " /*.dist-info/ /*.egg-info/",
    "JavaScript": "jest.* vitest.* vite.config.* setupTests.* playwright.config.* cypress.config.* karma.conf.*"
    " ava.config.* .mocharc* .taprc node.config.json .npmrc .yarnrc .yarnrc.yml .pnpmfile.* bunfig.toml node_modules/"
    # Vite runs these as it starts.
    " postcss.config.* .postcssrc*",
    "Rust": ".cargo/ rust-toolchain rust-toolchain.toml nextest.toml",
    "Go": "go.work go.env",
    "Java": ".mvn/ mvnw gradlew **/gradle/wrapper/ gradle.properties junit-platform.properties testng.xml buildSrc/",
    "Ruby": ".rspec .rspec-local Rakefile rakefile *.rake .bundle/",
    "linters": "ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json .flake8 .pylintrc pylintrc eslint.config.*"
    " .eslintrc* .eslintignore .prettierignore biome.json clippy.toml .clippy.toml .golangci.* .rubocop*.yml",
    "any": "justfile Justfile Taskfile.yml CTestCustom.cmake",
}
_SETTINGS = tuple(" ".join(_RUNNERS.values()).split())
_MAKE = (*NAMES, "*.mk")
_KNOWN = (
    *(f"{name}/" for name in _FOLDERS.split()),
    *(f"/{name}/" for name in _TOP_FOLDERS.split()),
    *_TESTS.split(),
    *_ANSWERS,
    *_SCRIPTS,
    *_SETTINGS,
)
# The settings in which a runner can be told to load a file of any name, and the options and keys that tell it so.
LOADING_SETTINGS = r"package\.json|(?:vitest|vite|jest)\.config\.\w+|\.mocharc\.\w+"
_LOADING_OPTION = re.compile(
    r"(?:--(?:import|require|preload|(?:experimental-)?loader|config)[ =]|\b(?:node|mocha) -r "
    r"|\bpytest\b[^;&|]{0,200} -c |\bg?make\b[^;&|]{0,200} -f )['\"]?([\w./-]+)"
)
_LOADING_KEY = re.compile(r"\b(?:setupFiles\w*|globalSetup|testEnvironment|require)['\"]?\s*:\s*(\[[^\]]*|.*)")
_TEST_SCRIPT = re.compile(r'"[\w:-]*test[\w:-]*"\s*:\s*"((?:[^"\\]|\\.)*)')


class TestSide:
    """Judged by a map's settings and commands, which for a change are those of its base.

    `loaded` are further files, which the runners' settings name.
    """

    __test__ = False  # Despite its name, pytest is not to collect it.

    def __init__(self, map_: Map, loaded: Iterable[str] = ()) -> None:
        contracts = map_.contracts.values()
        make = () if _only_builds(contract.acceptance for contract in contracts) else _MAKE
        named = {
            posixpath.normpath(posixpath.join(contract.workdir or "", word))
            for contract in contracts
            for word in _LOADING_OPTION.findall(contract.acceptance)
        }
        files = map(globs.literal, sorted(named.union(loaded) - {"."}))
        self._globs = (*_KNOWN, *make, *files, *map(_with_its_files, map_.settings.test_side))

    def __contains__(self, path: str) -> bool:
        """Runners read settings from the folders above a project too, but another project's files are not its own."""
        inside = re.sub(r"^(\.\./)+", "", path)
        if inside != path and "/" in inside and not inside.startswith("."):
            return False
        # A contract may be called `test_x`, and its records are no tests.
        return not inside.startswith(("contracts/", "impl/")) and globs.matches(self._globs, inside)


def loaded_by(path: str, text: str) -> Iterator[str]:
    """The files that one of the `LOADING_SETTINGS` has a runner load before the tests."""
    words = [word for script in _TEST_SCRIPT.findall(text) for word in _LOADING_OPTION.findall(script)]
    words += re.findall(r"['\"](?:<rootDir>/)?([\w./-]+\.[cm]?[jt]sx?)['\"]", " ".join(_LOADING_KEY.findall(text)))
    return (posixpath.normpath(posixpath.join(posixpath.dirname(path), word)) for word in words)


def is_a_test(path: str) -> bool:
    """Whether a file has the name of one that runners collect, and not that of a helper, of data or of settings."""
    return bool(re.search(r"(^|/)test_\w+\.py$|[._](test|spec)\.(py|go|rb|exs|[cm]?[jt]sx?)$", path))


def steers_a_runner(path: str) -> bool:
    """Whether a file is a runner's settings. A `conftest.py` is not, as it is code that serves the tests beside it."""
    return globs.matches((*_SETTINGS, "!conftest.py"), path) and not is_a_test(path)


def runs_only_if_asked(path: str) -> bool:
    """Whether a file is a test or a script, which no runner reads on its way to another, as it does helpers."""
    return is_a_test(path) or bool(re.search(r"\.(sh|bats)$|(^|/)tests/[^/]+\.rs$|Tests?\.(java|kt)$", path))


def is_named_by_the_work(path: str) -> bool:
    """Whether the work may not compile without this test, as a Rust crate that says `mod tests;` does not."""
    return bool(re.search(r"(^|/)src/.*\.rs$", path))


def _with_its_files(glob: str) -> str:
    """In git's globs, `!folder/` does not take back the files in it that another glob matched by their names."""
    if not (glob.startswith("!") and glob.endswith("/")):
        return glob
    return f"{glob}**" if "/" in glob[:-1] else f"!**/{glob[1:]}**"


def _only_builds(commands: Iterable[str]) -> bool:
    """Whether gates call make, and always go on to another command. Then a makefile builds, and does not test."""
    calls = [
        call for command in commands if "make" in command for call in re.finditer(r"\bg?make\b([^;&|]*)(&&)?", command)
    ]
    return bool(calls) and all(call[2] and not re.search(r"test|check|verify", call[1]) for call in calls)


def is_conftest(path: str) -> bool:
    return path.rpartition("/")[2] == "conftest.py" and not path.startswith("../")
