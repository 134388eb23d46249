"""The test side of a project: the files that check the work, as opposed to those that do it.

It is wider than the gate files, which are frozen. A change may edit it, but may not need that edit to pass.
"""

import posixpath
import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from b2m.core.gate_files import listed_as_work
from b2m.core.map import Map
from b2m.core.shell import verdict_files
from b2m.guard.verdict_files import Read, VerdictFiles
from b2m.runners import all_of, any_of, known
from b2m.system import globs

_FOLDERS = "acceptance test tests Test Tests spec specs testdata cypress __tests__ __mocks__ __snapshots__ __fixtures__"
_FOLDER_NAMES = frozenset(_FOLDERS.split())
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
_LINTERS = (
    "ruff.toml .ruff.toml mypy.ini .mypy.ini pyrightconfig.json .flake8 .pylintrc pylintrc eslint.config.*"
    " .eslintrc* .eslintignore .prettierignore biome.json clippy.toml .clippy.toml .golangci.* .rubocop*.yml"
)
_KNOWN = (
    *(f"{name}/" for name in _FOLDERS.split()),
    *(f"/{name}/" for name in _TOP_FOLDERS.split()),
    *_TESTS.split(),
    *_ANSWERS,
    *_SCRIPTS,
    *_LINTERS.split(),
)
# These say how strict a compiler or a linter is. A first one loosens nothing, so only those that the base has count.
_STRICTNESS = re.compile(
    r"[tj]sconfig(\.[\w.-]+)?\.json|biome\.jsonc|\.?rustfmt\.toml|\.clang-(tidy|format)|staticcheck\.conf"
    r"|\.(shellcheck|stylelint|prettier|oxlint)rc.*|(prettier|stylelint)\.config\.\w+|\.(markdownlint|yamllint|swiftlint).*"
)
# The settings in which a runner can be told to load a file of any name.
LOADING_SETTINGS = any_of("loading_settings").pattern


class Loaded(Struct, frozen=True):
    """What only the contents of a commit tell: further `files` that check the work, and those that run the `suite`."""

    files: frozenset[str] = frozenset()
    suite: frozenset[str] = frozenset()


def loaded_at(map_: Map, paths: Collection[str], read: Read) -> Loaded:
    """Follow the commands of a map's gates, laws and suite through the files of its commit, which are `paths`."""
    gates, laws, suite = (VerdictFiles(paths, read, is_among_tests) for _ in range(3))
    for contract in map_.live.values():
        gates.follow(contract.acceptance, contract.workdir or ".")
    for law in map_.laws.values():
        laws.follow(law.check)
    if map_.settings.suite:
        suite.follow(map_.settings.suite.command)
    files = (gates.scripts - listed_as_work(map_)) | laws.scripts | suite.scripts
    files |= gates.helpers | laws.helpers | suite.helpers
    for path in paths:
        if re.fullmatch(LOADING_SETTINGS, name := posixpath.basename(path)):
            files.update(loaded_by(path, read(path)))
        elif _STRICTNESS.fullmatch(name):
            files.add(path)
    return Loaded(frozenset(files), frozenset(suite.scripts | suite.helpers | suite.task_files))


