"""Which files make up a gate: those that its `gate` globs match, else the tests that its command names."""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from msgspec import Struct

from b2m.core.codec import leaves_project
from b2m.core.records import Contract, Law
from b2m.system.globs import Finder, Globs, fault, literal, select

_TOKEN = re.compile(r"""#[^\n]*|(?:[^\s;&|<>()`'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+|[<>]+&?|[;&|()`\n]""", re.DOTALL)
_QUOTED = re.compile(r"""\\(.)|'([^']*)'|"((?:[^"\\]|\\.)*)\"""", re.DOTALL)
_TEST_LIKE = re.compile(
    r"(^|/)(acceptance|[Tt]ests?|spec|__tests__)(/|$)|(^|/)test_[^/]*$|([._](test|spec)|\.cy)\.[^/]*$"
)
_BUILT = re.compile(r"(^|/)(_?build|cmake-build[^/]*|dist|out|target)/")
_GO_PACKAGE = re.compile(r"\.\.?(/.*)?")
_SURELY_A_PATH = re.compile(r"/|\.[a-z]{1,4}$")
_MODULE = re.compile(r"((?:[\w./]*?[./])??test_\w+)(\.[A-Z][\w.]*)?")
_CARGO_TEST = re.compile(r"\s--test[ =]([\w-]{1,200})(?![^\s;&|)'\"])")
_NOT_THE_PROGRAM = re.compile(r"\w+=|(!|\{|if|then|else|do|while|exec|time)$")
_SHELL_SCRIPT_NEXT = re.compile(r"(^|[ /])(ba|da|z)?sh( -\S+| pipefail)* -[a-z]*c$")
# The word after one of these options is a filter, or something that a run writes, builds or leaves out.
_NO_INPUT_NEXT = re.compile(
    r"-k|-run|-cover(pkg|profile)|--(junit-?xml|ignore(-glob)?|deselect|exclude|basetemp|output(File)?|.*-destination"
    r"|test-dir|tests|filter|(test-)?reporter)"
)
# To these, `test` is a subcommand or a target, whether or not a folder has that name.
_TASK_RUNNERS = frozenset(
    {
        "npm",
        "pnpm",
        "yarn",
        "bun",
        "deno",
        "playwright",
        "go",
        "cargo",
        "make",
        "just",
        "mix",
        "mvn",
        "mvnw",
        "gradle",
        "gradlew",
        "sbt",
        "swift",
        "dotnet",
    }
)
_MOST_NESTING = 3
_MOST_BEFORE_TASK = 50
# A longer word is no path, and matching it could take hours.
_LONGEST_PATH = 1024


class GateFiles(Struct, frozen=True):
    """The globs that pick out the files of one gate.

    `expected` are those that must match something. The others may be plain words, as in `rake test`.
    """

    globs: Globs
    expected: Globs

    def among(self, paths: Sequence[str]) -> list[str]:
        """Those of the sorted `paths` that are gate files."""
        return select(self.globs, paths) if self.globs else []

    def missing(self, paths: Sequence[str]) -> list[str]:
        """The expected globs that match none of the sorted `paths`, spelt for a message."""
        return [re.sub(r"^/|\\", "", glob) for glob in self.expected if not select((glob,), paths)]


def gate_files(record: Contract | Law) -> GateFiles:
    """The gate files of a contract or a law. A law's include the files under `laws/` that its command names."""
    declared = record.gate or ()
    expected = tuple(glob for glob in declared if not glob.startswith("!"))
    if isinstance(record, Law):
        named = tuple(_glob(path) for path in _paths(record.check, ".") if path.startswith("laws/"))
        return GateFiles(declared + named, expected + named)
    if record.gate is not None:
        return GateFiles(declared, expected)
    return _named_tests(record.acceptance, record.workdir or ".")


def holders(records: Iterable[Contract | Law], paths: Sequence[str]) -> dict[str, list[Contract | Law]]:
    """Each of the sorted `paths` that is a gate file, with the records that have it."""
    any_tests = any(re.search(r"[Tt]est|spec|acceptance|\.cy\.", path) for path in paths)
    finder = Finder(paths)
    found: dict[str, list[Contract | Law]] = {}
    for record in records:
        if any_tests or record.gate or isinstance(record, Law):
            for path in finder.select(gate_files(record).globs):
                found.setdefault(path, []).append(record)
    return found


