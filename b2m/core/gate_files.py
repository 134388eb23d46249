"""Which files make up a gate: those that its `gate` globs match, else the tests and scripts of its command."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import overload

from msgspec import Struct

from b2m.core import shell
from b2m.core.codec import leaves_project
from b2m.core.layout import TOP, Layout
from b2m.core.map import Map
from b2m.core.project import Project
from b2m.core.records import Contract, Law
from b2m.runners import all_of, any_of, known
from b2m.system.errors import Refusal, listed
from b2m.system.globs import Finder, Globs, glob_fault, literal, select

_TEST_LIKE = re.compile(
    r"(^|/)(acceptance|[Tt]ests?|spec|__tests__)(/|$)|(^|/)test_[^/]*$|([._](test|spec)|\.cy)\.[^/]*$"
)
_BUILT = re.compile(r"(^|/)(_?build|cmake-build[^/]*|dist|out|target)/")
_SURELY_A_PATH = re.compile(r"/|\.[a-z]{1,4}$")
_WORD = re.compile(r"\w+")
_MOST_BEFORE_TASK = 50


class GateFiles(Struct, frozen=True):
    """The globs that pick out the files of one gate.

    `expected` are those that must match something. The others may be plain words, as in `rake test`.
    `scripts` are those of a contract's that count only because their exit status is its verdict.
    """

    globs: Globs
    expected: Globs
    scripts: tuple[str, ...] = ()

    def among(self, paths: Sequence[str]) -> list[str]:
        """Those of the sorted `paths` that are gate files."""
        return select(self.globs, paths) if self.globs else []

    def missing(self, paths: Sequence[str]) -> list[str]:
        """The expected globs that match none of the sorted `paths`, spelt for a message."""
        return [re.sub(r"^/|\\", "", glob) for glob in self.expected if not select((glob,), paths)]


@overload
def gate_files(record: Contract) -> GateFiles: ...
@overload
def gate_files(record: Contract | Law, layout: Layout) -> GateFiles: ...
def gate_files(record: Contract | Law, layout: Layout = TOP) -> GateFiles:
    """The gate files of a contract or a law. A law's include the files under `laws/` that its command names."""
    declared = record.gate or ()
    expected = tuple(glob for glob in declared if not glob.startswith("!"))
    if isinstance(record, Law):
        named = tuple(_glob(path) for path in _paths(record.check, ".") if path.startswith(f"{layout.laws}/"))
        scripts = _scripts(record.check, ".") if record.gate is None else ()
        return GateFiles((*declared, *named, *map(literal, scripts)), expected + named)
    if record.gate is not None:
        return GateFiles(declared, expected)
    tests = _named_tests(record.acceptance, record.workdir or ".")
    scripts = tuple(
        path for path in _scripts(record.acceptance, record.workdir or ".") if literal(path) not in tests.globs
    )
    return GateFiles((*tests.globs, *map(literal, scripts)), tests.expected, scripts)


@overload
def holders(records: Iterable[Contract], paths: Sequence[str]) -> dict[str, list[Contract | Law]]: ...
@overload
def holders(
    records: Iterable[Contract | Law], paths: Sequence[str], layout: Layout
) -> dict[str, list[Contract | Law]]: ...
def holders(
    records: Iterable[Contract | Law], paths: Sequence[str], layout: Layout = TOP
) -> dict[str, list[Contract | Law]]:
    """Each of the sorted `paths` that is a gate file whoever wrote it, with the records that have it.

    That leaves out the scripts of contracts, which may be the work: see `script_holders`.
    """
    any_tests = any(re.search(r"[Tt]est|spec|acceptance|\.cy\.", path) for path in paths)
    finder = Finder(paths)
    found: dict[str, list[Contract | Law]] = {}
    for record in records:
        if isinstance(record, Law) or record.gate is not None:
            globs = gate_files(record, layout).globs
        else:
            globs = _named_tests(record.acceptance, record.workdir or ".").globs if any_tests else ()
        for path in finder.select(globs) if globs else ():
            found.setdefault(path, []).append(record)
    return found


def script_holders(map_: Map, contracts: Iterable[Contract], paths: Iterable[str]) -> dict[str, list[Contract]]:
    """Each of `paths` whose exit status is the verdict of some `contracts`, unless it is work on the map."""
    wanted = set(paths)
    # Reading every command of a large map is slow. One that runs a file has a word of its name, as `a.b` has of a/b.py.
    names = {
        word for path in wanted for word in _WORD.findall(posixpath.basename(path.removesuffix("/__main__.py")))[:1]
    }
    found: dict[str, list[Contract]] = {}
    for contract in contracts if wanted else ():
        if not names.isdisjoint(_WORD.findall(contract.acceptance)):
            for path in wanted.intersection(gate_files(contract).scripts):
                found.setdefault(path, []).append(contract)
    return {path: found[path] for path in sorted(found.keys() - listed_as_work(map_))} if found else {}