class TestSide:
    """What checks the work, for gates, laws and the suite alike. For a change, `map_` and `loaded` are its base's."""

    __test__ = False  # Despite its name, pytest is not to collect it.

    def __init__(self, map_: Map, loaded: Loaded | None = None) -> None:
        """Without `loaded`, the suite's command is not followed into the files that it starts."""
        suite = map_.settings.suite
        scripts = frozenset(verdict_files(suite.command) if suite else ())
        self._loaded = loaded or Loaded(scripts, scripts)
        commands = [(contract.acceptance, contract.workdir or "") for contract in map_.contracts.values()]
        commands += [(law.check, "") for law in map_.laws.values()] + ([(suite.command, "")] if suite else [])
        of_runners = [glob for runner in known() for glob in runner.checking_files([each for each, _ in commands])]
        named = {
            posixpath.normpath(posixpath.join(folder, word))
            for command, folder in commands
            for word in _loaded_by_options(command)
        }
        chosen = tuple(map(_with_its_files, map_.settings.test_side))
        self._globs = (*_KNOWN, *of_runners, *map(globs.literal, sorted(named - {"."})), *chosen)
        self._unless_taken_out = ("*", *chosen)
        self._records = f"{map_.layout.contracts}/", f"{map_.layout.impl}/"
        self._suite_files = suite.files if suite else ()

    def runs_the_suite(self, path: str) -> bool:
        """Whether a file is a script of the suite, or the makefile or package.json through which it runs."""
        return path in self._loaded.suite and not is_a_test(path)

    def __contains__(self, path: str) -> bool:
        """Runners read settings from the folders above a project too, but another project's files are not its own."""
        inside = re.sub(r"^(\.\./)+", "", path)
        if inside != path and "/" in inside and not inside.startswith("."):
            return False
        # A contract may be called `test_x`, and its records are no tests.
        if inside.startswith(self._records):
            return False
        if path in self._loaded.files:
            return globs.matches(self._unless_taken_out, path)
        return globs.matches(self._globs, inside) or (inside == path and globs.matches(self._suite_files, path))


def is_among_tests(path: str) -> bool:
    *folders, name = path.split("/")
    return not _FOLDER_NAMES.isdisjoint(folders) or bool(re.match(r"test_|.*(_test|\.test|\.spec)\.", name))


def loaded_by(path: str, text: str) -> Iterator[str]:
    """The files that one of the `LOADING_SETTINGS` has a runner load before the tests."""
    scripts = (script for runner in known() for script in runner.scripts_in(text))
    words = [word for script in scripts for word in _loaded_by_options(script)]
    keys = re.finditer(rf"""\b(?:{any_of("loading_key").pattern})['"]?\s*:\s*(?P<value>\[[^\]]*|.*)""", text)
    words += re.findall(r"['\"](?:<rootDir>/)?([\w./-]+\.[cm]?[jt]sx?)['\"]", " ".join(key["value"] for key in keys))
    return (posixpath.normpath(posixpath.join(posixpath.dirname(path), word)) for word in words)


def _loaded_by_options(command: str) -> list[str]:
    options = re.finditer(rf"""(?:{any_of("loading_option").pattern})['"]?(?P<file>[\w./-]+)""", command)
    return [option["file"] for option in options]


def is_a_test(path: str) -> bool:
    """Whether a file has the name of one that runners collect, and not that of a helper, of data or of settings."""
    return bool(any_of("test_file").search(path))


def steers_a_runner(path: str) -> bool:
    """Whether a file is a runner's settings. A `conftest.py` is not, as it is code that serves the tests beside it."""
    settings = (*all_of("settings"), *_LINTERS.split(), *(f"!{name}" for name in all_of("fixture_files")))
    return globs.matches(settings, path) and not is_a_test(path)


def runs_only_if_asked(path: str) -> bool:
    """Whether a file is a test or a script, which no runner reads on its way to another, as it does helpers."""
    return is_a_test(path) or bool(any_of("standalone_file").search(path))


def is_named_by_the_work(path: str) -> bool:
    """Whether the work may not compile without this test, as a Rust crate that says `mod tests;` does not."""
    return bool(any_of("file_named_by_work").search(path))


def _with_its_files(glob: str) -> str:
    """In git's globs, `!folder/` does not take back the files in it that another glob matched by their names."""
    if not (glob.startswith("!") and glob.endswith("/")):
        return glob
    return f"{glob}**" if "/" in glob[:-1] else f"!**/{glob[1:]}**"


def is_conftest(path: str) -> bool:
    return path.rpartition("/")[2] in all_of("fixture_files") and not path.startswith("../")