@lru_cache(maxsize=4096)
def _named_tests(command: str, workdir: str) -> GateFiles:
    """The gate files of a contract with no `gate`: the words of its command that look like tests."""
    found: dict[str, bool] = {}
    for path in dict.fromkeys(_paths(command, workdir)):
        if _TEST_LIKE.search(path):
            is_path = _SURELY_A_PATH.search(posixpath.relpath(f"/{path}", f"/{workdir}"))
            found[_glob(path)] = bool(is_path) and not _BUILT.search(path)
        # `python -m unittest tests.test_add` names a file too.
        if module := _MODULE.fullmatch(path):
            found.setdefault(_glob(module[1].replace(".", "/") + ".py"), False)
    # `cargo test --test add` names tests/add.rs, or the folder tests/add.
    for name in _CARGO_TEST.findall(command) if "cargo " in command else ():
        for path in filter(None, (_path(f"tests/{name}{ending}", workdir) for ending in (".rs", ""))):
            found.setdefault(_glob(path), False)
    for path in _go_tests(command, workdir) if "go test" in command else ():
        found.setdefault(_glob(path), False)
    return GateFiles(tuple(found), tuple(glob for glob, sure in found.items() if sure))


def _go_tests(command: str, workdir: str) -> Iterator[str]:
    """The tests of the packages that `go test` is given, which lie among their code."""
    for folder, words in _commands(command, workdir):
        if ("go", "test") in pairwise(words):
            named = (word for before, word in pairwise(words) if not _NO_INPUT_NEXT.fullmatch(before))
            packages = [word for word in named if _GO_PACKAGE.fullmatch(word) or word.endswith((".go", "/..."))]
            for package in packages or ["."]:
                if _GO_PACKAGE.fullmatch(package) and not package.endswith(".go") and (path := _path(package, folder)):
                    yield posixpath.normpath(f"{path}/{'**/' if package.endswith('/...') else ''}*_test.go")


def _glob(path: str) -> str:
    return "/" + path if ("*" in path or "?" in path) and not fault("/" + path) else literal(path)


def _unquoted(quoted: re.Match[str]) -> str:
    """A quoted part of a shell word without its quotes, as `shlex` would give it but in linear time."""
    return quoted[1] or quoted[2] or re.sub(r'\\(["\\])', r"\1", quoted[3] or "")


def _paths(command: str, workdir: str) -> Iterator[str]:
    """Every word of a shell command that could be a path, relative to the project."""
    for folder, words in _commands(command, workdir):
        before: list[str] = []
        for word in words:
            if len(folder) + len(word) < _LONGEST_PATH and _may_be_input(word, before):
                yield from filter(None, (_path(choice, folder) for choice in _braces_expanded(word)))
            if before or not _NOT_THE_PROGRAM.match(word):
                before.append(word)


def _commands(script: str, folder: str, nesting: int = 0) -> Iterator[tuple[str, list[str]]]:
    """The words of each simple command in a shell script, after the folder in which it runs."""
    words: list[str] = []
    outer_folders, previous, program = [], "", ""
    for token in [*_TOKEN.findall(script.replace("\\\n", "")), "\n"]:
        redirected, previous = previous.startswith(">"), token
        if token in ";&|()`\n":
            yield folder, words
            words, program = [], ""
        if token == "(":
            outer_folders.append(folder)
        elif token == ")" and outer_folders:
            folder = outer_folders.pop()
        if token[0] in ";&|()`\n<>#" or redirected:
            continue
        word = _QUOTED.sub(_unquoted, token)
        if program == "cd":
            folder = posixpath.join(folder, word)[:_LONGEST_PATH]
        elif _SHELL_SCRIPT_NEXT.search(" ".join(words[-4:])):
            if nesting < _MOST_NESTING:
                yield from _commands(word, folder, nesting + 1)
            words.append("")
        else:
            words.append(word)
        if not program and not _NOT_THE_PROGRAM.match(word):
            program = word


def _may_be_input(word: str, before: list[str]) -> bool:
    """Whether a word could name a file that the command reads. `before` are the words from the program on."""
    if not before:
        return "/" in word or "=" in word
    start = before[:_MOST_BEFORE_TASK]
    runs_tasks = not _TASK_RUNNERS.isdisjoint(map(posixpath.basename, start)) and "--" not in start
    is_task = runs_tasks and word in ("test", "tests", "acceptance")
    return not is_task and not _NO_INPUT_NEXT.fullmatch(before[-1])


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