def listed_as_work(map_: Map) -> set[str]:
    """The paths that submissions list. A gate that runs one of them runs the program under test."""
    attempts = (attempt for each in map_.attempts.values() for attempt in each)
    return {posixpath.normpath(path) for attempt in attempts for path in attempt.files}


def existing_gate_files(project: Project, record: Contract | Law) -> list[str]:
    """A new record's gate files. They are frozen with it, so they must be there first."""
    wanted = gate_files(record, project.layout)
    if not wanted.globs:
        return []
    if missing := wanted.missing(project.files):
        raise Refusal(f"Gate files are missing, or git ignores them: {listed(missing)}.", "Write the gate first.")
    work = listed_as_work(project.map).intersection(wanted.scripts) if wanted.scripts else ()
    return [path for path in wanted.among(project.files) if "__pycache__/" not in path and path not in work]


@lru_cache(maxsize=4096)
def _scripts(command: str, workdir: str) -> tuple[str, ...]:
    return tuple(path for path in shell.verdict_files(command, workdir) if not _BUILT.search(path))


@lru_cache(maxsize=4096)
def _named_tests(command: str, workdir: str) -> GateFiles:
    """The gate files of a contract with no `gate`: the words of its command that look like tests."""
    found: dict[str, bool] = {}
    for path in dict.fromkeys(_paths(command, workdir)):
        if _TEST_LIKE.search(path):
            is_path = _SURELY_A_PATH.search(posixpath.relpath(f"/{path}", f"/{workdir}"))
            found[_glob(path)] = bool(is_path) and not _BUILT.search(path)
    for path in _implied_tests(command, workdir):
        found.setdefault(_glob(path), False)
    return GateFiles(tuple(found), tuple(glob for glob, sure in found.items() if sure))


def _implied_tests(command: str, workdir: str) -> Iterator[str]:
    """The tests that a runner finds by a package, a module or a target which the command names."""
    for folder, words in _commands(command, workdir):
        inputs = list(_inputs(folder, words))
        for runner in known():
            yield from filter(None, (_path(word, folder) for word in runner.files_of(words, inputs)))


def _glob(path: str) -> str:
    return "/" + path if ("*" in path or "?" in path) and not glob_fault("/" + path) else literal(path)


def _paths(command: str, workdir: str) -> Iterator[str]:
    """Every word of a shell command that could be a path, relative to the project."""
    for folder, words in _commands(command, workdir):
        for word in _inputs(folder, words):
            yield from filter(None, (_path(choice, folder) for choice in _braces_expanded(word)))


def _inputs(folder: str, words: Sequence[str]) -> Iterator[str]:
    """Those words of a simple command that could name something for it to read."""
    before: list[str] = []
    for word in words:
        if len(folder) + len(word) < shell.LONGEST_PATH and _may_be_input(word, before):
            yield word
        if before or not shell.NOT_THE_PROGRAM.match(word):
            before.append(word)


def _commands(script: str, folder: str) -> Iterator[tuple[str, list[str]]]:
    """The words of each simple command in a shell script, after the folder in which it runs."""
    return ((command.folder, command.words) for command in shell.flattened(shell.parse(script, folder)))


def _may_be_input(word: str, before: list[str]) -> bool:
    """Whether a word could name a file that the command reads. `before` are the words from the program on."""
    if not before:
        return "/" in word or "=" in word
    if word in ("test", "tests", "acceptance"):
        start = before[:_MOST_BEFORE_TASK]
        if "--" not in start and any(posixpath.basename(each) in all_of("task_programs") for each in start):
            return False
    return not (before[-1].startswith("-") and any_of("no_input_option").fullmatch(before[-1]))


def _braces_expanded(word: str) -> list[str]:
    braces = re.fullmatch(r"([^{]*)\{([^{}]*,[^{}]*)\}(.*)", word)
    return [braces[1] + choice + braces[3] for choice in braces[2].split(",")] if braces else [word]


def _path(word: str, folder: str) -> str | None:
    """The path from the project's root that a word names when the shell is in `folder`, if it names one."""
    option, equals, value = word.partition("=")
    if equals and re.fullmatch(r"[\w-]+", option):
        # These name what a run writes or leaves out, not what it reads.
        word = "" if re.search(r"(?i)out|report|junit|ignore|deselect|cov|path|test-dir|filter", option) else value
    # After a file's name, `::test_x`, `:12` or `[1:2]` picks one of its tests.
    word = re.sub(r"^\$\{?PWD\}?/|::.*|(:\d+)+$|(?<=\.rb)\[[\d:,]+\]$|/\.\.\.$", "", word)
    if not word or word.startswith("-") or re.search(r"[$\n]|://", word):
        return None
    path = posixpath.normpath(posixpath.join(folder, word))
    return None if leaves_project(path) else path
